"""Vessel calibre."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure, Undefined


class Calibre(Measure):
    """The segments' width, averaged by their length.

    A segment's width is its area over its length, away from junctions and ends.
    """

    columns: ClassVar[Mapping[str, int]] = {"calibre": 1}
    meanings: ClassVar[Mapping[str, str]] = {
        "calibre": "The vessels' width, averaged along their length."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        if not (segments := mask.tree.segments):
            return {"calibre": Undefined("there is no vessel")}
        widths, lengths = [one.width for one in segments], [one.length for one in segments]
        return {"calibre": float(np.average(widths, weights=lengths))}
