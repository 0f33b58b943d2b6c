"""Vessel tortuosity."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure, Undefined

_CLOSED = 0.25


class Tortuosity(Measure):
    """A segment's arc over its chord, averaged by length. A straight vessel has 1.

    A segment runs from one branch point or end to the next. One that returns to within a quarter
    of its length from its start is left out. It is a loop or two vessels that touch, and its ratio
    would outweigh all the others.
    """

    columns: ClassVar[Mapping[str, int]] = {"tortuosity": 0}
    meanings: ClassVar[Mapping[str, str]] = {
        "tortuosity": "A segment's arc over its chord, averaged by length. 1 is straight."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        segments = [one for one in mask.tree.segments if one.chord > _CLOSED * one.length]
        if not segments:
            reason = "every segment is a loop" if mask.tree.segments else "there is no vessel"
            return {"tortuosity": Undefined(reason)}
        ratios = [one.length / one.chord for one in segments]
        return {"tortuosity": float(np.average(ratios, weights=[one.length for one in segments]))}
