"""The number of end points."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure


class EndPoints(Measure):
    """The vessels' free ends, also at the edge of the field of view. Spurs and specks have none."""

    columns: ClassVar[Mapping[str, int]] = {"end_points": 0}
    meanings: ClassVar[Mapping[str, str]] = {"end_points": "The vessels' free ends."}

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        return {"end_points": len(mask.tree.end_points)}
