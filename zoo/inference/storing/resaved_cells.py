"""Undoing what a spreadsheet does to numbers and truth values when it saves a table."""

import re
from collections.abc import Collection, Mapping
from typing import Any

_DECIMAL_COMMA = re.compile(r"([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)")
_MARKS = ("unfamiliar", "seen_in_training")
# A spreadsheet writes these in its user's language.
_TRUTH_VALUES = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], "True"),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], "False"),
}


def as_written(row: Mapping[str, Any], numbers: Collection[str]) -> dict[str, Any]:
    """A stored `row` with its marks, and its cells under the columns `numbers`, as zoo has them."""
    cells = dict(row)
    for column, cell in row.items():
        if column in _MARKS:
            cells[column] = _TRUTH_VALUES.get(cell.casefold(), cell)
        elif column in numbers and (match := _DECIMAL_COMMA.fullmatch(cell)):
            cells[column] = f"{match[1]}.{match[2]}"
    return cells
