"""Finding the user's files, and giving each an id."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from zoo.core.errors import ZooError, listing
from zoo.core.folders.finding import find_files
from zoo.core.folders.torchmil import is_beside_features
from zoo.core.pictures.formats import SCANNER_SUFFIXES, looks_like_image
from zoo.core.progress import log
from zoo.core.tables.cells import BLANKS, as_number
from zoo.core.tables.matching import path_parts, without_extensions
from zoo.core.tables.table import TABLE_SUFFIXES, Table, column_key, is_frame, read_table
from zoo.slides.by_products import without_by_products
from zoo.slides.reading.companions import is_mask, parts_of
from zoo.slides.reading.dicom import series_of
from zoo.store.folder import DATA_NOTE

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
SLIDE_SUFFIXES = (".tif", ".tiff", *SCANNER_SUFFIXES, ".dcm", *IMAGE_SUFFIXES)
FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npy", ".csv")
INPUT_SUFFIXES = SLIDE_SUFFIXES + FEATURE_SUFFIXES
PREVIEW_SUFFIX, HEATMAP_SUFFIX = ".tissue.png", ".heatmap.png"


@dataclass(frozen=True)
class Marking:
    """Says that only the annotated regions of a slide are wanted."""

    files: tuple[Path, ...]  # the annotation files that are named after it
    classes: tuple[str, ...]  # by default, all
    as_tissue: bool  # whether the regions stand in for the tissue rule


@dataclass(frozen=True)
class Source:
    """A slide, or a file of its features."""

    path: Path
    slide_id: str
    mpp: float | None = None  # from a table, which overrides what the file says
    is_listed: bool = False  # whether a table named it
    marking: Marking | None = None
    slide: "Source | None" = None  # for a feature file: the slide itself, if it is at hand

    @classmethod
    def of(cls, path: Path) -> "Source":
        """The file at `path`, whose id is its name without the extension: `x` for `x.ome.tif`."""
        return cls(path, re.sub(r"(?<=.)\.ome$", "", path.stem, flags=re.IGNORECASE))

    @property
    def is_features(self) -> bool:
        return self.path.suffix.lower() in FEATURE_SUFFIXES

    @property
    def pixels(self) -> Path | None:
        """The slide's own file, if it is at hand."""
        if self.is_features:
            return self.slide.path if self.slide else None
        return self.path


def bare_id(text: str) -> str:
    """Without a folder or a known extension. Other dots stay, since TCGA's ids hold one."""
    name = without_extensions("".join(path_parts(text)[-1:]), (*INPUT_SUFFIXES, ".ome"))
    return normalize("NFC", name)  # macOS spells ü in file names as u and two dots


def names_several(inputs: Any) -> bool:
    """Whether `inputs` is a folder, a table or a list of slides, as opposed to one slide or bag."""
    if isinstance(inputs, str | os.PathLike):
        return Path(inputs).is_dir() or (
            _is_table(Path(inputs)) and read_table(inputs).find("path") is not None
        )
    if is_frame(inputs):
        return any(column_key(str(column)) == "path" for column in inputs.columns)
    return isinstance(inputs, list | tuple) and all(
        isinstance(one, str | os.PathLike) for one in inputs
    )


