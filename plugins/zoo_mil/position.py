"""Position encodings for tile tokens (N, dim)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import convolve_tiles


class PPEG(nn.Module):
    """Pyramid position encoding generator: lay side² tokens out in rows, add convolutions."""

    def __init__(self, dim: int, kernel_sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.convolutions: Any = nn.ModuleList(
            nn.Conv2d(dim, dim, size, padding=size // 2, groups=dim) for size in kernel_sizes
        )
        self.kernel_size = max(kernel_sizes)

    def forward(self, tiles: Tensor) -> Tensor:
        side, dim = math.isqrt(len(tiles)), tiles.shape[1]
        radius = self.kernel_size // 2
        kernel, bias = self._added_to(F.pad(tiles.new_ones(dim, 1, 1, 1), [radius] * 4))
        grid = tiles.view(1, side, side, dim).permute(0, 3, 1, 2)  # channels-last, with no copy
        if side <= 12:  # on a small grid, the channels-last backward pass is up to 20x slower
            grid = grid.contiguous()
        grid = F.conv2d(grid, kernel, bias, padding=radius, groups=dim)
        return grid.permute(0, 2, 3, 1).reshape(-1, dim).to(tiles.dtype)

    def _added_to(self, kernel: Tensor) -> tuple[Tensor, Tensor]:
        """The convolutions are linear, so with `kernel` they sum to one kernel and one bias."""
        bias = kernel.new_zeros(len(kernel))
        for conv in self.convolutions:
            kernel = kernel + F.pad(conv.weight, [self.kernel_size // 2 - conv.padding[0]] * 4)
            bias = bias + conv.bias
        return kernel, bias


class NeighbourPPEG(PPEG):
    """PPEG's convolutions, over the tiles that lie side by side on the slide."""

    def forward(self, tiles: Tensor, coords: Tensor | None = None) -> Tensor:
        size = self.kernel_size
        kernel, bias = self._added_to(tiles.new_zeros(tiles.shape[1], 1, size, size))
        return (tiles + convolve_tiles(tiles, coords, kernel[:, 0]) + bias).to(tiles.dtype)


class Sinusoidal(nn.Module):
    """The Transformer's fixed waves, scaled by 0.001 as in TransMIL's ablation."""

    def forward(self, tiles: Tensor) -> Tensor:
        count, dim = tiles.shape
        frequencies = 10_000 ** -(torch.arange(0, dim, 2, device=tiles.device) / dim)
        angles = torch.arange(count, device=tiles.device)[:, None] * frequencies
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :dim]
        return tiles + 0.001 * waves.to(tiles.dtype)
