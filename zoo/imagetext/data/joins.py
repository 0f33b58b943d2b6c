"""Joining tables, and filtering their rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from zoo.core.errors import ZooError, listing
from zoo.core.tables import Table, without_point


def join(left: Table, right: Table) -> Table:
    """Left-join two tables on all the columns that they have in common."""
    shared = {at: left.find(name) for at, name in enumerate(right.columns) if name}
    keys = {at: other for at, other in shared.items() if other is not None}
    rest = [at for at in shared if at not in keys]
    matches = defaultdict(list)
    for row in right.rows.values():
        matches[_key(row, keys)].append([row[at] for at in rest])
    wanted = [(row, _key(row, keys.values())) for row in left.rows.values()]
    if not keys or not any(key in matches for _, key in wanted):
        names = listing(right.columns[at] for at in keys)
        raise ZooError(
            f"{right.path} cannot be joined to {left.path}: no row agrees in the columns that both "
            f"have ({names}). Tables of different studies are separate sources."
        )
    width, blank = len(left.columns), [""] * len(rest)
    rows = [row[:width] + cells for row, key in wanted for cells in matches.get(key, [blank])]
    columns = left.columns + [right.columns[at] for at in rest]
    return Table(left.path, columns, dict(enumerate(rows, 2)))


def keep_rows(table: Table, wanted: Mapping[str, Sequence[str]]) -> Table:
    """Keep the rows that have a wanted value in each of the given columns, ignoring case."""
    for column, values in wanted.items():
        at, keys = table.require(column, remedy="Mend 'where'."), set(map(_loose, values))
        rows = {number: row for number, row in table.rows.items() if _loose(row[at]) in keys}
        if not rows:
            seen = sorted({row[at] for row in table.rows.values()})
            raise ZooError(
                f"No row of {table.path} has {listing(values)} as its '{column}'. "
                f"The values are: {listing(seen)}."
            )
        table = replace(table, rows=rows)
    return table


def _key(row: Sequence[str], columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(without_point(row[at]) for at in columns)


def _loose(cell: str) -> str:
    return without_point(cell).casefold()
