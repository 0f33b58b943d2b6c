"""Reading the label tables, each of which has a row for each case, sample or patient."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from unicodedata import normalize

from zoo.cohort.kinds import SLIDES, CaseKind
from zoo.cohort.patients.patient_columns import PATIENT_COLUMNS
from zoo.cohort.tables.gdc import gdc_patient_column
from zoo.cohort.tables.torchmil import with_torchmil_labels
from zoo.core.errors import ZooError, listing, suggest
from zoo.core.tables.cells import BLANKS
from zoo.core.tables.matching import Matcher, path_parts, without_extensions
from zoo.core.tables.table import Table, TableLike, column_key, read_table

# The keys of the columns that name something between a patient and a case.
_LINK = re.compile(
    r"(slide|block|sample|specimen|biopsy|lesion|series|study|exam|visit|accession)"
    r"(id|number|name|barcode|submitterid)?"
)

# Gives the id that each of a column's cells stands for.
Naming = Callable[[Iterable[str]], Mapping[str, str]]


@dataclass(frozen=True)
class Row:
    path: Path
    number: int
    is_of_case: bool  # as opposed to all that a patient has
    patient: str | None  # None if the table has no such column, and "" if the cell is blank
    cells: dict[str, str]  # by each column's key

    def place(self, names_file: bool) -> str:
        return f"row {self.number} of {self.path}" if names_file else f"row {self.number}"


@dataclass(frozen=True)
class LabelTable:
    table: Table
    is_of_cases: bool
    has_patients: bool
    names: dict[str, str]  # of the columns, by their keys
    id_keys: set[str]  # the keys of the columns that name the case and the patient
    rows: dict[str, list[Row]]  # by case or else by patient; under "" are those that name none
    is_listing: bool = False  # whether it only lists the files at one of several places

    @property
    def link_keys(self) -> list[str]:
        """The keys of its columns that name a sample, a visit or the like."""
        return [key for key in self.names if _LINK.fullmatch(key) and key not in self.id_keys]

    @property
    def patients_of_cases(self) -> set[str]:
        """The patients that it gives to cases."""
        rows = (row for own in self.rows.values() for row in own)
        return {row.patient for row in rows if row.patient and row.is_of_case}

    def revised(self, table: Table) -> Self:
        """This table with the cells of `table`, which may have fewer rows and more columns."""
        if table is self.table:
            return self
        keys = list(map(column_key, table.columns))

        def revise(row: Row) -> Row:
            # Only what differs is taken, so that what `without` made blank stays so.
            before = dict(enumerate(self.table.rows[row.number]))
            cells = enumerate(table.rows[row.number])
            changed = {
                keys[at]: normalize("NFC", new) for at, new in cells if new != before.get(at)
            }
            return replace(row, cells=row.cells | changed)

        rows = {
            name: [revise(row) for row in own if row.number in table.rows]
            for name, own in self.rows.items()
        }
        names = {key: name for key, name in zip(keys, table.columns, strict=True) if key}
        return replace(self, table=table, names=names, rows=rows)

    def without(self, keys: Collection[str]) -> Self:
        """This table, with the columns of these `keys` left blank."""
        blank = dict.fromkeys(self.names.keys() & keys, "")
        rows = {
            name: [replace(row, cells=row.cells | blank) for row in own]
            for name, own in self.rows.items()
        }
        return replace(self, rows=rows)


def read_label_tables(
    sources: Iterable[TableLike],
    ids: Collection[str],
    kind: CaseKind,
    *,
    root: Path | None = None,
    id_column: str | None = None,
    case_column: str | None = None,
) -> list[LabelTable]:
    """Read some tables, with their cells matched to the cases' `ids`.

    Args:
        sources: Their files, or DataFrames.
        ids: The cases that have files.
        kind: What they are.
        root: The folder that they lie in, if their ids are paths from there.
        id_column: The column of ids, if the user named it.
        case_column: The column of patients, likewise.
    """
    tables = [with_torchmil_labels(read_table(source)) for source in sources]
    matcher = Matcher(ids, root)
    if id_column:
        require_column(tables, id_column, kind.remedy)

    def naming(column: Iterable[str]) -> dict[str, str]:
        cells = list(column)
        return {cell: _id_of_missing(cell, kind) for cell in cells} | matcher.find_all(cells)

    read = [
        label_table(table, kind, naming, id_column=id_column, case_column=case_column)
        for table in tables
    ]
    names = [*ids, *(patient for table in read for patient in table.patients_of_cases)]
    for at, table in enumerate(tables):
        is_settled = read[at].is_of_cases or (case_column and table.find(case_column) is not None)
        if not is_settled and (column := gdc_patient_column(table, names)):
            read[at] = label_table(table, kind, naming, case_column=column)
    return read


def require_column(tables: Sequence[Table], name: str, remedy: str) -> None:
    """Refuse `tables` none of which has the column `name`."""
    if not tables:
        raise ZooError(f"There is no table with a column '{name}'. Give it with --labels.")
    if len(tables) == 1:
        tables[0].require(name, remedy=remedy)
    elif {table.find(name) for table in tables} == {None}:
        hint = suggest(name, {column for table in tables for column in table.columns if column})
        paths = listing(table.path for table in tables)
        raise ZooError(f"None of {paths} has a column '{name}'. {hint} {remedy}")


def refuse_unjoinable(table: Table, kind: CaseKind) -> None:
    """Refuse a `table` that has no column by which its rows could be joined to the cases."""
    remedy = f"{kind.remedy} In a table of patients, name theirs with --case-column."
    table.require(*kind.id_columns, remedy=remedy)


def label_table(
    table: Table,
    kind: CaseKind,
    naming: Naming,
    *,
    id_column: str | None = None,
    case_column: str | None = None,
) -> LabelTable:
    """Sort the rows of a `table` by the case or the patient that each is about.

    Args:
        table: The table, as it was read.
        kind: What its cases are.
        naming: Gives the id of each cell that names a case.
        id_column: The column of those cells, if the user named it.
        case_column: The column of patients, if the user named it.
    """
    id_at = table.find(*filter(None, [id_column, *kind.id_columns]))
    patient_at = table.find(*filter(None, [case_column, *PATIENT_COLUMNS]))
    keys, rows = [column_key(column) for column in table.columns], defaultdict(list)
    if id_at is None and patient_at is None and not any(map(_LINK.fullmatch, keys)):
        refuse_unjoinable(table, kind)
    ids = {} if id_at is None else naming(row[id_at] for row in table.rows.values() if row[id_at])
    for number, written in table.rows.items():
        cells = dict(zip(keys, (normalize("NFC", cell) for cell in written), strict=True))
        patient = None if patient_at is None else _patient(cells[keys[patient_at]])
        name = (patient or "") if id_at is None else ids.get(written[id_at], "")
        rows[name].append(Row(table.path, number, id_at is not None, patient, cells))
    names = {key: column for key, column in zip(keys, table.columns, strict=True) if key}
    id_keys = {keys[at] for at in (id_at, patient_at) if at is not None}
    return LabelTable(table, id_at is not None, patient_at is not None, names, id_keys, dict(rows))


def _id_of_missing(cell: str, kind: CaseKind) -> str:
    """What a case that has no file is called. A slide's id has no folders."""
    parts = path_parts(without_extensions(cell))
    return "/".join(parts[-1:]) if kind is SLIDES else cell


def _patient(cell: str) -> str:
    """A pasted no-break space must not make two patients of one."""
    return "" if cell.lower() in BLANKS else " ".join(cell.split())
