"""Dividing cases into groups by a column, such as sex, age or site."""

import re
from collections.abc import Sequence

import numpy as np

from zoo.core.tables.cells import as_number, in_one_spelling
from zoo.core.tables.table import column_key

_MOST_VALUES, _RANGES = 10, 3
_NAMES_PLACES = re.compile("site|cent(er|re)|hospital|institut|scanner|batch|lab$")


def group_rows(column: str, cells: Sequence[str]) -> dict[str, np.ndarray]:
    """The positions of each group's `cells`. A measurement, such as age, is cut into thirds."""
    numbers = {cell: as_number(cell) for cell in cells if cell}
    is_code = _NAMES_PLACES.search(column_key(column)) or any(re.match(r"0\d", k) for k in numbers)
    if len(numbers) <= _MOST_VALUES or None in numbers.values() or is_code:
        names = in_one_spelling(cells)
        texts = np.array(names)
        return {name: np.flatnonzero(texts == name) for name in sorted(set(names))}
    values = np.array([numbers.get(cell, np.nan) for cell in cells], float)
    known = np.isfinite(values)
    cuts = np.quantile(values[known], np.arange(1, _RANGES) / _RANGES, method="lower")
    ranges = np.where(known, np.searchsorted(cuts, values), -1)
    parts = (np.flatnonzero(ranges == number) for number in np.unique(ranges))
    return {_range_name(values[rows]): rows for rows in parts}


def _range_name(values: np.ndarray) -> str:
    ends = dict.fromkeys(f"{end:.10g}" for end in (values.min(), values.max()))
    return "" if np.isnan(values[0]) else " to ".join(ends)
