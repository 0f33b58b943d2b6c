"""What several evaluators have in common."""

from typing import Annotated

import numpy as np
from pydantic import Field

Pixels = Annotated[float, Field(ge=0)]


def two_by_two(
    prediction: np.ndarray, reference: np.ndarray, size: int
) -> tuple[int, int, int, int]:
    """True positives, false positives, false negatives and true negatives, among `size` pixels."""
    masks = prediction & reference, prediction, reference
    both, said, real = (int(np.count_nonzero(mask)) for mask in masks)
    return both, said - both, real - both, size - said - real + both


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
