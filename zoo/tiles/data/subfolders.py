"""What the subfolders of a folder of tiles say: `LABEL/...` or `ROLE/LABEL/...`."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from zoo.cohort.splits.roles import ROLE_WORDS
from zoo.core.errors import ZooError, listing
from zoo.core.tables.table import Table
from zoo.tiles.data.files import TileFile

_TABLE_REMEDY = "give --labels a table with the columns path and label"


def name_tiles(files: Mapping[PurePosixPath, TileFile]) -> dict[str, TileFile]:
    """The `files` of a folder or zip, by their paths inside any folders that hold them all."""
    paths = [inner.parts for inner in files]
    while min(map(len, paths)) > 2 and len({parts[0] for parts in paths}) == 1:
        paths = [parts[1:] for parts in paths]
    names = (normalize("NFC", "/".join(parts)) for parts in paths)
    return dict(zip(names, files.values(), strict=True))


def folder_table(place: Path, names: Collection[str], label_column: str | None) -> Table:
    """The table that the subfolders stand for.

    Args:
        place: The folder or zip.
        names: Its tiles, from `name_tiles`.
        label_column: What to call the labels, or None if the subfolders are not labels.
    """
    paths = [name.split("/") for name in names]
    least = 3 if label_column else 2
    has_roles = all(len(parts) >= least and parts[0].casefold() in ROLE_WORDS for parts in paths)
    columns = {"path": list(names)}
    if has_roles:
        columns["split"] = [parts[0] for parts in paths]
    if label_column:
        if not has_roles:
            _check_are_labels(place, paths)
        columns[label_column] = [parts[1] if has_roles else parts[0] for parts in paths]
    rows = map(list, zip(*columns.values(), strict=True))
    return Table(place, list(columns), dict(enumerate(rows, 1)))


def _check_are_labels(place: Path, paths: Sequence[Sequence[str]]) -> None:
    """Refuse first subfolders that are more likely parts of a split, sites or patients."""
    if loose := [parts[0] for parts in paths if len(parts) == 1]:
        raise ZooError(
            f"{place} has pictures outside any label's subfolder: {listing(loose, 3)}. Move them "
            f"into one, or {_TABLE_REMEDY}."
        )
    inner = defaultdict[str, set[str]](set)
    for top, *rest in paths:
        inner[top].update(rest[:-1][:1])
    if roles := [top for top in inner if top.casefold() in ROLE_WORDS]:
        raise ZooError(
            f"The subfolders of {place} ({listing(inner)}) would be the labels, but '{roles[0]}' "
            "is part of a split. Name them all train, validation or test, each with a subfolder "
            "for each label; or give each part to --tiles, validation_tiles or test_tiles; or "
            f"{_TABLE_REMEDY}."
        )
    shared = set.intersection(*inner.values())
    # The folders of two labels may well share their slides, but those are many and numbered.
    are_slides = len(shared) > len(inner) and all(any(map(str.isdigit, name)) for name in shared)
    if len(inner) > 1 and len(shared) > 1 and not are_slides:
        raise ZooError(
            f"Every subfolder of {place} ({listing(inner, 3)}) holds {listing(sorted(shared), 3)}, "
            f"so either could be the labels. To say which, {_TABLE_REMEDY}."
        )
