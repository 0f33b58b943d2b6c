"""The table of labels, matched to the slides' files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from unicodedata import normalize

from zoo.core.errors import ZooError, fault_list, listing, suggest
from zoo.core.progress import log
from zoo.core.tables import Table, read_table
from zoo.mil.config import Target
from zoo.mil.recipe import CohortSettings
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source

# "0" heads the files in DSMIL's index.
_SLIDE_COLUMNS = ("slide_id", "filename", "slide", "image", "image_id", "slide_name", "0")
_CASE_COLUMNS = ("case_id", "patient", "patient_id", "case")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_TCGA_BARCODE = re.compile(r"TCGA-(\w\w)-\w{4}")
_MOST_GROUPS = 200


@dataclass(frozen=True)
class Label:
    slide_id: str
    case_id: str
    label: str
    cells: dict[str, str] = field(default_factory=dict)  # of the columns that split or group


def match_labels(settings: CohortSettings, sources: Sequence[Source]) -> dict[Source, Label]:
    """Each labelled file's row, in order of id. What is left out on either side is logged."""
    if settings.labels is None:
        raise ZooError("Give --labels: a table with the columns slide_id and label.")
    table = read_table(settings.labels)
    labels = _read_labels(table, settings)
    files = {bare_id(source.slide_id): source for source in sources}
    if len(files) < len(sources):
        twins = [source.path for source in sources if files[bare_id(source.slide_id)] != source]
        raise ZooError(
            f"These files have the id of another, but for an extension: {listing(twins)}."
        )
    matched = {files[key]: labels[key] for key in sorted(labels.keys() & files.keys())}
    if not matched:
        raise ZooError(
            f"No id in {table.path} ({listing(labels, 3)}) is that of a file "
            f"({listing(files, 3)}). Name the column of ids with --slide-column."
        )
    for what, ids in (("no file", labels.keys() - files), ("no label", files.keys() - labels)):
        if ids:
            log.warning("Left out, with %s (%d): %s.", what, len(ids), listing(sorted(ids)))
    for column in settings.report_by:
        if len({each.cells[column] for each in matched.values()}) > _MOST_GROUPS:
            raise ZooError(f"--report-by {column}: it has over {_MOST_GROUPS} values. Group them.")
    return matched


def make_target(labels: Sequence[Label], settings: CohortSettings, positive: str | None) -> Target:
    classes = tuple(sorted({each.label for each in labels}))
    if len(classes) < 2:
        raise ZooError(
            f"Training needs two classes, and '{settings.target}' has: {listing(classes)}."
        )
    spellings: dict[str, str] = {}
    for name in classes:
        if (other := spellings.setdefault(class_key(name), name)) != name:
            raise ZooError(f"{settings.labels} has both '{other}' and '{name}'. Spell them alike.")
    return Target(classes=classes, positive=choose_positive(classes, positive))


def choose_positive(classes: Sequence[str], positive: str | None) -> str | None:
    if positive is None:
        return classes[1] if len(classes) == 2 else None
    if len(classes) > 2:
        raise ZooError(f"--positive is for two classes, and there are more: {listing(classes)}.")
    spellings = {class_key(name): name for name in classes}
    if class_key(positive) not in spellings:
        raise ZooError(f"'{positive}' is not a class. {suggest(positive, classes)}")
    return spellings[class_key(positive)]


def knows_patients(labels: Sequence[Label]) -> bool:
    return any(each.case_id != each.slide_id for each in labels)


def bare_id(text: str) -> str:
    """Without a folder or a known extension. Other dots stay, since TCGA's ids hold one."""
    name = PurePosixPath(text.replace("\\", "/"))
    while name.suffix.lower() in SLIDE_SUFFIXES + FEATURE_SUFFIXES:
        name = name.with_suffix("")
    return normalize("NFC", name.name)  # macOS spells ü in file names as u and two dots


def class_key(name: str) -> str:
    """Equal for spellings that are surely one class: Tumor and tumor, 1.0 and 1."""
    words = normalize("NFKC", name).casefold().split()
    return re.sub(r"(?<=\d)[.,]0+$|\.$", "", " ".join(words))


def _read_labels(table: Table, settings: CohortSettings) -> dict[str, Label]:
    slide_names = [settings.slide_column] if settings.slide_column else _SLIDE_COLUMNS
    header = "The header must be the first row."
    slide = table.require(*slide_names, remedy=f"Name it with --slide-column. {header}")
    target = table.require(settings.target, remedy="Name the column of labels with --target.")
    case = table.find(*_CASE_COLUMNS)
    if settings.case_column:
        case = table.require(settings.case_column, remedy="Check --case-column.")
    if case is None:
        log.warning(
            "No patient column, so splits are by slide, and so are intervals. "
            "Name one with --case-column."
        )
    rows = {n: row for n, row in table.rows.items() if row[target].lower() not in _MISSING}
    if unlabelled := sorted(table.rows.keys() - rows):
        log.warning("Rows of %s with no label: %s.", table.path, listing(unlabelled))
    ids = {number: bare_id(row[slide]) for number, row in rows.items()}
    columns = {name: _column(table, name, ids) for name in settings.grouping_columns()}
    for name in settings.optional_columns():
        if table.find(name) is not None:
            columns[name] = _column(table, name, ids)

    labels: dict[str, Label] = {}
    faults, repeated = [], []
    for number, row in rows.items():
        slide_id = ids[number]
        case_id = slide_id if case is None else normalize("NFC", row[case])
        cells = {name: normalize("NFC", column[number]) for name, column in columns.items()}
        label = Label(slide_id, case_id, normalize("NFC", row[target]), cells)
        if not slide_id or (case is not None and case_id.lower() in _MISSING):
            faults.append(f"row {number} has a label but no {'patient' if slide_id else 'id'}.")
        elif slide_id not in labels:
            labels[slide_id] = label
        elif labels[slide_id] == label:
            repeated.append(slide_id)
        else:
            faults.append(f"row {number} disagrees with an earlier row about '{slide_id}'.")
    if faults:
        raise ZooError(fault_list(f"Mend these rows of {table.path}:", faults))
    if repeated:
        log.warning("Listed twice, and used once (%d): %s.", len(repeated), listing(repeated))
    return labels


def _column(table: Table, name: str, ids: dict[int, str]) -> dict[int, str]:
    """A column's cells by row. TCGA's tables have no `site`: its barcodes name the hospital."""
    if name.lower() == "site" and table.find(name) is None:
        sites = {n: match[1] for n, x in ids.items() if (match := _TCGA_BARCODE.match(x))}
        if len(sites) == len(ids):
            log.info("There is no column 'site', so it is taken from the TCGA barcodes.")
            return sites
    position = table.require(name, remedy="Check --fold-by and --report-by.")
    cells = {number: table.rows[number][position] for number in ids}
    return {number: "" if cell.lower() in _MISSING else cell for number, cell in cells.items()}
