"""What several evaluators have in common."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from zoo import Evaluator, Mask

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


def correlation(tp: int, fp: int, fn: int, tn: int) -> float:
    """Pearson's correlation of two masks, from their `two_by_two`. It is 0 if one is constant."""
    spread = math.sqrt((tp + fp) * (fn + tn) * (tp + fn) * (fp + tn))
    return (tp * tn - fp * fn) / spread if spread else 0.0


class MatchedByPosition(Evaluator):
    """An evaluator that looks for each mask's centerline and nodes near those of the other."""

    def __init__(self, *, tolerance: Pixels = 2.0, node_tolerance: Pixels = 5.0) -> None:
        self.tolerance, self.node_tolerance = tolerance, node_tolerance

    def share_near(self, mask: Mask, other: Mask) -> float:
        """The share of the centerline of `mask` that is near that of the `other`."""
        return float(mask.centerline.are_near(other.centerline, self.tolerance).mean())
