"""Noticing that a plugin's code has changed under stored weights.

Weights still load after an edit to `forward`, and then give nonsense. So the answer to a small
made-up input is stored with them, and checked when they are loaded.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.errors import ZooError
from zoo.core.randomness import torch_seed

# Wide enough for another device, TF32 arithmetic and weights that are stored in float16.
_TOLERANCE = 0.02


def made_up(*shape: int) -> np.ndarray:
    """Fixed numbers between -1 and 1. A formula gives them, as generators change with releases."""
    steps = np.arange(1, 1 + np.prod(shape), dtype=np.float64)
    return np.sin(steps**2 % 1009).reshape(shape).astype(np.float32)


def made_up_tile(side: int) -> np.ndarray:
    """A fixed batch of one tile, as uint8 (1, side, side, 3)."""
    return (128 + 100 * made_up(1, side, side, 3)).astype(np.uint8)


def take_probe(module: nn.Module) -> list[float] | None:
    """The answers of those parts of `module` that have a `made_up_answer` method.

    None if there is no such part, or if the answers are random or not finite.
    """
    first, second = _answers(module, seed=0), _answers(module, seed=1)
    is_usable = len(first) and np.isfinite(first).all() and np.allclose(first, second, atol=1e-5)
    return [float(f"{value:.5g}") for value in first] if is_usable else None


def check_probe(
    module: nn.Module, stored: Sequence[float] | None, origin: object, remedy: str
) -> None:
    """Refuse a `module` whose answers are not those that were `stored` with its weights."""
    if not stored:
        return
    found, slack = _answers(module, seed=0), _TOLERANCE * max(0.1, *map(abs, stored))
    if len(found) != len(stored) or not np.allclose(found, stored, rtol=0, atol=slack):
        raise ZooError(
            f"The weights in {origin} no longer give the answer that they gave when they were "
            f"saved, so a plugin's code has changed. Restore that code, or {remedy}."
        )


@torch.no_grad()
def _answers(module: nn.Module, seed: int) -> np.ndarray:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch_seed(seed, next((weight.device for weight in module.parameters()), None)):
            asked = (getattr(part, "made_up_answer", None) for part in modes)
            answers: list[Tensor] = [answer().flatten() for answer in asked if answer]
    finally:
        for part, mode in modes.items():
            part.training = mode
    return np.array([value for answer in answers for value in answer.tolist()])
