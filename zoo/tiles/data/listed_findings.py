"""A column that lists each image's findings, as in `Effusion|Mass`, read as a column for each."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from unicodedata import normalize

from zoo.cohort.tables.label_tables import LabelTable
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.tables.cells import BLANKS
from zoo.core.tables.table import column_key

_SEPARATOR = re.compile(r"[|;]")
_NO_FINDING = {"nofinding", "nofindings", "none", "normal", "healthy", "negative"}
_FEWEST_IMAGES = 3  # one each for training, validation and the test


def lists_findings(cells: Iterable[str]) -> bool:
    return any(len(_names_in(cell)) > 1 for cell in cells)


def findings_to_learn(
    tables: Sequence[LabelTable], column: str, images: Collection[str]
) -> list[str]:
    """The findings under `column` that enough of the `images` have, each in its first spelling."""
    key, spellings, counts = column_key(column), dict[str, str](), Counter[str]()
    for table in (table for table in tables if key in table.names):
        owners = [name for name in table.rows if name in images or not table.is_of_cases]
        for row in (row for name in owners for row in table.rows[name]):
            names = _names_in(row.cells[key])
            counts.update({spellings.setdefault(column_key(name), name) for name in names})
    found = sorted(name for name in counts if column_key(name) not in _NO_FINDING)
    if rare := [name for name in found if counts[name] < _FEWEST_IMAGES]:
        log.warning("Not learned, as under %d images have them: %s.", _FEWEST_IMAGES, listing(rare))
    if len(rare) == len(found):
        raise ZooError(
            f"'{column}' lists no finding that {_FEWEST_IMAGES} images have. Name the column of "
            "labels with --target."
        )
    return [name for name in found if name not in rare]


def with_findings(table: LabelTable, column: str, findings: Sequence[str]) -> LabelTable:
    """The `table` with a column of 1 and 0 for each of the `findings` that `column` may list.

    A finding that has a column already keeps it. A blank list gives blanks.
    """
    written = table.table
    if (at := written.find(column)) is None:
        return table
    listed = {
        number: set(map(column_key, _names_in(row[at]))) for number, row in written.rows.items()
    }
    if set[str]().union(*listed.values()).isdisjoint(map(column_key, findings)):
        raise ZooError(
            f"'{column}' in {written.path} lists none of {listing(findings)}. Rename its findings, "
            "or give --target a column for each."
        )
    added = [name for name in findings if column_key(name) not in table.names]

    def cells(keys: set[str]) -> list[str]:
        return [str(int(column_key(name) in keys)) if keys else "" for name in added]

    rows = {number: [*row, *cells(listed[number])] for number, row in written.rows.items()}
    return table.revised(replace(written, columns=[*written.columns, *added], rows=rows))


def _names_in(cell: str) -> list[str]:
    names = (name.strip() for name in _SEPARATOR.split(normalize("NFC", cell)))
    return [name for name in names if name.lower() not in BLANKS]
