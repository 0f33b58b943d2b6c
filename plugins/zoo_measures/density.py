"""Vessel density."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Mask, Measure


class Density(Measure):
    """The vessels' area over that of the field of view, or of the whole image if it has none."""

    columns: ClassVar[Mapping[str, int]] = {"density": 0}
    meanings: ClassVar[Mapping[str, str]] = {
        "density": "The share of the field of view that is vessel."
    }

    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        area = mask.pixels.size if region is None else int(np.count_nonzero(region))
        return {"density": mask.area / area}
