"""Distances between the surfaces of two masks."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from zoo import Evaluator, MaskPair, Undefined

_ROUNDING = 1e-9  # a distance that equals the tolerance is within it, however it was rounded


class Surface(Evaluator):
    """The 95% Hausdorff distance, and the average and normalised surface distances, as in MONAI.

    A mask's surface is its pixels that share a side with the background or the image's edge. Each
    surface pixel has a distance to the other mask's surface. `hd95` is the larger of the two masks'
    95th percentiles, `assd` is the mean of all the distances, and `nsd` is the share of them that
    are within `tolerance`. Distances are in the units of the spacing, or in pixels without one.

    Args:
        tolerance: The greatest distance at which `nsd` counts two surfaces as agreeing.
    """

    by_default = False
    ideals: ClassVar[Mapping[str, float]] = {"hd95": 0, "assd": 0, "nsd": 1}

    def __init__(self, *, tolerance: NonNegativeFloat = 2.0) -> None:
        self.tolerance = tolerance

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_empty == 1:
            return dict(self.ideals)
        if pair.if_empty == 0:
            empty = "reference" if pair.prediction.area else "prediction"
            no_distance = Undefined(f"the {empty} is empty")
            return {"hd95": no_distance, "assd": no_distance, "nsd": 0.0}
        said = _surface(pair.prediction.pixels) * pair.spacing
        real = _surface(pair.reference.pixels) * pair.spacing
        directed = KDTree(real).query(said)[0], KDTree(said).query(real)[0]
        pooled = np.concatenate(directed)
        return {
            "hd95": max(float(np.percentile(distances, 95)) for distances in directed),
            "assd": float(pooled.mean()),
            "nsd": float((pooled <= self.tolerance + _ROUNDING).mean()),
        }


def _surface(pixels: np.ndarray) -> np.ndarray:
    return np.argwhere(pixels & ~binary_erosion(pixels))
