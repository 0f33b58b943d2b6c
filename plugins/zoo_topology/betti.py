"""Betti number errors."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from skimage.measure import euler_number, label

from zoo import Evaluator, Mask, MaskPair


class Betti(Evaluator):
    """The errors in the counts of pieces (0), loops (1) and, in 3-D, cavities (2).

    Each number is counted over the whole image, so it cannot be compared with a mean over patches.
    Only the counts are compared, so a lost piece in one place cancels a false piece in another.

    Args:
        connectivity: With "corners", foreground pixels that touch at a corner are connected and
            background pixels are not (8- and 4-connectivity; in 3-D, 26 and 6). "sides" is the
            opposite.
    """

    ideals: ClassVar[Mapping[str, float]] = {
        "betti0_error": 0,
        "betti1_error": 0,
        "betti2_error": 0,
    }

    def __init__(self, *, connectivity: Literal["corners", "sides"] = "corners") -> None:
        self.connectivity = connectivity

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        errors = np.abs(np.subtract(self.numbers(pair.prediction), self.numbers(pair.reference)))
        return dict(zip(self.ideals, errors.tolist(), strict=False))

    def numbers(self, mask: Mask) -> list[int]:
        rank, by_corners = mask.pixels.ndim, self.connectivity == "corners"
        inside, outside = (rank, 1) if by_corners else (1, rank)
        pieces = mask.components[1] if by_corners else _count(mask.pixels, inside)
        enclosed = _count(~np.pad(mask.pixels, 1), outside) - 1
        if rank == 2:
            return [pieces, enclosed]
        return [pieces, pieces + enclosed - euler_number(mask.pixels, inside), enclosed]


def _count(pixels: np.ndarray, connectivity: int) -> int:
    return label(pixels, connectivity=connectivity, return_num=True)[1]
