"""Noticing that a slide or image was overwritten after it was answered."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.files import read_json
from zoo.core.folders.fingerprints import file_fingerprint, strict_stamp
from zoo.core.folders.view_record import PROVENANCE
from zoo.viewer.answers import Answers

_HASHED_TOO = {"annotations", "region"}  # these options' files go into a row's fingerprint
_WITNESSES = 5  # rows


def is_overwritten(answers: Answers, name: str, shown: Path | None) -> bool:
    """Whether the file `shown` for the case `name` was answered, and is now another.

    A fingerprint that covers more than this one file cannot tell, so the answer is then no.
    """
    cells = answers.rows[name].cells
    if not (shown and cells.get("file")) or shown.resolve() != Path(cells["file"]).resolve():
        return False
    return _matches(cells) is False and _covers_only_files(answers)


def _covers_only_files(answers: Answers) -> bool:
    try:
        last = read_json(answers.folder / PROVENANCE, "Delete it.")
    except ZooError:
        return False
    calls = [last, *last.get("earlier_calls", [])]
    options = {option for call in calls for option in call.get("options", {})}
    if options & _HASHED_TOO:
        return False
    is_evaluated = any(call.get("command") == "evaluate" for call in calls)
    if is_evaluated or (answers.kind == "slides" and "labels" in options):
        # A cohort may have covariates or regions. If so, no row has its own file's fingerprint.
        return any(_matches(row.cells) for row in islice(answers.rows.values(), _WITNESSES))
    return True


def _matches(cells: Mapping[str, str]) -> bool | None:
    """Whether a row's file has the row's fingerprint. None if either is missing."""
    if not (cells.get("file") and (stored := cells.get("input_fingerprint"))):
        return None
    file = Path(cells["file"])
    try:
        return stored == _fingerprint(file, strict_stamp(file))
    except ZooError:
        return None


@lru_cache(maxsize=256)
def _fingerprint(file: Path, stamp: str) -> str:
    """The `stamp` changes with the file, which is then read again."""
    return file_fingerprint(file)
