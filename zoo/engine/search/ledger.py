"""The trials so far. It is written as each one starts and ends, so a killed search loses none."""

import json
import shutil
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from zoo.core.errors import ZooError
from zoo.core.files import read_text, write_json
from zoo.core.schema import check_format_version
from zoo.core.tables import write_table
from zoo.engine.search.space import value_text

FORMAT_VERSION = 1


@dataclass
class Trial:
    number: int
    method: str
    values: dict[str, Any]  # by dotted key
    # "stopped" is by the scheduler, for lagging. An unfinished trial resumes.
    status: Literal["unfinished", "done", "stopped", "failed"] = "unfinished"
    scores: list[tuple[int, float]] = field(default_factory=list)  # (epoch, validation score)
    loss: float | None = None  # on validation, which parts equal scores
    seconds: float = 0.0
    message: str = ""

    @property
    def score(self) -> float | None:
        return self.scores[-1][1] if self.scores and self.status != "failed" else None

    @property
    def epochs(self) -> int:
        return self.scores[-1][0] if self.scores else 0

    @property
    def settings(self) -> str:
        values = (f"{key}={value_text(value)}" for key, value in self.values.items())
        return ", ".join([self.method, *values])


def trial_folder(out: Path, number: int) -> Path:
    return out / "trials" / f"{number:03d}"


class Ledger:
    """`method` and `score` are what the family calls them, as columns of trials.csv."""

    def __init__(self, out: Path, method: str, score: str) -> None:
        self.out, self.method, self.score = out, method, score
        self._file = out / "trials" / "state.json"
        stored = self._read() if self._file.exists() else {}
        self.trials = [Trial(**each) for each in stored.get("trials", [])]
        self.tested: list[int] = stored.get("tested", [])  # the trials scored on the test
        self._seconds: float = stored.get("seconds", 0.0)
        self._since: float | None = None

    @property
    def seconds(self) -> float:
        """Spent on trials, over all sittings."""
        return self._seconds + (time.monotonic() - self._since if self._since else 0)

    def run_clock(self, running: bool) -> None:
        self._seconds, self._since = self.seconds, time.monotonic() if running else None

    def ranked(self) -> list[Trial]:
        """The best first. One that ran to its end beats one that did not."""
        scored = [each for each in self.trials if each.score is not None]
        return sorted(scored, key=lambda x: (x.status != "done", -(x.score or 0), x.loss))

    def save(self) -> None:
        state = {"format_version": FORMAT_VERSION, "seconds": self.seconds, "tested": self.tested}
        write_json(self._file, state | {"trials": [asdict(each) for each in self.trials]})
        keys = list(dict.fromkeys(key for each in self.trials for key in each.values))
        figures = ["status", self.score, "validation_loss", "epochs", "seconds"]
        rows = (
            {"trial": x.number, self.method: x.method, "message": x.message}
            | dict(zip(figures, (x.status, x.score, x.loss, x.epochs, x.seconds), strict=True))
            | {k: v if isinstance(v, float) else value_text(v) for k, v in x.values.items()}
            for x in self.trials
        )
        write_table(
            self.out / "trials.csv", ["trial", *figures, self.method, *keys, "message"], rows
        )

    def drop_checkpoints(self) -> None:
        """Of the trials that can no longer win or resume."""
        best = self.ranked()[:1]
        for each in self.trials:
            if each.status != "unfinished" and each not in best:
                shutil.rmtree(trial_folder(self.out, each.number) / "checkpoints", True)

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads(read_text(self._file))
        except json.JSONDecodeError as error:
            raise ZooError(f"{self._file} is damaged. Use another --out.") from error
        check_format_version(stored, FORMAT_VERSION, self._file)
        return stored
