"""One pool for the jobs of all entries. A job joins it when those that it needs have ended."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from zoo.cluster.compute import Compute
from zoo.cluster.work import Backlog
from zoo.core.errors import counted
from zoo.core.progress import log
from zoo.runs.benchmark import trials
from zoo.runs.benchmark.entry import Entry, Outcome
from zoo.runs.benchmark.jobs import (
    EntryWork,
    Failure,
    Job,
    Scoring,
    SeedFold,
    Trained,
    TrialFold,
    scores_file,
)
from zoo.runs.benchmark.scores import SeedScores
from zoo.runs.experiment import Seeds

Finish = Callable[[Entry, Seeds], None]


def run_entries(
    entries: Sequence[Entry], compute: Compute, finish: Finish | None = None
) -> list[Outcome]:
    """Train and test what the `entries` still lack.

    Args:
        entries: Their folders must hold no work of another recipe, code or data.
        compute: Where the jobs run.
        finish: Called with each entry and its trained folds, as soon as it has them all. No stored
            score can then stand in for a seed, though finished checkpoints are only read.
    """
    schedule = _Schedule(entries, finish, compute.uses_ray)
    experiments = {id(entry.experiment): entry.experiment for entry in entries}.values()
    ended = compute.work_off(
        EntryWork(entries, stores_scores=finish is None),
        schedule,
        files=dict.fromkeys(chain.from_iterable(one.files() for one in experiments)),
        plugins=(plugin for entry in entries for one in entry.recipes for plugin in one.plugins()),
    )
    for job, result in ended:
        schedule.follow(job, result)
    return schedule.outcomes


class _Schedule(Backlog[Job]):
    """The jobs that can start. If they `run_side_by_side`, the shortest are kept for the end."""

    def __init__(
        self, entries: Sequence[Entry], finish: Finish | None, run_side_by_side: bool
    ) -> None:
        super().__init__()
        self.entries, self.finish, self.run_side_by_side = entries, finish, run_side_by_side
        self.outcomes = list(map(Outcome, entries))
        self._seconds: dict[int, float] = {}  # of each entry's latest training
        self._folds = defaultdict[tuple[type, int, int, int], dict[int, Any]](dict)
        self._open_trials: dict[int, set[int]] = {}
        self._trained = defaultdict[int, dict[int, list[Any]]](dict)  # by entry and seed
        for number, entry in enumerate(entries):
            numbers = range(len(entry.trials))
            self._open_trials[number] = {at for at in numbers if not trials.has_ended(entry, at)}
            for trial in sorted(self._open_trials[number]):
                for fold in range(entry.experiment.folds):
                    name = f"{entry.name}, trial {trial}, fold {fold}"
                    self.add(TrialFold(number, trial, 0, fold), name)
            if not self._open_trials[number]:
                self._add_seeds(number)

    def take(self) -> int:
        self.waiting.remove(number := min(self.waiting, key=self._turn))
        if not isinstance(self.items[number], Scoring):
            left = counted(self._trainings_left(), "training")
            log.info("Starting %s, with %s still to start.", self.names[number], left)
        return number

    def _turn(self, number: int) -> tuple[bool, bool, bool, float]:
        """What a job waits by. Of equal ones, that which came first starts first."""
        job = self.items[number]
        # A seed that has begun is finished first, so that few trained networks are held at a time.
        is_training, is_new = not isinstance(job, Scoring), _group(job) not in self._folds
        if not self.run_side_by_side:
            return is_training, False, False, 0
        # Seeds wait for trials, and an entry that has not been timed yet may be the longest.
        seconds = self._seconds.get(job.entry, math.inf)
        return is_training, is_new, not isinstance(job, TrialFold), -seconds

    def _trainings_left(self) -> int:
        waiting = sum(not isinstance(self.items[number], Scoring) for number in self.waiting)
        tuned = (self.entries[number] for number, left in self._open_trials.items() if left)
        return waiting + sum(entry.recipes[0].seeds * entry.experiment.folds for entry in tuned)

    def follow(self, job: Job, result: Any) -> None:
        """Take in the `result` of a `job`, and add the jobs that waited for it."""
        if isinstance(job, Scoring):
            self._scored(job, result)
            return
        assert isinstance(job, TrialFold | SeedFold)
        key = _group(job)
        self._seconds[job.entry] = (result.cost.seconds or 0) if isinstance(result, Trained) else 0
        self._folds[key][job.fold] = result
        if len(self._folds[key]) < self.entries[job.entry].experiment.folds:
            return
        folds = [fold for _, fold in sorted(self._folds.pop(key).items())]
        failure = next((fold for fold in folds if isinstance(fold, Failure)), None)
        if isinstance(job, TrialFold):
            self._tried(job, folds, failure)
        elif failure:
            self._fail(job.entry, failure.message)
        else:
            name = f"{self.entries[job.entry].name}, test"
            self.add(Scoring(job.entry, job.trial, job.seed, folds), name)

    def _add_seeds(self, number: int) -> None:
        entry = self.entries[number]
        trial, fault = trials.choose_trial(entry) if entry.trials else (0, "")
        if trial is None:
            self._fail(number, fault)
            return
        for seed, recipe in enumerate(entry.recipes[trial].by_seed()):
            if not self.finish and (file := scores_file(entry, trial, recipe)).is_file():
                self.outcomes[number].seeds[seed] = SeedScores.read(file)
                continue
            for fold in range(entry.experiment.folds):
                name = f"{entry.name}, seed {recipe.seed}, fold {fold}"
                self.add(SeedFold(number, trial, seed, fold), name)

    def _tried(self, job: Job, folds: Sequence[Trained], failure: Failure | None) -> None:
        entry = self.entries[job.entry]
        if failure:
            log.warning("%s: trial %d failed. %s", entry.name, job.trial, failure.message)
            trials.record_failure(entry, job.trial, failure.message)
        else:
            trials.record_trial(entry, job.trial, folds)
        self._open_trials[job.entry].remove(job.trial)
        if not self._open_trials[job.entry]:
            self._add_seeds(job.entry)

    def _scored(self, job: Scoring, scores: SeedScores | Failure) -> None:
        entry, outcome = self.entries[job.entry], self.outcomes[job.entry]
        if isinstance(scores, Failure):
            self._fail(job.entry, scores.message)
            return
        outcome.seeds[job.seed], count = scores, entry.recipes[0].seeds
        log.info("%s: %d of %d seeds are tested.", entry.name, len(outcome.seeds), count)
        if self.finish:
            self._trained[job.entry][job.seed] = [one.fold for one in job.folds]
            if len(outcome.seeds) == count:
                by_seed = self._trained.pop(job.entry)
                self.finish(entry, [by_seed[seed] for seed in range(count)])

    def _fail(self, number: int, message: str) -> None:
        log.warning("%s failed. %s", self.entries[number].name, message)
        self.outcomes[number].failure = self.outcomes[number].failure or message


def _group(job: Job) -> tuple[type, int, int, int]:
    """What the folds of one trial, or of one seed, have in common."""
    return type(job), job.entry, job.trial, job.seed
