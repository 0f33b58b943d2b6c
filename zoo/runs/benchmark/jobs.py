"""The three jobs that a worker does: a trial's fold, a seed's fold, and a seed's test."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from zoo.cluster.work import Work
from zoo.core.device import claim_device
from zoo.core.errors import ZooError
from zoo.core.failures import describe_failure
from zoo.core.files import make_folder
from zoo.core.progress import log
from zoo.engine.checkpoint import checkpoint_file
from zoo.engine.workers import Workers
from zoo.runs.benchmark.costs import Cost, measured
from zoo.runs.benchmark.entry import Entry
from zoo.runs.benchmark.scores import SeedScores, figures_of, validation_curve
from zoo.runs.recipe import Recipe


class Trained(NamedTuple):
    fold: Any  # as `Experiment.train_fold` gives it; of a trial, only its best epoch's figures
    cost: Cost


class Failure(NamedTuple):
    message: str


@dataclass(frozen=True)
class Job:
    """Work for one seed of an entry. All three numbers are positions, counted from 0."""

    entry: int
    trial: int
    seed: int


@dataclass(frozen=True)
class TrialFold(Job):
    fold: int


@dataclass(frozen=True)
class SeedFold(Job):
    fold: int


@dataclass(frozen=True)
class Scoring(Job):
    folds: Sequence[Trained] = field(repr=False)


def scores_file(entry: Entry, trial: int, recipe: Recipe) -> Path:
    """Where the scores of the seed with this `recipe` are kept."""
    return entry.folder_of(trial) / "seeds" / str(recipe.seed) / "scores.json"


class EntryWork(Work[Job, Any]):
    """Does any job of the `entries`. Whatever goes wrong gives a `Failure`, and stops no other.

    Args:
        entries: All that a job may name.
        stores_scores: Whether each seed's scores and predictions are written.
    """

    def __init__(self, entries: Sequence[Entry], stores_scores: bool) -> None:
        self.entries, self.stores_scores = entries, stores_scores

    def start(self, device: str | None, threads: int | None) -> None:
        self.device = claim_device(device, threads)
        self._without_test = cache(lambda experiment: experiment.without_test())

    def run(self, item: Job) -> Any:
        entry = self.entries[item.entry]
        recipe = entry.recipes[item.trial].by_seed()[item.seed]
        try:
            if isinstance(item, Scoring):
                return self._score(entry, recipe, item)
            assert isinstance(item, TrialFold | SeedFold)
            return self._train(entry, recipe, item)
        except Exception as error:  # a plugin's code may raise anything
            if not isinstance(error, ZooError):  # its author needs to see where
                log.warning("%s", traceback.format_exc().rstrip())
            return Failure(describe_failure(error, recipe.method_name)[1])

    def lost(self, item: Job, error: ZooError) -> Failure:
        return Failure(str(error))

    def _train(self, entry: Entry, recipe: Recipe, job: TrialFold | SeedFold) -> Trained:
        folder = entry.folder_of(job.trial)
        arguments = recipe, job.fold, folder, self.device, Workers()
        train: Callable[[], Any] = partial(entry.experiment.train_fold, *arguments)
        if isinstance(job, TrialFold):
            train = self._without_test(entry.experiment).trainer(*arguments).fit
        last = checkpoint_file(folder, entry.experiment.checkpoint_part(recipe, job.fold))
        fold, cost = measured(train, last.with_name("cost.json"), self.device, last.exists())
        return Trained(fold.best if isinstance(job, TrialFold) else fold, cost)

    def _score(self, entry: Entry, recipe: Recipe, job: Scoring) -> SeedScores:
        file, experiment = scores_file(entry, job.trial, recipe), entry.experiment
        # A run that is finished afterwards finds there any work that its test needs.
        make_folder(out := file.parent if self.stores_scores or job.seed else entry.folder)
        folds, costs = [one.fold for one in job.folds], [one.cost for one in job.folds]
        findings = experiment.score(recipe, folds, out, str(self.device))
        weights = experiment.task(recipe, 0, Workers()).module.parameters()
        parameters = sum(weight.numel() for weight in weights if weight.requires_grad)
        curves = list(map(validation_curve, folds))
        unit = findings.held_out.unit if findings.held_out else ""
        scores = SeedScores(
            recipe.seed, figures_of(findings), parameters, costs, curves, unit, findings.cautions
        )
        if self.stores_scores:
            findings.write_predictions(out)
            scores.write(file)  # last, since it marks the seed as done
        return scores
