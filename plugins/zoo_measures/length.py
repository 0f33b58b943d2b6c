"""Vessel length."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure


class Length(Measure):
    """The length of all the centre lines together, which is true at any slant.

    A line runs to the edge of a flat end, and to the centre of a round one.
    """

    columns: ClassVar[Mapping[str, int]] = {"length": 1}
    meanings: ClassVar[Mapping[str, str]] = {
        "length": "The length of all the centre lines together."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        return {"length": sum(segment.length for segment in mask.tree.segments)}
