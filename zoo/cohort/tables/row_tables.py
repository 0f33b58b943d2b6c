"""Joining and filtering tables whose rows are the cases, as a table of reports is.

`joining.py` gathers all rows about one case into one. Here a row is kept for each of its partners,
since a report may have several images, or none.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoo.cohort.patients.patient_columns import PATIENT_COLUMNS
from zoo.cohort.tables.corrections import correction_in
from zoo.cohort.tables.joining import link_value
from zoo.cohort.tables.where import check_conditions, passes, read_conditions
from zoo.core.errors import ZooError, listing
from zoo.core.tables.cells import BLANKS, blanks_among, meaning
from zoo.core.tables.table import Table, column_key


def join_rows(left: Table, right: Table, file_columns: Sequence[str]) -> Table:
    """Add the columns of `right` to each row of `left`, once for each of its partners there.

    Partners name the same file. Failing such a column, they agree in all the columns that both
    tables have or, if there is none, in their patient.

    Args:
        left: The table whose rows are all kept.
        right: The table that is joined to it.
        file_columns: The usual names of a column of files.
    """
    found = {at: left.find(name) for at, name in enumerate(right.columns) if name}
    shared = {at: other for at, other in found.items() if other is not None}
    keys = _key_columns(left, right, shared, file_columns)
    added = [at for at in found if at not in shared and at not in keys]
    partners = defaultdict(list)
    for number, row in right.rows.items():
        if any(key := tuple(link_value(row[at]) for at in keys)):
            partners[key].append(number)
    rows, is_joined = [], False
    for row in left.rows.values():
        numbers = partners.get(tuple(link_value(row[at]) for at in keys.values()), [])
        if not numbers:
            rows.append(row[: len(left.columns)] + [""] * len(added))
        for number in numbers:
            own, is_joined = row[: len(left.columns)], True
            for at in shared.keys() - keys.keys():
                own[shared[at]] = _agreed(own[shared[at]], left, right, number, at)
            rows.append(own + [right.rows[number][at] for at in added])
    if not is_joined:
        raise ZooError(
            f"{right.path} cannot be joined to {left.path}: no row agrees in the columns that both "
            f"have ({listing(right.columns[at] for at in keys)}). Tables of different studies are "
            "separate sources."
        )
    columns = left.columns + [right.columns[at] for at in added]
    return Table(left.path, columns, dict(enumerate(rows, 2)))


def keep_rows(table: Table, where: Sequence[str]) -> Table:
    """The rows of `table` that meet the conditions of `--where`."""
    rows = table.rows
    for conditions in read_conditions(where).values():
        at = table.require(conditions[0].column, remedy="Check --where.")
        cells = {row[at] for row in table.rows.values()}
        blanks = blanks_among(cells)
        check_conditions(conditions, cells, blanks)
        kept = {
            cell for cell in cells if passes("" if cell.lower() in blanks else cell, conditions)
        }
        rows = {number: row for number, row in rows.items() if row[at] in kept}
    if not rows:
        raise ZooError(f"No row of {table.path} meets --where {listing(where)}.")
    return replace(table, rows=rows)


def _key_columns(
    left: Table, right: Table, shared: Mapping[int, int], file_columns: Sequence[str]
) -> Mapping[int, int]:
    """The columns that partners agree in: each one's place in `left`, by its place in `right`."""
    file_at = right.find(*file_columns)
    if file_at is not None and file_at in shared:
        files = {link_value(row[file_at]) for row in right.rows.values()}
        if len(files) == len(right.rows):
            return {file_at: shared[file_at]}
    if shared:
        return shared
    for names in (file_columns, PATIENT_COLUMNS):  # the two tables may head them differently
        own, other = right.find(*names), left.find(*names)
        if own is not None and other is not None:
            return {own: other}
    return {}


def _agreed(cell: str, left: Table, right: Table, number: int, at: int) -> str:
    """A `cell` of `left` or, if it is blank, that of its partner in `right`. They must agree."""
    other = right.rows[number][at]
    if cell.lower() in BLANKS:
        return other
    if other.lower() not in BLANKS and meaning(cell) != meaning(other):
        cells = dict(zip(map(column_key, right.columns), right.rows[number], strict=False))
        if at == right.find("label") and correction_in(cells):
            return other
        raise ZooError(
            f"Row {number} of {right.path} disagrees with {left.path}: {right.columns[at]} is "
            f"'{other}' and '{cell}'. Mend one of them, or rename the column."
        )
    return cell
