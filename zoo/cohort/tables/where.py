"""The conditions of `--where`, which pick a sub-cohort."""

import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BeforeValidator

from zoo.core.errors import ZooError, listing, suggest
from zoo.core.progress import log
from zoo.core.settings.schema import as_list
from zoo.core.tables.cells import BLANKS, REGISTRY_BLANKS, as_number, doubtful_mark, meaning
from zoo.core.tables.number_marks import plain_numbers, with_plain_numbers
from zoo.core.tables.table import Table, column_key

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOUND = re.compile(r"([^=]+?)([<>]=?)([^=]*)")
_EQUALITY = re.compile(r"([^=]+?)(!=|==?)(.*)", re.DOTALL)


def _as_texts(given: Any) -> Any:
    """A recipe or a keyword may also give one condition, or each column's values by its name."""
    if not isinstance(given, Mapping):
        return () if given is None else as_list(given)
    pairs = ((column, value) for column in given for value in as_list(given[column]))
    return [f"{column}={'' if value is None else value}" for column, value in pairs]


Where = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    value: str

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def holds(self, cell: str) -> bool:
        """Whether it holds for a `cell`, which is "" where there is no value."""
        if self.sign in _ORDERS:
            number, bound = as_number(cell), as_number(self.value)
            return number is not None and bound is not None and _ORDERS[self.sign](number, bound)
        return self.names(cell) == (self.sign == "=")

    def names(self, cell: str) -> bool:
        return meaning(cell) == meaning(self.value) or (not cell and self.names_blank)

    @property
    def names_blank(self) -> bool:
        return self.value.lower() in BLANKS - {"-"} | REGISTRY_BLANKS


def read_conditions(texts: Iterable[str]) -> dict[str, list[Condition]]:
    """The conditions on each column, by the column's key."""
    conditions = defaultdict(list)
    for condition in map(_read_condition, texts):
        conditions[column_key(condition.column)].append(condition)
    return dict(conditions)


def with_tested_numbers(table: Table, where: Iterable[str], others: Iterable[str] = ()) -> Table:
    """The `table` with plain numbers in the columns that `where` tests, and in some `others`."""
    conditions = list(map(_read_condition, where))
    for condition in conditions:
        mark, at = doubtful_mark(condition.value), table.find(condition.column)
        if mark and at is not None:
            is_grouping = any(mark in cell for cell in plain_numbers(table, at))
            if is_grouping or (mark == "," and condition.sign in _ORDERS):
                raise ZooError(
                    f"--where {condition}: the '{mark}' may mark thousands or decimals. Write the "
                    f"number with no mark for thousands, or as {condition.value}0 for decimals."
                )
    return with_plain_numbers(table, [*others, *(one.column for one in conditions)])


def check_conditions(
    conditions: Sequence[Condition], cells: Collection[str], blanks: Collection[str]
) -> None:
    """Catch a mistyped value in the `conditions` on one column.

    Args:
        conditions: All those on the column.
        cells: Its distinct cells.
        blanks: The cells, in lower case, that stand for no value there.
    """
    filled = sorted(cell for cell in cells if cell.lower() not in blanks)
    unnamed = [cell for cell in filled if not any(one.names(cell) for one in conditions)]
    for condition in conditions:
        column, value = condition.column, condition.value
        if condition.sign in _ORDERS:
            if words := [cell for cell in filled if as_number(cell) is None]:
                raise ZooError(
                    f"--where {condition}: '{column}' must hold numbers, and it has "
                    f"{listing(words, 3)}. Mend those cells, or pick values with = and !=."
                )
        elif not condition.names_blank and not any(map(condition.names, filled)):
            hint = suggest(value, filled)
            if "," in value:
                hint += " For several values, repeat --where."
            fault = f"--where {condition}: no row has '{value}' under '{column}'. {hint}"
            # A review may well have rejected nothing, and a table may lack one of several choices.
            is_mistyped = get_close_matches(value.lower(), map(str.lower, unnamed), cutoff=0.8)
            if condition.sign == "=" and (is_mistyped or len(unnamed) == len(filled)):
                raise ZooError(fault)
            log.warning("%s", fault)


def passes(cell: str, conditions: Sequence[Condition]) -> bool:
    """Whether a `cell` is any of the values that `=` names, and meets every other condition."""
    choices = [condition.holds(cell) for condition in conditions if condition.sign == "="]
    others = (condition.holds(cell) for condition in conditions if condition.sign != "=")
    return (not choices or any(choices)) and all(others)


def _read_condition(text: str) -> Condition:
    if match := _BOUND.fullmatch(text) or _EQUALITY.fullmatch(text):
        column, sign, value = (part.strip() for part in match.groups())
        if column and (sign not in _ORDERS or as_number(value) is not None):
            return Condition(column, "=" if sign == "==" else sign, value)
    raise ZooError(
        f"--where {text}: write COLUMN=VALUE or COLUMN!=VALUE, or compare with a number, as in "
        "'age>=60'. A shell needs those quotes."
    )
