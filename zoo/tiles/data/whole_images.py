"""Each whole image's label, patient and role, from tables or from subfolders."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from zoo.cohort.gathering import gather
from zoo.cohort.kinds import IMAGES
from zoo.cohort.patients.from_tables import Doubt
from zoo.cohort.splits.roles import read_role
from zoo.cohort.tables.label_columns import used_columns
from zoo.cohort.tables.label_tables import LabelTable, label_table, read_label_tables
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.pictures.formats import is_picture
from zoo.core.pictures.reading import explained
from zoo.core.progress import log, quietly
from zoo.core.tables.table import Table, column_key, read_table
from zoo.images.reading import in_threads
from zoo.targets.multilabel import Multilabel
from zoo.tiles.data.files import TileFile, list_pictures
from zoo.tiles.data.image_columns import (
    file_column,
    kind_of_labels,
    only_label_columns,
    usual_label_column,
)
from zoo.tiles.data.labels import LabelledTile
from zoo.tiles.data.listed_findings import findings_to_learn, lists_findings, with_findings
from zoo.tiles.data.subfolders import folder_table, name_tiles
from zoo.tiles.settings import TileSet


def label_columns_of(settings: TileSet) -> str:
    """What `--target` would say, for whole images whose column of labels is not named."""
    if not (tables := _read_quietly(settings)):
        return settings.target
    if usual := usual_label_column(tables):
        return usual
    assert settings.images
    files = file_column(tables, _by_name(settings.images), settings.images)
    taken = [files, settings.case_column, *settings.report_by]
    return only_label_columns(tables, list(filter(None, taken)))


def target_kind_of(settings: TileSet, target: str) -> str:
    """What `--target-kind` would say, for the columns of `target`."""
    return kind_of_labels(_read_quietly(settings), target)


def has_columns(settings: TileSet, columns: Sequence[str]) -> bool:
    """Whether the tables have all these `columns`."""
    tables = _read_quietly(settings)
    return all(any(table.find(name) is not None for table in tables) for name in columns)


def _read_quietly(settings: TileSet) -> list[Table]:
    with quietly():  # the tables are read again, and then say what they pass over
        return list(map(read_table, settings.tables))


def read_images(
    settings: TileSet,
    target: Target,
    doubt: Doubt = "refuse",
    *,
    split_column: str | None = None,
    fold_by: str | None = None,
) -> tuple[Target, list[LabelledTile]]:
    """The labelled images, and the `target` with the findings that their table lists, if it does.

    Args:
        settings: The folder of images, the tables that describe them, and the conditions on those.
        target: Whose columns to read.
        doubt: What to do if images seem to share a patient who is not named.
        split_column: The column of roles, which is followed if it is there.
        fold_by: The column whose groups are held out.
    """
    root = settings.images
    assert root
    if settings.tables:
        files = _by_name(root)
        column = file_column(_read_quietly(settings), files, root)
        tables = read_label_tables(
            settings.tables,
            files,
            IMAGES,
            root=root,
            id_column=column,
            case_column=settings.case_column,
        )
        target, tables = _with_listed_findings(target, tables, settings.target, files)
    else:
        files = name_tiles(list_pictures(root, "image"))
        tables = [_listing(folder_table(root, files, target.label_columns(settings.target)[0]))]
    if not settings.groups:
        tables = [*tables, *_dicom_patients(root, files, tables)]
    used = used_columns(
        target,
        settings.target,
        report_by=settings.report_by,
        fold_by=fold_by,
        role_columns=[split_column],
    )
    cohort = gather(files, tables, IMAGES, settings, used, doubt)
    roles, has_roles = cohort.cells_under(split_column), split_column and cohort.find(split_column)
    return target, [
        LabelledTile(
            root,
            case.files,
            case.id,
            case.labels,
            case.patient,
            read_role(roles[case.id], f"The labels, image {case.id}") if has_roles else None,
            cohort.used_cells(case),
        )
        for case in cohort.cases
    ]


def _by_name(root: Path) -> dict[str, TileFile]:
    files = list_pictures(root, "image")
    return {normalize("NFC", inner.as_posix()): file for inner, file in files.items()}


def _listing(table: Table) -> LabelTable:
    """A table that zoo made, whose cells are the images' own names."""
    named = label_table(table, IMAGES, lambda cells: {cell: cell for cell in cells})
    return replace(named, is_listing=True)


def _with_listed_findings(
    target: Target, tables: list[LabelTable], column: str, files: Mapping[str, TileFile]
) -> tuple[Target, list[LabelTable]]:
    """If `column` lists the findings of a multilabel `target`, give each a column of its own."""
    key = column_key(column)
    if not isinstance(target, Multilabel) or all(key not in table.names for table in tables):
        return target, tables
    if target.findings:  # it is trained, and knows its own
        if key in map(column_key, target.label_columns(column)):
            return target, tables
    else:
        rows = (row for table in tables for own in table.rows.values() for row in own)
        cells = {row.cells.get(key, "") for row in rows} - {""}
        if len(cells) <= 2 and not lists_findings(cells):
            return target, tables
        names = tuple(findings_to_learn(tables, column, files))
        target = target.model_copy(update={"columns": names})
    return target, [with_findings(table, column, target.columns) for table in tables]


def _dicom_patients(
    root: Path, files: Mapping[str, TileFile], tables: Sequence[LabelTable]
) -> list[LabelTable]:
    """A table of the patients that DICOM files name, unless the user's `tables` do that."""
    if any(table.is_of_cases and table.has_patients for table in tables):
        return []
    dicom = [name for name, file in files.items() if not (file.member or is_picture(file.path))]
    stated = in_threads(_dicom_patient, [files[name].path for name in dicom])
    named = {name: patient for name, patient in zip(dicom, stated, strict=True) if patient}
    patients = set(named.values())
    # An anonymiser may give every file one id, or other ids than a table of patients has.
    of_patients = (table for table in tables if table.has_patients)
    if len(patients) < 2 or any(patients.isdisjoint(table.rows) for table in of_patients):
        return []
    log.info("The patients are those that the DICOM files name. --groups changes that.")
    rows = ([name, named.get(name, name)] for name in files)
    return [_listing(Table(root, ["image", "patient_id"], dict(enumerate(rows, 1))))]


def _dicom_patient(path: Path) -> str:
    from zoo.images.radiographs import open_dicom

    # A file that cannot be read is named later, with its fault.
    with suppress(ZooError), explained(path, "DICOM"):
        return str(open_dicom(path, defer_size="1 KB").get("PatientID") or "").strip()
    return ""
