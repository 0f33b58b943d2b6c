"""The contract of a measure of one mask."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo.contracts.masks import Mask
from zoo.contracts.plugin import Plugin


class Measure(Plugin, ABC):
    """Gives numbers for one 2-D mask. It needs no reference, and no torch.

    Attributes:
        columns: Each column, with the power of length in its unit: 1 for a length, 2 for an area,
            and 0 for a count or a ratio. zoo turns pixels into microns by it.
        meanings: A few words on each column, which reports print.
    """

    columns: ClassVar[Mapping[str, int]]
    meanings: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def __call__(self, mask: Mask, region: np.ndarray | None) -> dict[str, float]:
        """Return a figure in pixels for each column, or an `Undefined` that says why there is none.

        Args:
            mask: The vessels, already cleared outside the region. Other measures and the
                evaluators share it, so it must not be changed.
            region: True inside the field of view, or None if that is the whole image.
        """
