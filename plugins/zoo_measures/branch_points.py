"""The number of branch points."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure


class BranchPoints(Measure):
    """The places where three or more segments meet. A crossing counts once.

    A spur, which sticks out less than a vessel is wide, makes no branch point.
    """

    columns: ClassVar[Mapping[str, int]] = {"branch_points": 0}
    meanings: ClassVar[Mapping[str, str]] = {
        "branch_points": "The places where vessels fork or cross."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        return {"branch_points": len(mask.tree.branch_points)}
