"""Convolving over the tiles that really lie side by side, with no dense grid."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def convolve_tiles(values: Tensor, coords: Tensor | None, kernel: Tensor) -> Tensor:
    """Convolve each channel over the tiles' true neighbours. Where there is no tile, there is 0.

    Time and memory are linear in the number of tiles, however far apart they lie. Coordinates are
    rounded to whole tiles, and tiles that then share a place are averaged.

    Args:
        values: One row for each tile, as (N, D).
        coords: The tiles' x and y as (N, 2), with neighbours 1 apart. If None, the tiles are laid
            out in order, in the rows of a square.
        kernel: The weights of each channel as (D, size, size), by y and then x. The size is odd.
    """
    radius = kernel.shape[-1] // 2
    if coords is None:
        coords = in_rows(len(values), values.device)
    cells = (coords - coords.amin(dim=0) + 0.5).long()
    # Each row has a margin, so that a step off its end does not land in the next row.
    width = cells[:, 0].max() + radius + 1
    keys, place, counts = (cells[:, 1] * width + cells[:, 0]).unique(
        return_inverse=True, return_counts=True
    )
    steps = torch.arange(-radius, radius + 1, device=values.device)
    wanted = keys + (steps[:, None] * width + steps).reshape(-1, 1)  # (size², places)
    found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    neighbours = found.where(keys[found] == wanted, len(keys))  # an absent one is a row of zeros
    sums = values.new_zeros(len(keys), values.shape[1]).index_add(0, place, values)
    weights = kernel.flatten(1).T.contiguous().to(values.dtype)
    return _Convolution.apply(sums / counts[:, None], weights, neighbours).index_select(0, place)


def in_rows(count: int, device: torch.device) -> Tensor:
    """The x and y of that many tiles, laid out in order in the rows of a square."""
    order, side = torch.arange(count, device=device), math.isqrt(count - 1) + 1
    return torch.stack([order % side, order // side], dim=1)


class _Convolution(torch.autograd.Function):
    """Autograd would keep a copy of the values for every step of the kernel. This keeps one."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, neighbours: Tensor) -> Tensor:
        ctx.save_for_backward(values, weights, neighbours)
        padded, total = F.pad(values, (0, 0, 0, 1)), torch.zeros_like(values)
        for weight, rows in zip(weights, neighbours, strict=True):
            total.addcmul_(padded.index_select(0, rows), weight)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        values, weights, neighbours = ctx.saved_tensors
        padded, of_values, of_weights = F.pad(gradient, (0, 0, 0, 1)), torch.zeros_like(values), []
        # A tile is its neighbour's neighbour by the opposite step, which flipping the steps gives.
        for weight, rows in zip(weights, neighbours.flip(0), strict=True):
            received = padded.index_select(0, rows)
            of_values.addcmul_(received, weight)
            of_weights.append(received.mul_(values).sum(dim=0))
        return of_values, torch.stack(of_weights), None
