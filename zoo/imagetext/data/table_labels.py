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
    """Return each row's labels by row number, or None if the table has no labels.

    The labels of a row that states nothing are None.
    """
    if column:
        return _from_names(table, vocabulary, table.require(column, remedy=""))
    columns: list[list[int]] = [[] for _ in vocabulary.names]
    for at, name in enumerate(table.columns):
        if (finding := vocabulary.find(name)) is not None:
            table.find(name)  # raises an error if two columns have this name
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

    labels = tuple(strongest(map(value, positions)) for positions in columns)
    return labels if any(label is not None for label in labels) else None


def _from_names(table: Table, vocabulary: Vocabulary, at: int) -> dict[int, Labels | None]:
    cells = {number: map(str.strip, row[at].split("|")) for number, row in table.rows.items()}
    listed = {number: [name for name in names if name] for number, names in cells.items()}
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
        found, findings = set(map(vocabulary.find, names)), range(len(vocabulary.names))
        values = (PRESENT if finding in found else ABSENT for finding in findings)
        labels[number] = tuple(values) if names else None
    return labels
