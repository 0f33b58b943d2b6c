"""A row of a results table, as the list of the cohort shows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from zoo.core.tables.cells import as_number
from zoo.core.tables.findings import SEPARATOR, findings_cell, without_contradiction

_MASK_FIGURES = ("dice", "cldice", "foreground_share")
# These columns may hold a number, but no figure.
_NAMES = ("id", "method", "image", "case_id", "model", "model_fingerprint", "input_fingerprint")
_SURVIVAL = ("risk", "time", "event")
_FAULTS = ("blurred_share", "marked_share")  # of quality.csv
_PRESENCE = {True: "present", False: "absent", None: ""}


@dataclass(frozen=True)
class Output:
    """What a model gave for one class or finding.

    Attributes:
        name: The class or finding.
        value: Its probability or, from a model that is not calibrated, its score.
        is_probability: Which of those it is.
        threshold: The value from which a finding, or the positive class, is predicted.
        is_answer: Whether it is part of the answer. None if that was not decided.
        is_present: Whether the case is known to have the finding.
    """

    name: str
    value: float
    is_probability: bool
    threshold: float | None = None
    is_answer: bool | None = None
    is_present: bool | None = None

    @property
    def is_right(self) -> bool | None:
        if self.is_answer is None or self.is_present is None:
            return None
        return self.is_answer == self.is_present

    @property
    def margin(self) -> float | None:
        return None if self.threshold is None else abs(self.value - self.threshold)


@dataclass(frozen=True)
class Row:
    """One case. What the table does not say is None or empty.

    Attributes:
        classes: The outputs of a model that chooses one class.
        findings: Those of a model that judges each finding on its own.
        figures: The numbers that the list shows for this kind of answer, by column.
    """

    id: str
    label: str = ""
    answer: str = ""
    unfamiliar: bool | None = None
    right: bool | None = None
    cells: Mapping[str, str] = field(default_factory=dict)
    classes: Sequence[Output] = ()
    findings: Sequence[Output] = ()
    figures: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def is_answered(self) -> bool:
        return self.cells.get("status", "done") == "done"

    def listed(self, finding: str = "") -> dict[str, Any]:
        """The cells of its line in the list. With a `finding`, they are about that alone."""
        # For survival, the time and the event stand in place of the label.
        label = "" if "time" in self.figures else self.label
        cells = {"label": label, "answer": self.answer, "right": self.right, **self.figures}
        if finding:
            cells = {"answer": "" if self.is_answered else self.answer}
            for one in (one for one in self.findings if one.name == finding):
                cells |= {"label": _PRESENCE[one.is_present], "right": one.is_right}
                cells["answer"] = cells["answer"] or _PRESENCE[one.is_answer]
                cells["probability" if one.is_probability else "score"] = one.value
                cells["margin"] = one.margin
        # The column is offered only if some slide has a fault to speak of.
        unusable = sum(_number(self.cells.get(column, "")) or 0 for column in _FAULTS)
        cells["unusable"] = unusable if unusable >= 0.01 else None
        cells |= {"id": self.id, "unfamiliar": self.unfamiliar or None}
        return {column: cell for column, cell in cells.items() if cell not in (None, "")}


def answer_row(
    name: str, cells: Mapping[str, str], unfamiliar: bool | None, positive: str = ""
) -> Row:
    """Make a row from one of predictions.csv.

    `unfamiliar` is for a table that has no such column. `positive` is the class that the
    `threshold` is for.
    """
    unfamiliar = {"true": True, "false": False}.get(cells.get("unfamiliar", "").lower(), unfamiliar)
    row = Row(name, cells.get("label", ""), cells.get("prediction", ""), unfamiliar, cells=cells)
    outputs = _outputs(cells)
    has_findings = any(column.startswith(("prediction_", "label_")) for column in cells)
    if "risk" in cells:
        figures = {column: _number(cells[column]) for column in _SURVIVAL if column in cells}
        row = replace(row, figures=figures)
    elif outputs and (has_findings or "prediction" not in cells):
        row = _with_findings(row, outputs)
    elif outputs:
        row = _with_classes(row, outputs, positive)
    elif "prediction" not in cells:  # a segmenter's answer is its mask
        row = replace(row, answer=_main_figure(cells))
    if row.is_answered:
        return replace(row, answer="no label", right=None) if _is_only_mapped(cells) else row
    if cells["status"] == "unfamiliar":
        return replace(row, answer="withheld", unfamiliar=True, right=None)
    return replace(row, answer=cells["status"], right=None)


def _is_only_mapped(cells: Mapping[str, str]) -> bool:
    """Whether a classifier of tiles measured the slide's classes, and decided nothing."""
    has_areas = any(column.startswith("area_mm2_") for column in cells)
    decisions = (cell for column, cell in cells.items() if column.startswith("prediction"))
    return has_areas and not any(decisions)


