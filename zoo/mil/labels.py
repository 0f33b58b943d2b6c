"""The table of labels, matched to the slides' files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from zoo.core.errors import ZooError, listing, suggest
from zoo.core.progress import log
from zoo.core.tables import Table, read_table
from zoo.mil.config import Target
from zoo.mil.recipe import Recipe
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source

_SLIDE_COLUMNS = ("slide_id", "filename", "slide", "image", "image_id", "slide_name")
_CASE_COLUMNS = ("case_id", "patient", "patient_id", "case")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_ROLES |= dict.fromkeys(("val", "valid", "validation"), "validation")


@dataclass(frozen=True)
class Label:
    slide_id: str
    case_id: str
    label: str
    role: str | None  # from a `split` column


def match_labels(recipe: Recipe, sources: Sequence[Source]) -> dict[Source, Label]:
    """Each labelled file's row, in order of id. What is left out on either side is logged."""
    if recipe.labels is None:
        raise ZooError("Training needs --labels: a table with the columns slide_id and label.")
    table = read_table(recipe.labels)
    labels = _read_labels(table, recipe)
    files = {_bare_id(source.slide_id): source for source in sources}
    if len(files) < len(sources):
        twins = [source.path for source in sources if files[_bare_id(source.slide_id)] != source]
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
    return matched


def make_target(labels: Sequence[Label], recipe: Recipe) -> Target:
    classes = tuple(sorted({each.label for each in labels}))
    if len(classes) < 2:
        raise ZooError(
            f"Training needs two classes, and '{recipe.target}' has: {listing(classes)}."
        )
    spellings: dict[str, str] = {}
    for name in classes:
        if (other := spellings.setdefault(_class_key(name), name)) != name:
            raise ZooError(f"{recipe.labels} has both '{other}' and '{name}'. Spell them alike.")
    if recipe.positive is None:
        return Target(classes=classes, positive=classes[1] if len(classes) == 2 else None)
    if len(classes) > 2:
        raise ZooError(f"--positive is for two classes, and there are more: {listing(classes)}.")
    if _class_key(recipe.positive) not in spellings:
        raise ZooError(f"'{recipe.positive}' is not a class. {suggest(recipe.positive, classes)}")
    return Target(classes=classes, positive=spellings[_class_key(recipe.positive)])


def _read_labels(table: Table, recipe: Recipe) -> dict[str, Label]:
    slide_names = [recipe.slide_column] if recipe.slide_column else _SLIDE_COLUMNS
    header = "The header must be the first row."
    slide = table.require(*slide_names, remedy=f"Name it with --slide-column. {header}")
    target = table.require(recipe.target, remedy="Name the column of labels with --target.")
    case, split = table.find(*_CASE_COLUMNS), table.find("split")
    if recipe.case_column:
        case = table.require(recipe.case_column, remedy="Check --case-column.")
    if case is None:
        log.warning("No patient column, so splits are by slide. Name one with --case-column.")

    labels: dict[str, Label] = {}
    unlabelled = []
    for number, row in table.rows.items():
        where, slide_id = f"{table.path}, row {number}", _bare_id(row[slide])
        if row[target].lower() in _MISSING:
            unlabelled.append(number)
            continue
        case_id = slide_id if case is None else row[case]
        if not slide_id or case_id.lower() in _MISSING:
            raise ZooError(f"{where} has a label but no {'patient' if slide_id else 'slide id'}.")
        role = None if split is None else _ROLES.get(row[split].lower())
        if split is not None and role is None:
            raise ZooError(f"{where}: split is '{row[split]}'. Write train, validation or test.")
        label = Label(slide_id, case_id, row[target], role)
        if labels.setdefault(slide_id, label) != label:
            raise ZooError(f"{where} disagrees with an earlier row about '{slide_id}'. Keep one.")
    if unlabelled:
        log.warning("Rows of %s with no label: %s.", table.path, listing(unlabelled))
    return labels


def _bare_id(text: str) -> str:
    """Without a folder or a known extension. Other dots stay, since TCGA's ids hold one."""
    name = PurePosixPath(text.replace("\\", "/"))
    while name.suffix.lower() in SLIDE_SUFFIXES + FEATURE_SUFFIXES:
        name = name.with_suffix("")
    return name.name


def _class_key(name: str) -> str:
    """Equal for spellings that are surely one class: Tumor and tumor, 1.0 and 1."""
    return re.sub(r"(?<=\d)[.,]0+$", "", " ".join(name.casefold().split()))
