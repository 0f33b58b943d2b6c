"""One method on one task, with one share of the training patients, and what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.engine.search.ledger import trial_folder
from zoo.runs.benchmark.scores import SeedScores
from zoo.runs.experiment import Experiment
from zoo.runs.recipe import Recipe


@dataclass(frozen=True)
class Entry:
    """What is trained for one row of a task's table. It is sent to the workers.

    Attributes:
        task: The task's name. It is empty in a comparison, which has only one.
        method: The method's label.
        fraction: The share of the training patients.
        experiment: The task's data, with that share.
        recipes: The method's recipe or, if it is tuned, that of each trial.
        folder: Where its checkpoints and scores are kept.
        trials: If it is tuned, the searched values of each trial.
    """

    task: str
    method: str
    fraction: float
    experiment: Experiment
    recipes: Sequence[Recipe]
    folder: Path
    trials: Sequence[Mapping[str, Any]] = ()

    @property
    def name(self) -> str:
        share = f"{self.fraction * 100:g}% of the patients" if self.fraction < 1 else ""
        return ", ".join(filter(None, [self.task, self.method, share]))

    def folder_of(self, trial: int) -> Path:
        return trial_folder(self.folder, trial) if self.trials else self.folder


@dataclass
class Outcome:
    """The scores of an `entry`'s seeds, or why it has none.

    If one seed fails, the whole entry does, since a mean of the lucky seeds would flatter it.
    """

    entry: Entry
    seeds: dict[int, SeedScores] = field(default_factory=dict)  # by position among the seeds
    failure: str = ""

    @property
    def scores(self) -> list[SeedScores]:
        return [] if self.failure else [self.seeds[at] for at in sorted(self.seeds)]


def named_splits(experiment: Experiment) -> set[tuple[str, ...]]:
    """The name, patient, fold and role of each example. Reports without an image are left out."""
    rows = {
        (
            str(row.get("slide_id") or row.get("image") or ""),
            *(str(row.get(column)) for column in ("case_id", "fold", "role")),
        )
        for row in experiment.splits.rows
    }
    return {row for row in rows if row[0]} or rows


def count_test_patients(experiment: Experiment) -> int:
    return len({patient for _, patient, _, role in named_splits(experiment) if role == "test"})
