"""Running a network over an image of any size, a window at a time."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.segmenter import Segmenter
from zoo.core.device import send

WINDOW, _OVERLAP = 512, 96


@torch.no_grad()
def predict_logits(network: Segmenter, pixels: np.ndarray, window: int = WINDOW) -> np.ndarray:
    """The (classes, H, W) logits for (C, H, W) `pixels`. Memory depends on the `window`."""
    return blended_logits(network, pixels, window).numpy()


def blended_logits(network: Segmenter, pixels: np.ndarray, window: int = WINDOW) -> Tensor:
    """`predict_logits`, as a tensor on the CPU that keeps its gradients.

    Where windows overlap they are blended, each counting for less towards its edge.
    """
    device, shape = next(network.parameters()).device, pixels.shape[1:]
    (tops, height), (lefts, width) = (_lay_out(network, length, window) for length in shape)
    weight = torch.from_numpy(np.outer(_ramp(height), _ramp(width)))
    sums, weights = None, torch.zeros(shape)
    for top, left in product(tops, lefts):
        rows, columns = slice(top, top + height), slice(left, left + width)
        part = pixels[:, rows, columns].astype(np.float32)
        used = np.s_[..., : part.shape[1], : part.shape[2]]
        padded = np.pad(part, [(0, 0), (0, height - part.shape[1]), (0, width - part.shape[2])])
        logits = network(send(padded[None], device))[0].float().cpu()
        if sums is None:
            sums = torch.zeros(len(logits), *shape)
        sums[:, rows, columns] += (logits * weight)[used]
        weights[rows, columns] += weight[used]
    assert sums is not None
    return sums / weights


def _lay_out(network: Segmenter, length: int, window: int) -> tuple[range, int]:
    """The starts of the fewest equal windows that cover `length`, and their side."""
    most = network.fitting_side(window)
    overlap = min(_OVERLAP, most // 4)
    count = max(1, math.ceil((length - overlap) / (most - overlap)))
    step = math.ceil((length - overlap) / count)
    if not network.side:
        step = network.fitting_side(max(step, 1))  # so that all windows pool on the same grid
    side = network.fitting_side(min(step + overlap, length))
    return range(0, max(length - overlap, 1), max(step, 1)), side


def _ramp(side: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1]) + 1
    return (np.minimum(from_edge / _OVERLAP, 1) ** 4).astype(np.float32)
