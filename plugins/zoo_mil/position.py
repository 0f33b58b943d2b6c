"""Position encodings for a square number of tile tokens (side², dim)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class PPEG(nn.Module):
    """Pyramid position encoding generator: lay the tokens out in rows, add their convolutions."""

    def __init__(self, dim: int, kernel_sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.convolutions: Any = nn.ModuleList(
            nn.Conv2d(dim, dim, size, padding=size // 2, groups=dim) for size in kernel_sizes
        )
        self.kernel_size = max(kernel_sizes)

    def forward(self, tiles: Tensor) -> Tensor:
        side, dim = math.isqrt(len(tiles)), tiles.shape[1]
        # The convolutions and the identity are linear, so they sum to a single kernel.
        radius = self.kernel_size // 2
        kernel, bias = F.pad(tiles.new_ones(dim, 1, 1, 1), [radius] * 4), tiles.new_zeros(dim)
        for conv in self.convolutions:
            kernel = kernel + F.pad(conv.weight, [radius - conv.padding[0]] * 4)
            bias = bias + conv.bias
        grid = tiles.view(1, side, side, dim).permute(0, 3, 1, 2)  # channels-last, with no copy
        if side <= 12:  # on a small grid, the channels-last backward pass is up to 20x slower
            grid = grid.contiguous()
        grid = F.conv2d(grid, kernel, bias, padding=radius, groups=dim)
        return grid.permute(0, 2, 3, 1).reshape(-1, dim).to(tiles.dtype)


class Sinusoidal(nn.Module):
    """The Transformer's fixed waves, scaled by 0.001 as in TransMIL's ablation."""

    def forward(self, tiles: Tensor) -> Tensor:
        count, dim = tiles.shape
        frequencies = 10_000 ** -(torch.arange(0, dim, 2, device=tiles.device) / dim)
        angles = torch.arange(count, device=tiles.device)[:, None] * frequencies
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :dim]
        return tiles + 0.001 * waves.to(tiles.dtype)
