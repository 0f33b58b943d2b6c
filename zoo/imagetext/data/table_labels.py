"""The findings that a table states: in a column each, or listed by name in one."""

import re
from collections import Counter
from collections.abc import Sequence

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.tables import Table
from zoo.labeler.rules import ABSENT, PRESENT, UNCERTAIN, Labels, strongest
from zoo.labeler.vocabulary import Vocabulary

_VALUES: dict[str, int | None] = {
    **dict.fromkeys(["1", "true", "yes"], PRESENT),
    **dict.fromkeys(["0", "false", "no"], ABSENT),
    "-1": UNCERTAIN,
    **dict.fromkeys(["", "na", "n/a", "nan"], None),
}


def stated_labels(
    table: Table, vocabulary: Vocabulary, column: str | None
) -> dict[int, Labels | None] | None:
    """By row, with None for a row that states nothing. None for a table that has no labels."""
    if column:
        return _from_names(table, vocabulary, table.require(column, remedy=""))
    columns: list[list[int]] = [[] for _ in vocabulary.names]
    for at, name in enumerate(table.columns):
        if (finding := vocabulary.find(name)) is not None:
            table.find(name)  # refuses two of one name
            columns[finding].append(at)
    if any(columns):
        return {number: _from_columns(table, number, columns) for number in table.rows}
    listed = table.find("finding labels", "labels", "label")
    return None if listed is None else _from_names(table, vocabulary, listed)


def _from_columns(table: Table, number: int, columns: Sequence[Sequence[int]]) -> Labels | None:
    def value(at: int) -> int | None:
        cell = table.rows[number][at]
        key = re.sub(r"(?<=\d)[.,]0+$", "", cell.casefold())
        if key not in _VALUES:
            raise ZooError(
                f"{table.path}, row {number}: '{table.columns[at]}' is '{cell}'. "
                "Write 1 for present, 0 for absent, -1 for uncertain, or leave it blank."
            )
        return _VALUES[key]

    labels = tuple(strongest(map(value, each)) for each in columns)
    return labels if any(each is not None for each in labels) else None


def _from_names(table: Table, vocabulary: Vocabulary, at: int) -> dict[int, Labels | None]:
    listed = {
        n: [x.strip() for x in row[at].split("|") if x.strip()] for n, row in table.rows.items()
    }
    counts = Counter(name for names in listed.values() for name in names)
    unknown = [name for name in counts if vocabulary.find(name) is None]
    if len(unknown) == len(counts):
        raise ZooError(
            f"'{table.columns[at]}' in {table.path} holds {listing(unknown)}, and the findings are "
            f"{listing(vocabulary.names, 20)}. Rename them, or give a vocabulary that has them. "
            "Part several in one cell with |."
        )
    if unknown:
        log.warning("Not in the vocabulary, so not used: %s.", listing(sorted(unknown)))
    labels: dict[int, Labels | None] = {}
    for number, names in listed.items():
        found = set(map(vocabulary.find, names))
        values = (PRESENT if each in found else ABSENT for each in range(len(vocabulary.names)))
        labels[number] = tuple(values) if names else None
    return labels