def possible_positives(table: Sequence[Mapping[str, str]]) -> list[str]:
    """The classes that are answered in just those rows where they reach the `threshold`."""
    fits: dict[str, bool] = {}
    for cells in table:
        if (threshold := _number(cells.get("threshold", ""))) is None:
            continue
        answer = cells.get("prediction")
        for name, chance in _numbers(cells, "p_").items():
            is_consistent = not answer or (chance >= threshold) == (name == answer)
            fits[name] = fits.get(name, True) and is_consistent
    return [name for name in fits if fits[name]]


def mask_row(cells: Mapping[str, str]) -> Row:
    """Make a row from one of scores.csv. Its answer is its main figure."""
    answer = _main_figure(cells) if cells["prediction"] else "failed"
    return Row(cells["id"], answer=answer, cells=cells)


def _outputs(cells: Mapping[str, str]) -> list[Output]:
    """Each class's or finding's probability or, where it has none, its score."""
    chances = _numbers(cells, "p_")
    values = (_numbers(cells, "score_") or _numbers(cells, "zero_shot_")) | chances
    return [
        Output(name, value, name in chances, _number(cells.get(f"threshold_{name}", "")))
        for name, value in values.items()
    ]


def _with_classes(row: Row, outputs: Sequence[Output], positive: str) -> Row:
    cuts = {positive: _number(row.cells.get("threshold", ""))}
    classes = [
        replace(one, is_answer=one.name == row.answer, threshold=cuts.get(one.name))
        for one in outputs
    ]
    figures: dict[str, float | None] = {
        "confidence" if one.is_probability else "score": one.value
        for one in classes
        if one.is_answer
    }
    margins = [one.margin for one in classes if one.margin is not None]
    if figures and margins:
        figures["margin"] = margins[0]
    right = row.label == row.answer if row.label else None
    return replace(row, classes=classes, figures=figures, right=right)


def _with_findings(row: Row, outputs: Sequence[Output]) -> Row:
    cells = row.cells
    decided = [one.name for one in outputs if cells.get(f"prediction_{one.name}")]
    found = without_contradiction([name for name in decided if _is_so(cells, "prediction", name)])
    findings = [
        replace(
            one,
            is_answer=one.name in found if one.name in decided else None,
            is_present=_is_so(cells, "label", one.name),
        )
        for one in outputs
    ]
    row = replace(row, findings=findings)
    if not row.label and any(one.is_present is not None for one in findings):
        row = replace(row, label=findings_cell([one.name for one in findings if one.is_present]))
    if not row.is_answered:
        return row
    if not decided:
        best = max(findings, key=lambda one: one.value)
        return replace(row, answer=best.name, right=best.is_present, figures={"score": best.value})
    judged = [one.is_right for one in findings if one.is_right is not None]
    margin = min((one.margin for one in findings if one.margin is not None), default=None)
    right = all(judged) if judged else None
    return replace(row, answer=findings_cell(found), right=right, figures={"margin": margin})


def _is_so(cells: Mapping[str, str], column: str, finding: str) -> bool | None:
    """Whether the "label" or the "prediction" has a `finding`. None if it does not say."""
    if not (cell := cells.get(f"{column}_{finding}")):
        return None
    if cells.get(column):  # the finding's own cell may be in the user's words, such as "mutated"
        return finding in cells[column].split(SEPARATOR)
    return {1.0: True, 0.0: False, None: None}.get(_number(cell))


def _main_figure(cells: Mapping[str, str]) -> str:
    figures = {name: _number(cells[name]) for name in cells if name not in _NAMES}
    defined = [name for name in (*_MASK_FIGURES, *figures) if figures.get(name) is not None]
    return f"{defined[0]} {figures[defined[0]]:.3f}" if defined else "failed"


def _numbers(cells: Mapping[str, str], prefix: str) -> dict[str, float]:
    found = {name.removeprefix(prefix): cells[name] for name in cells if name.startswith(prefix)}
    return {name: value for name in found if (value := _number(found[name])) is not None}


def _number(cell: str) -> float | None:
    """A table may have a million numbers, so the slow reader is kept for a spreadsheet's own."""
    try:
        number = float(cell)
    except ValueError:
        return as_number(cell) if cell else None
    return number if math.isfinite(number) else None
