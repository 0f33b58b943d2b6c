"""The table of labels, matched to the slides' files."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from zoo.contracts.target import Case, Cells, Target
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log
from zoo.core.tables import Table, read_table
from zoo.mil.patients import true_patients
from zoo.mil.recipe import CohortSettings
from zoo.runs.splits.supplied import id_spellings
from zoo.slides.sources import Source, bare_id
from zoo.store.folder import DATA_NOTE, read_splits

# "0" heads the files in DSMIL's index.
_SLIDE_COLUMNS = ("slide_id", "filename", "slide", "image", "image_id", "slide_name", "0")
_CASE_COLUMNS = ("case_id", "patient", "patient_id", "case")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # a spreadsheet's errors
# Beside a grade such as +, ++, 2+ or +/-, a dash is the lowest grade.
_PLUS_GRADE = re.compile(r"\(?(\d? ?\+[+ ]*|\+ ?/? ?-|- ?/ ?\+|±)\)?")
_TCGA_BARCODE = re.compile(r"TCGA-(\w\w)-\w{4}")
_MOST_GROUPS = 200


@dataclass(frozen=True)
class Label:
    slide_id: str
    case_id: str
    values: Cells  # under the target's columns
    cells: dict[str, str] = field(default_factory=dict)  # of the columns that split or group

    def case(self, fold: int, truth: Any, estimate: np.ndarray) -> Case:
        return Case(self.slide_id, self.case_id, fold, truth, estimate, self.cells)


def match_labels(
    settings: CohortSettings,
    sources: Sequence[Source],
    target: Target,
    fold_by: str | None = None,
    split_column: str | None = None,
    run: Path | None = None,
    covariates: Sequence[str] = (),
) -> dict[Source, Label]:
    """Each labelled file's row, in order of id. What is left out on either side is logged.

    The cells under `fold_by` and `covariates` are kept, and so are those under `split_column` if
    it exists. If the folder `run` holds a run to resume, its reading of patients and dashes is
    kept.
    """
    if settings.labels is None:
        raise ZooError("Give --labels: a table with the columns slide_id and label.")
    table = read_table(settings.labels)
    has_split = split_column and table.find(split_column) is not None
    grouping = [*settings.report_by, fold_by, split_column if has_split else None]
    kept = filter(None, [*grouping, *covariates])
    splits = read_splits(run / "model") if run and (run / DATA_NOTE).exists() else []
    earlier = {slide_id: case_id for slide_id, case_id, _ in splits}
    files = {bare_id(source.slide_id): source for source in sources}
    labels = _read_labels(table, settings, target, list(kept), id_spellings(files), earlier)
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
        if len({label.cells[column] for label in matched.values()}) > _MOST_GROUPS:
            raise ZooError(f"--report-by {column}: it has over {_MOST_GROUPS} values. Group them.")
    if _case_column(table, settings) is None:
        log.warning(
            "No patient column, so splits are by slide, and so are intervals. "
            "Name one with --case-column."
        )
        return matched
    patients = true_patients({label.slide_id: label.case_id for label in matched.values()}, earlier)
    return {
        file: replace(label, case_id=patients[label.slide_id]) for file, label in matched.items()
    }


def _case_column(table: Table, settings: CohortSettings) -> int | None:
    if settings.case_column:
        return table.require(settings.case_column, remedy="Check --case-column.")
    return table.find(*_CASE_COLUMNS)


def _read_labels(
    table: Table,
    settings: CohortSettings,
    target: Target,
    kept: list[str],
    spellings: Mapping[str, str],
    earlier: Collection[str],
) -> dict[str, Label]:
    slide_names = [settings.slide_column] if settings.slide_column else _SLIDE_COLUMNS
    slide = table.require(*slide_names, remedy="Name it with --slide-column.")
    remedy = "Name the column of labels with --target."
    label_at = [
        table.require(name, remedy=remedy) for name in target.label_columns(settings.target)
    ]
    case = _case_column(table, settings)
    missing = {at: _missing_labels(table, at, slide, target, earlier) for at in label_at}
    rows = {
        number: row
        for number, row in table.rows.items()
        if all(row[at].lower() not in missing[at] for at in label_at)
    }
    if not rows:
        names = listing(f"'{table.columns[at]}'" for at in label_at)
        raise ZooError(f"No row of {table.path} has a label under {names}. {remedy}")
    if unlabelled := sorted(table.rows.keys() - rows):
        log.warning("Rows of %s with no label: %s.", table.path, listing(unlabelled))
    ids = {number: bare_id(row[slide]) for number, row in rows.items()}
    ids = {number: spellings.get(text, text) for number, text in ids.items()}
    columns = {name: _column(table, name, ids) for name in kept}

    labels: dict[str, Label] = {}
    faults, repeated = [], []
    for number, row in rows.items():
        slide_id = ids[number]
        case_id = slide_id if case is None else normalize("NFC", row[case])
        cells = {name: normalize("NFC", column[number]) for name, column in columns.items()}
        label = Label(slide_id, case_id, tuple(normalize("NFC", row[at]) for at in label_at), cells)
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


def _missing_labels(
    table: Table, column: int, slide: int, target: Target, earlier: Collection[str]
) -> set[str]:
    """The cells that mean no label in a `column`. A dash may be a class, or stand for a blank."""
    rows = table.rows.values()
    if classes := getattr(target, "classes", ()):  # a trained model knows
        is_class = "-" in classes
    else:
        is_named = getattr(target, "positive", None) == "-"
        is_class = is_named or _has_grades(row[column] for row in rows)
    dashed = [bare_id(row[slide]) for row in rows if row[column] == "-"]
    if is_class and dashed and earlier and not any(name in earlier for name in dashed):
        log.warning("This run began without the class '-'. To learn it, use another --out.")
        return _MISSING
    return _MISSING - {"-"} if is_class else _MISSING


def _has_grades(cells: Iterable[str]) -> bool:
    return any(map(_PLUS_GRADE.fullmatch, cells))


def _column(table: Table, name: str, ids: dict[int, str]) -> dict[int, str]:
    """A column's cells by row. TCGA's tables have no `site`: its barcodes name the hospital."""
    if name.lower() == "site" and table.find(name) is None:
        sites = {row: match[1] for row in ids if (match := _TCGA_BARCODE.match(ids[row]))}
        if len(sites) == len(ids):
            log.info("There is no column 'site', so it is taken from the TCGA barcodes.")
            return sites
    position = table.require(name, remedy="Check --fold-by and --report-by.")
    cells = {number: table.rows[number][position] for number in ids}
    missing = _MISSING - {"-"} if _has_grades(cells.values()) else _MISSING
    return {number: "" if cell.lower() in missing else cell for number, cell in cells.items()}
