"""Connectivity, area and length."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeInt
from scipy.ndimage import binary_dilation
from skimage.morphology import disk

from zoo import Evaluator, MaskPair


class CAL(Evaluator):
    """The product of agreement in connectivity, area and length (Gegúndez-Arias et al. 2012).

    Connectivity divides the difference in the number of pieces by the reference's area, so it is
    nearly always above 0.99. The definition follows two independent implementations, and has not
    been checked against the paper.

    Args:
        alpha: The distance in pixels within which the two masks' areas count as agreeing.
        beta: The distance in pixels within which a skeleton counts as lying on the other mask.
    """

    dimensions = (2,)
    ideals: ClassVar[Mapping[str, float]] = {"cal": 1, "cal_c": 1, "cal_a": 1, "cal_l": 1}

    def __init__(self, *, alpha: NonNegativeInt = 2, beta: NonNegativeInt = 2) -> None:
        self.alpha, self.beta = alpha, beta

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_empty is not None:
            return dict.fromkeys(self.ideals, pair.if_empty)
        said, real = pair.prediction, pair.reference
        grown = {
            radius: [binary_dilation(mask.pixels, disk(radius)) for mask in (said, real)]
            for radius in {self.alpha, self.beta}
        }
        connectivity = 1 - min(1, abs(said.components[1] - real.components[1]) / real.area)
        area = _agreement(said.pixels, real.pixels, *grown[self.alpha])
        length = _agreement(said.thinned, real.thinned, *grown[self.beta])
        return {
            "cal": connectivity * area * length,
            "cal_c": connectivity,
            "cal_a": area,
            "cal_l": length,
        }


def _agreement(
    said: np.ndarray, real: np.ndarray, near_said: np.ndarray, near_real: np.ndarray
) -> float:
    agreed = said & near_real | real & near_said
    return float(np.count_nonzero(agreed) / np.count_nonzero(said | real))
