"""The trials from which a search's model is made, and the choice among them on validation."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.device import pick_device
from zoo.core.progress import log
from zoo.engine.search.ledger import Ledger, Trial, trial_folder
from zoo.engine.workers import Workers
from zoo.runs.experiment import Experiment
from zoo.runs.results import Findings
from zoo.runs.search_plan import SearchPlan
from zoo.runs.training import measure, train_folds


class Finalists:
    """Reads the models of the trials whose checkpoints the `ledger` kept, each of them once."""

    def __init__(
        self, experiment: Experiment, plan: SearchPlan, ledger: Ledger, compute: Compute
    ) -> None:
        self.experiment, self.plan, self.ledger, self.compute = experiment, plan, ledger, compute
        self._trained: dict[int, Sequence[Any]] = {}

    def recipe(self, trial: Trial) -> Any:
        return self.plan.recipe(trial.method, trial.values)

    def choose(self) -> tuple[list[Trial], Sequence[Any]]:
        """The trials that make the model, the best first, and its folds.

        The best trial's score is partly luck, so it is averaged with as many of the next best as
        leave the validation figure no worse. A model has one encoder, so they must share its data.
        """
        best, *others = self.ledger.finalists()
        members = [best, *(trial for trial in others if self._data(trial) == self._data(best))]
        while len(members) > 1:
            trained = [(self.recipe(trial), self._folds(trial)) for trial in members]
            averaged = self.experiment.average(trained)
            if self._merit(averaged) >= self._merit(self._folds(best)):
                log.info("The model averages the best %d trials.", len(members))
                return members, averaged
            members.pop()
        return members, self._folds(best)

    def test(self, trial: Trial) -> Findings:
        """The findings of one `trial` alone. Any file that they need goes into its own folder."""
        folder = trial_folder(self.ledger.out, trial.number)
        recipe, folds = self.recipe(trial), self._folds(trial)
        return measure(self.experiment, recipe, folds, folder, self.compute)[1]

    def _data(self, trial: Trial) -> str:
        return self.recipe(trial).model_dump_json(include=set(self.plan.schema.data_keys))

    def _merit(self, folds: Sequence[Any]) -> tuple[float, float]:
        """The loss breaks a tie, as it does among trials. Rounding keeps a tie from being lost."""
        monitor = self.ledger.monitor
        score = fmean(monitor.read(fold.best) for fold in folds)
        return round(monitor.merit(score), 9), -fmean(
            fold.best["validation/loss"] for fold in folds
        )

    def _folds(self, trial: Trial) -> Sequence[Any]:
        if trial.number not in self._trained:
            self._trained[trial.number] = self._train(trial)
        return self._trained[trial.number]

    def _train(self, trial: Trial) -> Sequence[Any]:
        experiment, recipe = self.experiment, self.recipe(trial)
        folder = trial_folder(self.ledger.out, trial.number)
        if trial.status == "done":  # its checkpoints hold the weights, so Ray is not needed
            log.info("Reading the model of trial %d.", trial.number)
            where = folder, pick_device(self.compute.device), Workers()
            return [experiment.train_fold(recipe, at, *where) for at in range(experiment.folds)]
        log.info("No trial ended in time, so this one is now trained to its end.")
        [(_, folds)] = train_folds(experiment, {folder: recipe}, self.compute)
        return folds
