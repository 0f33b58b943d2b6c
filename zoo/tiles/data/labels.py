"""Each tile's label, patient and role, from subfolders and from tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo.cohort.gathering import gather
from zoo.cohort.kinds import TILES
from zoo.cohort.patients.contained_ids import patients_in_ids
from zoo.cohort.patients.from_tables import Doubt
from zoo.cohort.splits.roles import read_role
from zoo.cohort.tables.label_columns import used_columns
from zoo.cohort.tables.label_tables import LabelTable, label_table, read_label_tables
from zoo.contracts.target import Cells, Target
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.tables.matching import without_extensions
from zoo.core.tables.table import Table, column_key, read_table
from zoo.images.finding import named_images
from zoo.slides.tiling.labelled_tiles import TILE_SETTINGS
from zoo.slides.tiling.tile_table import TILE_TABLE
from zoo.tiles.data.files import TileFile, is_zip, list_tiles
from zoo.tiles.data.subfolders import folder_table, name_tiles
from zoo.tiles.settings import TileSet

_ROLE_COLUMNS = ("split", "role")


@dataclass(frozen=True)
class LabelledTile:
    """A tile or a whole image."""

    place: Path  # the folder, zip or table that lists it
    file: TileFile
    name: str
    values: Cells  # under the target's columns
    patient: str  # the tile itself, where no other is known
    role: str | None = None
    cells: Mapping[str, str] = field(default_factory=dict)  # of the columns that split or group


@dataclass(frozen=True)
class _Listing:
    """The tiles at one of the places that the user gave."""

    place: Path
    prefix: str  # starts each tile's name
    files: Mapping[str, TileFile | None]  # by name; None for one that a table lists in vain
    table: Table | None = None  # None for a folder or zip

    def naming(self, cells: Iterable[str]) -> dict[str, str]:
        """The name of each cell's tile. Two spellings of one path go by the first."""
        first: dict[object, str] = {}
        return {
            cell: self.prefix + first.setdefault(self.files[cell] or cell, cell) for cell in cells
        }


def read_tiles(
    places: Sequence[Path],
    settings: TileSet,
    target: Target,
    doubt: Doubt = "refuse",
    *,
    split_column: str | None = "split",
    fold_by: str | None = None,
) -> list[LabelledTile]:
    """The labelled tiles of all `places`. With several, each name starts with that of its place.

    Args:
        places: Folders, zips and tables of tiles.
        settings: The further tables that describe them, and the conditions on those.
        target: Whose columns to read.
        doubt: What to do if tiles seem to share a patient who is not named.
        split_column: The column of roles, which is followed if it is there.
        fold_by: The column whose groups are held out.
    """
    if twice := [place for place, count in Counter(places).items() if count > 1]:
        raise ZooError(f"{twice[0]} is given twice. A tile can have only one role.")
    listings = [_list(place, _prefix(place, places)) for place in places]
    files = {
        name: (one.place, one.files[cell])
        for one in listings
        for cell, name in one.naming(one.files).items()
    }
    columns = target.label_columns(settings.target)
    given = read_label_tables(settings.tables, files, TILES, case_column=settings.case_column)
    for table in given:
        if table.is_of_cases and files.keys().isdisjoint(table.rows):
            raise ZooError(
                f"No id in {table.table.path} ({listing(table.rows, 3)}) is that of a tile "
                f"({listing(files, 3)}). {TILES.remedy} For slides, head it slide_id."
            )
    tables = _tables(listings, given, columns, settings)
    role_columns = _ROLE_COLUMNS if split_column == "split" else list(filter(None, [split_column]))
    used = used_columns(
        target,
        settings.target,
        report_by=settings.report_by,
        fold_by=fold_by,
        role_columns=role_columns,
    )
    cohort = gather(files, tables, TILES, settings, used, doubt)
    roles = cohort.cells_under(cohort.find(*role_columns))
    rows = {name: table.rows[name][0] for table in tables[: len(places)] for name in table.rows}
    tiles, faults = [], []
    for case in cohort.cases:
        (place, file), row = case.files, rows[case.id]
        if file is None:
            faults.append(f"{row.path}, row {row.number}: there is no file '{case.id}'.")
            continue
        has_role = roles[case.id] or not row.cells.keys().isdisjoint(role_columns)
        role = read_role(roles[case.id], f"{row.path}, row {row.number}") if has_role else None
        cells = cohort.used_cells(case)
        tiles.append(LabelledTile(place, file, case.id, case.labels, case.patient, role, cells))
    if faults:
        raise ZooError(fault_list("Mend these rows:", faults))
    return tiles


def _prefix(place: Path, places: Sequence[Path]) -> str:
    if len(places) == 1:
        return ""
    if sum(other.name == place.name for other in places) == 1:
        return f"{place.name}/"
    return f"{place.name}-{places.index(place) + 1}/"


def _list(place: Path, prefix: str) -> _Listing:
    is_cut = (place / TILE_SETTINGS).is_file()  # `zoo tiles` wrote it, with a table of patients
    if not is_cut and (place.is_dir() or is_zip(place)):
        return _Listing(place, prefix, name_tiles(list_tiles(place)))
    table = read_table(place / TILE_TABLE if is_cut else place)
    at = table.require(*TILES.id_columns, remedy=TILES.remedy)
    cells = [row[at] for row in table.rows.values() if row[at]]
    found = named_images(cells, table.path.parent)
    files = {cell: TileFile(found[cell]) if cell in found else None for cell in cells}
    return _Listing(place, prefix, files, table)


def _tables(
    listings: Sequence[_Listing],
    given: Sequence[LabelTable],
    columns: Sequence[str],
    settings: TileSet,
) -> list[LabelTable]:
    """A table for each of the `listings`, and then the `given` ones."""
    key, own = column_key(columns[0]), []
    has_labels = [table for table in given if key in table.names]
    # Subfolders are the labels, unless a table has those tile by tile, or under another name.
    is_tabled = any(table.is_of_cases or key != "label" for table in has_labels)
    for one in listings:
        table = one.table
        if table is None:
            table = folder_table(one.place, one.files, None if is_tabled else columns[0])
        table = _with_slides(table, given)
        listed = label_table(table, TILES, one.naming, case_column=settings.case_column)
        own.append(replace(listed, is_listing=True))
    # A tile's own label stands, whatever the label of its slide or patient is.
    settled = {column_key(name) for name in columns}
    settled = settled.intersection(*(table.names for table in own))
    return own + [table if table.is_of_cases else table.without(settled) for table in given]


def _with_slides(table: Table, given: Sequence[LabelTable]) -> Table:
    """If a `given` table is about slides, add those that the tiles' paths contain."""
    if table.find(*TILES.origin_columns) is not None:
        return table
    for other in (other.table for other in given if not other.is_of_cases):
        if (slide_at := other.find(*TILES.origin_columns)) is not None:
            at = table.require(*TILES.id_columns, remedy=TILES.remedy)
            slides = {without_extensions(row[slide_at]) for row in other.rows.values()}
            found = patients_in_ids([row[at] for row in table.rows.values()], slides)
            if found:
                rows = {n: [*row, found.get(row[at], "")] for n, row in table.rows.items()}
                return replace(table, columns=[*table.columns, other.columns[slide_at]], rows=rows)
    return table
