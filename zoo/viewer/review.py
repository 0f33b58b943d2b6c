"""A reader's verdicts, notes and corrected labels for one model's answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from zoo.core.errors import ZooError
from zoo.core.folders.output import merging
from zoo.core.folders.review_file import (
    DEFAULT_LABEL,
    ReviewRows,
    has_opinion,
    is_edited,
    read_review,
    write_review,
)
from zoo.core.settings.schema import Schema
from zoo.core.tables.cells import as_number, meaning
from zoo.migrations.reviews import share_of_joint_review, with_default_label
from zoo.viewer.answers import Answers
from zoo.viewer.rows import Row

_KEYS = {"slides": "slide_id", "images": "image", "masks": "id"}


class RefusedChangeError(ZooError):
    """A change that would be refused however often it were sent."""


class Change(Schema):
    """What a reader changed for one case. A field that is None stays as it is in the file.

    Attributes:
        verdict: The verdict, or "" to take it back.
        answer: The answer that the reader saw when giving it.
        note: The note.
        note_before: The text that the reader began from.
        label: The right label, or "" to take a correction back.
    """

    verdict: Literal["", "agree", "disagree", "exclude"] | None = None
    answer: str | None = None
    note: str | None = None
    note_before: str | None = None
    label: str | None = None


class Review:
    """The file is the only copy, so what another tab or a spreadsheet wrote there is kept.

    Args:
        answers: What is reviewed.
        models: All the answers that are shown, some of which may lie in the same folder.
    """

    def __init__(self, answers: Answers, models: Sequence[Answers]) -> None:
        self.path, self._answers, self._key = answers.review, answers, _KEYS[answers.kind]
        self._fellows = [one for one in models if one.joint_review == answers.joint_review]
        self._last_read: tuple[bytes, ReviewRows] | None = None

    def opinions(self) -> dict[str, dict[str, str]]:
        """The verdict and note of each case for which anything was entered.

        It also has a `label` if that was corrected, and the answer that was `judged` if that is
        not today's. A label that the model cannot have is an `unknown_label` instead.
        """
        opinions = {}
        for name, cells in self._stored().items():
            if has_opinion(cells):
                opinion = {"verdict": cells["verdict"], "note": cells.get("note", "")}
                if _is_corrected(cells):
                    label = self._answers.understood_label(cells["label"])
                    opinion["unknown_label" if label is None else "label"] = label or cells["label"]
                judged, row = cells.get("answer"), self._answers.rows.get(name)
                is_about_answer = cells["verdict"] in ("agree", "disagree")
                if is_about_answer and judged and row and not _is_same(judged, row.answer):
                    opinion["judged"] = judged
                opinions[name] = opinion
        return opinions

    def save(self, name: str, change: Change) -> None:
        """Make the `change` in the row of the case `name`. Every other case gets a row too."""
        row = self._answers.rows[name]
        self._check(row, change)
        with merging(self._answers.folder):
            rows = dict(self._stored())
            for one in self._answers.rows.values():
                stored = rows.get(one.id, {})
                rows[one.id] = self._untouched(one, stored.get("verdict", "")) | stored
            rows[name] = _changed(rows[name], row, change)
            write_review(self.path, rows)

    def _check(self, row: Row, change: Change) -> None:
        if change.verdict and change.answer not in (None, row.answer):
            raise RefusedChangeError(
                f"The answer for {row.id} has changed to '{row.answer}'. Give your verdict again."
            )
        if change.label and not self._answers.can_be_label(change.label):
            raise RefusedChangeError(f"'{change.label}' cannot be the label of {row.id}.")

    def _stored(self) -> ReviewRows:
        """The page asks every few seconds, so the file is parsed only when its bytes are new."""
        joint = self._answers.joint_review
        source = joint if joint and not self.path.exists() else self.path
        try:
            content = source.read_bytes()
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise ZooError(f"{source} cannot be read: {error.strerror}.") from error
        if self._last_read and self._last_read[0] == content:
            return self._last_read[1]
        rows = read_review(source, self._key, self._answers.rows)
        for name, cells in rows.items():
            if "label" in cells:
                rows[name] = with_default_label(cells, self._default_of(name, cells))
        if source != self.path:
            given = [{name: row.answer for name, row in one.rows.items()} for one in self._fellows]
            rows = share_of_joint_review(rows, given, self._fellows.index(self._answers))
        self._last_read = content, rows
        return rows

    def _default_of(self, name: str, cells: dict[str, str]) -> str:
        """The label that a stored row would have, if no reader had corrected it."""
        if (row := self._answers.rows.get(name)) is None:
            return cells["label"]
        return _label_after(replace(row, answer=cells.get("answer", "")), cells["verdict"])

    def _untouched(self, row: Row, verdict: str) -> dict[str, str]:
        cells = {self._key: row.id}
        if "case_id" in row.cells:
            cells["case_id"] = row.cells["case_id"]
        entries = {"answer": row.answer, "verdict": "", "note": ""}
        if self._answers.kind == "masks":  # a mask has no label
            return cells | entries
        label = _label_after(row, verdict)
        return cells | {"label": label} | entries | {DEFAULT_LABEL: label}


def _changed(stored: dict[str, str], row: Row, change: Change) -> dict[str, str]:
    cells = dict(stored)
    if change.note is not None:
        cells["note"] = _merged_note(stored["note"], change.note_before, change.note)
    if change.verdict is not None:
        cells |= {"verdict": change.verdict, "answer": row.answer}
    follows_verdict = change.verdict is not None and not _is_corrected(stored)
    if change.label:
        cells |= {"label": change.label, DEFAULT_LABEL: row.label}
    elif "label" in cells and (follows_verdict or change.label == ""):
        cells["label"] = cells[DEFAULT_LABEL] = _label_after(row, cells["verdict"])
    return cells


def _merged_note(stored: str, before: str | None, note: str) -> str:
    """The new `note`, below any text that was `stored` from elsewhere while it was written."""
    if before is None or stored in note:
        return note
    theirs = stored.removesuffix(before.strip()).strip()
    return "\n".join(filter(None, [theirs, note]))


def _label_after(row: Row, verdict: str) -> str:
    """The known label or, if there is none, the prediction that the reader agreed with."""
    if verdict == "exclude":
        return ""
    is_agreed = verdict == "agree" and row.cells.get("prediction")
    return row.label or (row.answer if is_agreed else "")


def _is_corrected(cells: dict[str, str]) -> bool:
    return DEFAULT_LABEL in cells and is_edited(cells.get("label", ""), cells[DEFAULT_LABEL])


def _is_same(stored: str, answer: str) -> bool:
    """A spreadsheet rounds a long number, and writes True as TRUE."""
    first, second = as_number(stored), as_number(answer)
    if first is None or second is None:
        return meaning(stored) == meaning(answer)
    return math.isclose(first, second, rel_tol=1e-6)
