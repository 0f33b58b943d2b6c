"""Finding each model's answers in the folders that are to be shown."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from zoo.core.errors import ZooError
from zoo.core.folders.output import stored_rows
from zoo.core.folders.view_record import METHOD_REVIEWS, QUALITY, REVIEW, ViewRecord
from zoo.core.tables.cells import as_number, meaning
from zoo.masks.reading.segmenter_folder import is_segmenter_folder
from zoo.migrations.missing_records import view_of_folder_without_one
from zoo.migrations.results import read_metrics
from zoo.migrations.reviews import with_photographs
from zoo.viewer.rows import Row, answer_row, mask_row, possible_positives

Kind = Literal["slides", "images", "masks"]
_IMAGE_KEYS = ("image", "image_id", "tile_id")


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's answers or, for masks, one method's figures.

    Attributes:
        review: The file that holds the review of these answers.
        joint_review: Where one review of all the folder's methods may lie, if it has several.
    """

    name: str
    folder: Path
    kind: Kind
    record: ViewRecord
    rows: Mapping[str, Row]
    review: Path
    joint_review: Path | None = None

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(one.name for row in self.rows.values() for one in row.classes))

    @cached_property
    def predicts_numbers(self) -> bool:
        answers = (row.cells.get("prediction") for row in self.rows.values())
        is_number = as_number(next(filter(None, answers), "")) is not None
        return is_number and self.kind != "masks" and not self.classes

    def can_be_label(self, text: str) -> bool:
        return as_number(text) is not None if self.predicts_numbers else text in self.classes

    def understood_label(self, text: str) -> str | None:
        """A typed label as the model spells it. None if it cannot be one of this model's."""
        if not text or self.can_be_label(text) or not (self.classes or self.predicts_numbers):
            return text
        return next((name for name in self.classes if meaning(name) == meaning(text)), None)

    def describe(self) -> dict[str, Any]:
        findings = dict.fromkeys(one.name for row in self.rows.values() for one in row.findings)
        return {
            "name": self.name,
            "caveat": self.record.caveat,
            "review": str(self.review),
            "classes": self.classes,
            "findings": list(findings),
            "predicts_numbers": self.predicts_numbers,
        }


def find_answers(folders: Sequence[Path]) -> list[Answers]:
    """Find the answers in `folders`. A comparison gives each method's, the best first."""
    found = [answers for folder in folders for answers in _in_folder(folder)]
    if len({answers.kind for answers in found}) > 1:
        raise ZooError("Slides, images and masks cannot be shown together. Open each on its own.")
    return [replace(one, name=_distinct_name(one, found)) for one in found]


def _distinct_name(answers: Answers, found: Sequence[Answers]) -> str:
    """A menu cuts off the end of a long name, so the part of the folder that differs leads."""
    folders = [one.folder.resolve().parts for one in found if one.name == answers.name]
    if len(folders) == 1:
        return answers.name
    differing = (at for at, parts in enumerate(zip(*folders, strict=False)) if len(set(parts)) > 1)
    shared = next(differing, min(map(len, folders)) - 1)
    return f"{Path(*answers.folder.resolve().parts[shared:])}: {answers.name}"


def _in_folder(folder: Path) -> Iterator[Answers]:
    if not folder.is_dir():
        raise ZooError(f"{folder} is not a folder. Give the --out of a command.")
    if rows := stored_rows(folder / "scores.csv"):
        yield from _scored_methods(folder, rows)
    elif models := ViewRecord.read(folder).models:
        for model in models:
            yield from (replace(one, name=model) for one in _in_folder(folder / model))
    elif rows := stored_rows(folder / "predictions.csv"):
        yield _predictions(folder, rows)
    elif methods := _compared_methods(folder):
        for method in methods:
            for one in _in_folder(folder / method):
                yield replace(one, name=method, joint_review=folder / REVIEW)
    else:
        raise ZooError(
            f"{folder} holds no answers. Give the --out of `zoo predict`, `evaluate` or `score`, "
            "or a finished run that held cases out."
        )


def _scored_methods(folder: Path, table: Sequence[Mapping[str, str]]) -> Iterator[Answers]:
    methods, record = dict.fromkeys(row["method"] for row in table), ViewRecord.read(folder)
    for method in methods:
        rows = {cells["id"]: mask_row(cells) for cells in table if cells["method"] == method}
        answers = Answers(method, folder, "masks", record, rows, folder / REVIEW)
        if len(methods) > 1:
            own = folder / METHOD_REVIEWS / f"{quote(method, safe=' ')}.csv"
            answers = replace(answers, review=own, joint_review=folder / REVIEW)
        yield answers


def _compared_methods(folder: Path) -> list[str]:
    if not (folder / "metrics.json").is_file():
        return []
    return list(read_metrics(folder).get("differences", ()))


def _predictions(folder: Path, table: Sequence[Mapping[str, str]]) -> Answers:
    record, key = _record(folder), next(iter(table[0]))
    if key not in ("slide_id", "case_id", *_IMAGE_KEYS):
        raise ZooError(f"{folder / 'predictions.csv'} starts with the unknown column '{key}'.")
    flagged = None if record.unfamiliar is None else set(record.unfamiliar)
    positive = record.positive or _positive(folder, table)
    quality = {cells.pop("slide_id", ""): cells for cells in stored_rows(folder / QUALITY)}
    rows: dict[str, Row] = {}
    for cells in table:
        unfamiliar = None if flagged is None else cells[key] in flagged
        # A patient's answer stands beside each of their slides.
        for name in record.bags.get(cells[key], [cells[key]]):
            rows.setdefault(
                name, answer_row(name, {**cells, **quality.get(name, {})}, unfamiliar, positive)
            )
    kind: Kind = "images" if key in _IMAGE_KEYS else "slides"
    if is_segmenter_folder(folder):
        record = with_photographs(record, {cells[key]: cells.get("file", "") for cells in table})
    return Answers(record.title, folder, kind, record, rows, folder / REVIEW)


def _positive(folder: Path, table: Sequence[Mapping[str, str]]) -> str:
    """The class of the `threshold`, if the folder's metrics or its answers tell."""
    if "threshold" not in table[0]:
        return ""
    with suppress(ZooError):
        if (folder / "metrics.json").is_file() and (stated := read_metrics(folder).get("positive")):
            return str(stated)
    possible = possible_positives(table)
    return possible[0] if len(possible) == 1 else ""


def _record(folder: Path) -> ViewRecord:
    record = ViewRecord.read(folder)
    return record if record.title else record.model_copy(update=view_of_folder_without_one(folder))
