"""Bringing back the reviews of answers that were set aside, and have now been given again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.folders.output import stored_rows
from zoo.core.folders.review_file import ReviewRows, has_opinion, read_review, write_review
from zoo.core.folders.view_record import REVIEW
from zoo.core.progress import log
from zoo.inference.answers_table import ANSWERS

_FINGERPRINTS = ("model_fingerprint", "input_fingerprint")
_DECISIONS = ("status", "prediction", "foreground_share")


def restore_reviews(out: Path, key: str, added: Mapping[str, Sequence[str]]) -> None:
    """Copy to the review in `out` what a reader said of these very answers in an `earlier-N`.

    Args:
        out: The results folder.
        key: The column of ids in its table.
        added: The cases that are new to that table, each with the ids that a review has for it.
    """
    files = [file for file in out.glob(f"earlier-*/{REVIEW}") if _age(file).isdecimal()]
    if not (files and added):
        return
    reviewed_by = "slide_id" if key == "case_id" else key
    answers = {row[key]: row for row in stored_rows(out / ANSWERS) if row[key] in added}
    try:
        current, earlier = read_review(out / REVIEW, reviewed_by), ReviewRows()
        for file in sorted(files, key=lambda file: int(_age(file))):  # so that the latest counts
            same = [
                name
                for row in stored_rows(file.with_name(ANSWERS))
                if row.get(key) in answers and _is_same_answer(row, answers[row[key]])
                for name in added[row[key]]
            ]
            review = read_review(file, reviewed_by, set(same)) if same else {}
            earlier |= {name: review[name] for name in same if name in review}
    except ZooError as error:
        log.warning("The earlier reviews are not brought back to %s. %s", out, error)
        return
    restored = {name: row for name, row in earlier.items() if name not in current}
    if count := sum(map(has_opinion, restored.values())):
        log.info("The reviews of unchanged answers stay in %s (%d).", out / REVIEW, count)
    if restored:
        write_review(out / REVIEW, current | restored)


def _age(review: Path) -> str:
    return review.parent.name.removeprefix("earlier-")


def _is_same_answer(before: Mapping[str, str], now: Mapping[str, str]) -> bool:
    """Whether one model said the same of the same input."""
    if not all(before.get(column) for column in _FINGERPRINTS):
        return False
    if any(before.get(name, "") != now.get(name, "") for name in (*_FINGERPRINTS, *_DECISIONS)):
        return False
    return bool(now.get("prediction")) or _best_finding(before) == _best_finding(now)


def _best_finding(row: Mapping[str, str]) -> str | None:
    """What stands for the answer of a model that is not calibrated."""
    scores = {name: float(row[name]) for name in row if name.startswith("score_") and row[name]}
    return max(scores, key=scores.__getitem__, default=None)
