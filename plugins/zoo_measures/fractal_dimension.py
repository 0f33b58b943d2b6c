"""The box-counting dimension."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure, Undefined

_GRIDS = (8, 16, 32, 64, 128)


class FractalDimension(Measure):
    """How fully the vessels fill the plane, by counting boxes. A thin line has 1, and a square 2.

    The square around the mask is cut into 8, 16, 32, 64 and 128 boxes a side. The dimension is the
    slope of the logarithm of the number that hold any vessel. The boxes grow with the image, so
    its size does not matter.
    """

    columns: ClassVar[Mapping[str, int]] = {"fractal_dimension": 0}
    meanings: ClassVar[Mapping[str, str]] = {
        "fractal_dimension": "How fully the vessels fill the plane, from 1 for a line to 2."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        if not mask.area:
            return {"fractal_dimension": Undefined("there is no vessel")}
        finest = _occupied(mask.pixels, _GRIDS[-1])
        counts = [
            finest.reshape(grid, _GRIDS[-1] // grid, grid, -1).any(axis=(1, 3)).sum()
            for grid in _GRIDS
        ]
        return {"fractal_dimension": float(np.polyfit(np.log(_GRIDS), np.log(counts), 1)[0])}


def _occupied(pixels: np.ndarray, grid: int) -> np.ndarray:
    """Whether each box overlaps a pixel of the mask. A pixel may lie in several."""
    rows, columns = (np.flatnonzero(pixels.any(axis=axis)) for axis in (1, 0))
    boxes = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    edges = np.arange(grid + 1) * max(boxes.shape) / grid
    spans = list(zip(np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int), strict=True))
    for _ in range(2):  # the rows, and then the columns
        boxes = np.array([boxes[start:stop].any(axis=0) for start, stop in spans]).T
    return boxes
