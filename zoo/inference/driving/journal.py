"""The outcomes that a results folder has, each with what decided it, so that none is made twice.

Each call adds a line to a file of its own as each case ends. So a call that is killed loses no
answer, and shards need no lock. The tables cannot serve, since users edit them.
"""

import base64
import json
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.files import make_folder
from zoo.core.folders.claims import digest
from zoo.images.reading import in_threads
from zoo.inference.answers_table import file_cell
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.inference.driving.inquiry import Inquiry, identify, input_fingerprint, picture_ids
from zoo.inference.members import Members

JOURNAL = ".zoo-answers"
_ARRAY = "numpy array"
_PLAIN_FIELDS = ("status", "message", "fingerprint", "basis", "kept")  # of an outcome

Entry = dict[str, Any]


class Journal:
    """One model's outcomes in `out`.

    Args:
        out: The results folder, which the caller holds.
        inquiry: What the model is asked.
        purpose: What must be equal for two calls to share the folder. Others' lines are dropped.
        conditions: All else of the call that an outcome depends on.
    """

    def __init__(self, out: Path, inquiry: Inquiry, purpose: str, conditions: str) -> None:
        self._out, self._inquiry, self._conditions = out, inquiry, digest(conditions)
        self._prefix = digest(purpose)
        self._file = out / JOURNAL / f"{self._prefix}-{uuid.uuid4().hex}.jsonl"

    def add(self, outcome: CaseOutcome) -> None:
        """Record an outcome, whose pictures are already saved."""
        answer, case = outcome.answer, outcome.case
        entry = {
            "case": _place(case),
            "time": time.time(),
            "conditions": self._conditions,
            "files": self._sizes_of_pictures(case),
            "members": asdict(outcome.members),
            "answer": answer and {one.name: getattr(answer, one.name) for one in fields(answer)},
            "path": outcome.path and os.path.relpath(outcome.path, self._out),
        }
        entry |= {name: getattr(outcome, name) for name in _PLAIN_FIELDS}
        try:
            if not self._file.exists():
                self._open()
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry, default=_as_json) + "\n")
        except OSError as error:
            raise ZooError(f"{self._file} cannot be written: {error.strerror}.") from error

    def unattempted(self, cases: Sequence[InputCase]) -> int:
        """How many of `cases` no call has finished with. None of their files is read."""
        return len(cases) - len(self._entries(cases))

    def recall(self, cases: Sequence[InputCase]) -> dict[InputCase, CaseOutcome]:
        """The outcomes that still hold for any of `cases`, and the failures."""
        entries = self._entries(cases)
        holding = in_threads(lambda case: self._holds(case, entries[case]), list(entries))
        return {
            case: self._outcome(case, entries[case])
            for case, holds in zip(entries, holding, strict=True)
            if holds
        }

    def _open(self) -> None:
        make_folder(self._file.parent)
        for file in self._file.parent.glob("*.jsonl"):
            if not file.name.startswith(self._prefix):
                file.unlink(missing_ok=True)

    def _entries(self, cases: Sequence[InputCase]) -> dict[InputCase, Entry]:
        """The last entry of each case, if it is of these conditions: the pictures are its own."""
        if not (files := sorted(self._file.parent.glob(f"{self._prefix}-*.jsonl"))):
            return {}
        wanted, last = {_place(case): case for case in cases}, dict[InputCase, Entry]()
        for path in files:
            with suppress(OSError), path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, KeyError, TypeError):  # a line that was cut short
                        entry = json.loads(line, object_hook=_from_json)
                        case = wanted[entry["case"]]
                        if case not in last or entry["time"] >= last[case]["time"]:
                            last[case] = entry
        return {case: one for case, one in last.items() if one["conditions"] == self._conditions}

    def _holds(self, case: InputCase, entry: Entry) -> bool:
        if entry["status"] == "failed":
            return True
        inquiry = self._inquiry
        try:
            identity = identify(inquiry.answerer, case)
            fingerprint = input_fingerprint(inquiry.answerer, case, identity)
            basis = inquiry.basis(case, fingerprint, inquiry.choose(case, identity))
        except Exception:  # it is answered again, and its row then has the cause
            return False
        has_pictures = entry["files"].items() <= self._sizes_of_pictures(case).items()
        return entry["basis"] == basis and has_pictures

    def _sizes_of_pictures(self, case: InputCase) -> dict[str, int]:
        answerer, out = self._inquiry.answerer, self._out
        names = picture_ids(answerer, case)
        files = (file for name in names for file in answerer.saved_files(name, out))
        return {os.path.relpath(file, out): file.stat().st_size for file in files if file.is_file()}

    def _outcome(self, case: InputCase, entry: Entry) -> CaseOutcome:
        return CaseOutcome(
            case,
            answer=CaseAnswer(**entry["answer"]) if entry["answer"] else None,
            members=Members(**entry["members"] | {"folds": tuple(entry["members"]["folds"])}),
            path=self._out / entry["path"] if entry["path"] else None,
            is_reused=True,
            **{name: entry[name] for name in _PLAIN_FIELDS},
        )


def _place(case: InputCase) -> str:
    """Two sources of a cohort may use one id."""
    return f"{case.id} {file_cell(case)}"


def _as_json(value: object) -> object:
    """NumPy's values keep their type, on which the digits in a table depend."""
    if isinstance(value, np.ndarray | np.generic):
        content = base64.b64encode(value.tobytes()).decode()
        return {_ARRAY: [value.dtype.str, value.shape, content]}
    return dict(value) if isinstance(value, Mapping) else str(value)


def _from_json(values: dict[str, Any]) -> Any:
    if values.keys() != {_ARRAY}:
        return values
    dtype, shape, content = values[_ARRAY]
    return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()[()]