def find_sources(inputs: Any, suffixes: Collection[str]) -> list[Source]:
    """Find the files that `inputs` name, and refuse two with the same id.

    Args:
        inputs: Files, folders (searched recursively) and tables with a `path` column.
        suffixes: The file extensions to look for in folders.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) or is_frame(inputs) else inputs
    found = [
        source
        for path in paths
        for source in (
            _listed(read_table(path)) if is_frame(path) else _expand(Path(path), suffixes)
        )
    ]
    by_id: dict[str, dict[str, Source]] = defaultdict(dict)
    for source in _one_for_each_series(_without_companions(found)):
        # Ids become file names, and some file systems ignore case.
        by_id[source.slide_id.casefold()].setdefault(os.path.realpath(source.path), source)
    if not by_id:
        raise ZooError("No input was given.")
    for group in by_id.values():
        if len(group) > 1:
            first, second, *_ = group.values()
            raise ZooError(
                f"{first.path} and {second.path} have the same id, '{first.slide_id}'. Give only "
                "one, or list them in a table with the columns path and slide_id."
            )
    return [source for group in by_id.values() for source in group.values()]


def _expand(path: Path, suffixes: Collection[str]) -> list[Source]:
    def is_wanted(file: Path) -> bool:
        suffix = file.suffix.lower()
        if suffix not in suffixes or file.name.endswith((PREVIEW_SUFFIX, HEATMAP_SUFFIX)):
            return False
        return suffix != ".csv" or _holds_features(file)

    def is_missed(file: Path) -> bool:
        """Where only features are wanted, the slides that lie among them are no loss."""
        wants_slides = any(suffix in SLIDE_SUFFIXES for suffix in suffixes)
        return wants_slides and file.suffix.lower() not in suffixes and looks_like_image(file)

    if _is_table(path):
        return list(_listed(read_table(path)))
    kinds = f"file that ends in {listing(suffixes, limit=20)}"
    found = list(find_files(path, is_wanted, kinds, _holds_no_input, is_missed))
    kept = without_by_products(found) if path.is_dir() else found
    left_out = sorted(set(found) - set(kept))
    if pictures := [file.name for file in left_out if file.suffix.lower() in IMAGE_SUFFIXES]:
        log.info(
            "Passed over, as previews of features (%d): %s.", len(pictures), listing(pictures, 3)
        )
    return list(map(Source.of, kept))


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file() and not _holds_features(path)


def _without_companions(sources: Sequence[Source]) -> list[Source]:
    """Leave out the parts and masks of the slides that are there too, unless a table lists them."""
    slides = [source for source in sources if not source.is_features]
    parts = {part for slide in slides for part in parts_of(slide.path)}
    names = {slide.slide_id.casefold() for slide in slides}
    unlisted = [slide for slide in slides if not slide.is_listed]
    masks = [slide for slide in unlisted if is_mask(slide.slide_id.casefold(), names)]
    if masks:
        files = listing([mask.path.name for mask in masks])
        log.warning("Passed over, as masks of other slides (%d): %s.", len(masks), files)
    left_out = {*masks, *(slide for slide in unlisted if {slide.path, slide.path.parent} & parts)}
    return [source for source in sources if source not in left_out]


def _one_for_each_series(sources: Iterable[Source]) -> Iterator[Source]:
    """The files of a DICOM series are one slide, which any of them opens.

    It takes its folder's name if it is the only slide there, and otherwise that of its first file.
    """
    groups: dict[object, list[Source]] = defaultdict(list)
    for source in sources:
        series = series_of(source.path) if source.path.suffix.lower() in (".dcm", "") else None
        groups[(source.path.absolute().parent, series) if series else source].append(source)
    scans = (group[0].path for group in groups.values())
    by_products = (*IMAGE_SUFFIXES, *FEATURE_SUFFIXES)
    slides_in = Counter(p.absolute().parent for p in scans if p.suffix.lower() not in by_products)
    for group in groups.values():
        named = [source for source in group if source.slide_id != Source.of(source.path).slide_id]
        first = min(named or group, key=lambda source: source.path.name)
        folder = first.path.absolute().parent
        if not named and len({source.path for source in group}) > 1 and slides_in[folder] == 1:
            first = replace(first, slide_id=folder.resolve().name)
        yield first


def _holds_no_input(folder: Path) -> bool:
    """Whether it has a run's checkpoints, or what another tool puts beside its features."""
    if is_beside_features(folder):
        return True
    if folder.name == "checkpoints":  # a run may lie among its features
        return (folder.parent / DATA_NOTE).exists()
    by_products = "patches|pt_files|masks|stitches|visualization|slide_features_.*"
    if not re.fullmatch(by_products, folder.name):
        return False
    features = (*folder.parent.glob("h5_files"), *folder.parent.glob("features_*"))
    return any(path.is_dir() and any(path.iterdir()) for path in features)


def _holds_features(path: Path) -> bool:
    """Whether it is one of DSMIL's CSV files, whose header 0,1,2... no table of slides has."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"0([,;\t])1(\1[2]\b|$)", re.sub('[" ]', "", file.readline(40))))


def _listed(table: Table) -> Iterator[Source]:
    path = table.path
    file_column = table.require("path", remedy="It holds the location of each slide.")
    id_column, mpp_column = table.find("slide_id"), table.find("mpp")
    seen: dict[Path, int] = {}
    for number, row in table.rows.items():
        where = f"{path}, row {number}"
        if not row[file_column]:
            raise ZooError(f"{where}: the path is empty.")
        file = path.parent / Path(row[file_column]).expanduser()
        if seen.setdefault(file, number) != number:
            raise ZooError(f"{where}: {file} is also in row {seen[file]}. Keep one.")
        slide_id = (row[id_column] if id_column is not None else "") or Source.of(file).slide_id
        if slide_id.startswith(".") or "/" in slide_id or "\\" in slide_id:
            raise ZooError(f"{where}: the id '{slide_id}' cannot be a file name. Change it.")
        mpp = row[mpp_column] if mpp_column is not None else ""
        stated = as_number(mpp)  # no resolution is in the thousands, so any mark is a decimal one
        if stated is None and mpp.lower() not in BLANKS:
            raise ZooError(f"{where}: mpp is '{mpp}'. Write a number, such as 0.25.")
        yield replace(Source.of(file), slide_id=slide_id, mpp=stated, is_listed=True)
