"""The number of loops."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure


class Loops(Measure):
    """The areas that the vessels enclose. A pinhole, which is smaller than a vessel, is no loop."""

    columns: ClassVar[Mapping[str, int]] = {"loops": 0}
    meanings: ClassVar[Mapping[str, str]] = {"loops": "The areas that the vessels enclose."}

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        return {"loops": mask.tree.loops}
