"""What the columns of a table of whole images are for, where the user has not said."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from zoo.cohort.kinds import IMAGES
from zoo.cohort.patients.patient_columns import PATIENT_COLUMNS
from zoo.core.errors import ZooError, listing
from zoo.core.progress import quietly
from zoo.core.settings.schema import comma_list
from zoo.core.tables.cells import BLANKS
from zoo.core.tables.matching import Matcher
from zoo.core.tables.table import Table, column_key
from zoo.targets.class_names import says_found
from zoo.targets.classification.target import are_measurements
from zoo.tiles.data.listed_findings import lists_findings

_LABEL_COLUMNS = (
    *("labels", "finding labels", "finding", "findings", "class", "class name", "category"),
    *("diagnosis", "dx", "target", "grade", "level"),
)
_NOT_LABELS = {*map(column_key, (*IMAGES.id_columns, *PATIENT_COLUMNS)), "split", "fold", ""}
_CELLS_TRIED = 2000  # of each column, spread over its rows


def file_column(tables: Sequence[Table], names: Collection[str], root: Path) -> str | None:
    """The column whose cells name the most images, or None if none names any.

    Columns with a usual heading come first, since a column of numbers may match by chance.

    Args:
        tables: The user's.
        names: The images' paths inside `root`.
        root: Their folder.
    """
    matcher, usual = Matcher(names, root), set(map(column_key, IMAGES.id_columns))

    def matches(table: Table, at: int) -> int:
        cells = list(dict.fromkeys(row[at] for row in table.rows.values() if row[at]))
        step = 1 + len(cells) // max(_CELLS_TRIED, len(names))
        with suppress(ZooError), quietly():
            return step * len(set(matcher.find_all(cells[::step]).values()))
        return 0

    columns = [(table, at) for table in tables for at, name in enumerate(table.columns) if name]
    headed = [(table, at) for table, at in columns if column_key(table.columns[at]) in usual]
    for candidates in (headed, columns):
        counts = [matches(table, at) for table, at in candidates]
        if not any(counts):
            continue
        table, at = candidates[counts.index(max(counts))]
        if candidates is headed:
            return table.columns[at]
        # Without a heading to go by, it must name many of the images, and nothing else as many.
        if 2 * max(counts) >= min(len(names), len(table.rows)):
            pairs = zip(candidates, counts, strict=True)
            _refuse_rivals([place for place, count in pairs if count == max(counts)], matcher)
            return table.columns[at]
    return None


def _refuse_rivals(columns: Sequence[tuple[Table, int]], matcher: Matcher) -> None:
    """Refuse two columns of one table that would give its rows to different images."""
    (table, first), *others = columns
    for at in (at for other, at in others if other is table):
        if any(matcher.find(row[first]) != matcher.find(row[at]) for row in table.rows.values()):
            raise ZooError(
                f"Both '{table.columns[first]}' and '{table.columns[at]}' in {table.path} could "
                "name the images. Head the one that does 'image'."
            )


def usual_label_column(tables: Sequence[Table]) -> str | None:
    """`label` or, failing that, the only column whose heading says that it holds labels."""
    for names in (("label",), _LABEL_COLUMNS):
        places = ((table, table.find(name)) for name in names for table in tables)
        found = list(dict.fromkeys(table.columns[at] for table, at in places if at is not None))
        if len(found) > 1 and names is _LABEL_COLUMNS:
            raise ZooError(
                f"Any of {listing(map(repr, found))} could hold the labels. Name one with --target."
            )
        if found:
            return found[0]
    return None


def only_label_columns(tables: Sequence[Table], taken: Collection[str]) -> str:
    """The one column that names no file, patient or role, or all such if each is a yes or a no.

    `taken` are further columns that hold no label. The result is written as `--target` takes it.
    """
    others = _NOT_LABELS.union(map(column_key, taken))
    names = dict.fromkeys(name for table in tables for name in table.columns)
    left = [name for name in names if column_key(name) not in others]
    are_findings = all(
        {says_found(cell) for cell in _stated_cells(tables, name)} == {True, False} for name in left
    )
    if len(left) == 1 or (left and are_findings):
        return ",".join(left)
    raise ZooError(
        f"Which column of {listing(table.path for table in tables)} holds the labels? Name it "
        f"with --target. There are: {listing(map(repr, left or names), 20)}."
    )


def kind_of_labels(tables: Sequence[Table], target: str) -> str:
    """The kind of target that suits what the tables hold under `target`."""
    if all(table.find(target) is None for table in tables):
        return "multilabel" if len(comma_list(target)) > 1 else "classification"
    cells = _stated_cells(tables, target)
    if lists_findings(cells):
        return "multilabel"
    return "regression" if are_measurements(Counter(cells)) else "classification"


def _stated_cells(tables: Sequence[Table], column: str) -> list[str]:
    places = ((table, table.find(column)) for table in tables)
    cells = (row[at] for table, at in places if at is not None for row in table.rows.values())
    return [cell for cell in cells if cell.lower() not in BLANKS]
