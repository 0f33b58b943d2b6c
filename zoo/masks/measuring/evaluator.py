"""The evaluator by which agreement in any measure can be a monitor."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

from zoo.contracts.evaluator import Evaluator
from zoo.contracts.masks import MaskPair, Undefined
from zoo.masks.measuring.agreement import measure_pair
from zoo.masks.measuring.measurer import Measurer, installed_measures


@lru_cache(maxsize=1)
def _measure_columns(import_path: tuple[str, ...]) -> list[str]:
    return [column for entry in installed_measures() for column in entry.load().columns]


class _ForEachMeasure:
    """An attribute of a class, with an entry for each measure that is installed when it is read."""

    def __init__(self, entry: Callable[[str], Any]) -> None:
        self._entry = entry

    def __get__(self, instance: object, owner: type) -> Mapping[str, Any]:
        return {f"{name}_error": self._entry(name) for name in _measure_columns(tuple(sys.path))}


class Agreement(Evaluator):
    """How far each measure of the prediction lies from the reference's, in the measure's unit.

    It has a column for every measure that is installed, such as `calibre_error`.
    """

    by_default = False
    dimensions = (2,)
    ideals: ClassVar[Any] = _ForEachMeasure(lambda name: 0)
    meanings: ClassVar[Any] = _ForEachMeasure(
        lambda name: f"How far the two masks' {name} lie apart."
    )

    def __init__(self) -> None:
        self._measurer = Measurer()

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        said, real = measure_pair(self._measurer, pair)
        errors = {f"{name}_error": abs(said[name] - real[name]) for name in real}
        lacking = Undefined("one of the masks has no such measure")
        return {name: error if math.isfinite(error) else lacking for name, error in errors.items()}
