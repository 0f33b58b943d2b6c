"""The trials from which a search's model is made, and the choice among them on validation."""

from collections.abc import Sequence
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.device import pick_device
from zoo.core.progress import log
from zoo.engine.monitor import Monitor
from zoo.engine.search.ledger import Ledger, Trial, trial_folder
from zoo.engine.workers import Workers
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.results import Findings
from zoo.runs.seeds.finishing import validation_figure
from zoo.runs.training.life_cycle import measure, train_folds
from zoo.runs.tuning.search_plan import SearchPlan


class Finalists:
    """Reads the models of the trials whose checkpoints the `ledger` kept, each of them once."""

    def __init__(
        self, experiment: Experiment, plan: SearchPlan, ledger: Ledger, compute: Compute
    ) -> None:
        self.experiment, self.plan, self.ledger, self.compute = experiment, plan, ledger, compute
        self._trained: dict[int, Seeds] = {}

    def recipe(self, trial: Trial) -> Any:
        return self.plan.recipe(trial.method, trial.values)

    def choose(self) -> tuple[list[Trial], Seeds]:
        """The trials that make the model, the best first, and the folds of its seeds.

        The best trial's score is partly luck, so it is averaged with as many of the next best as
        leave the validation figure no worse. A model has one encoder, so they must share its data.
        """
        best, *others = self.ledger.finalists()
        members = [best, *(trial for trial in others if self._data(trial) == self._data(best))]
        while len(members) > 1:
            averaged = self._average(members)
            if self._merit(averaged) >= self._merit(self._seeds(best)):
                log.info("The model averages the best %d trials.", len(members))
                return members, averaged
            members.pop()
        return members, self._seeds(best)

    def test(self, trial: Trial) -> Findings:
        """The findings of one `trial` alone. Any file that they need goes into its own folder."""
        folder = trial_folder(self.ledger.out, trial.number)
        recipe, seeds = self.recipe(trial), self._seeds(trial)
        return measure(self.experiment, recipe, seeds, folder, self.compute)[1]

    def _data(self, trial: Trial) -> str:
        return self.recipe(trial).model_dump_json(include=set(self.plan.schema.data_keys))

    def _average(self, trials: Sequence[Trial]) -> Seeds:
        """Each seed averages the `trials`' networks that have that seed."""
        by_trial = [
            zip(self.recipe(trial).by_seed(), self._seeds(trial), strict=True) for trial in trials
        ]
        return [self.experiment.average(alike) for alike in zip(*by_trial, strict=True)]

    def _merit(self, seeds: Seeds) -> tuple[float, float]:
        """The loss breaks a tie, as it does among trials. Rounding keeps a tie from being lost."""
        monitor = self.ledger.monitor
        score, loss = validation_figure(seeds, monitor), validation_figure(seeds, Monitor())
        return round(monitor.merit(score), 9), -loss

    def _seeds(self, trial: Trial) -> Seeds:
        if trial.number not in self._trained:
            self._trained[trial.number] = self._train(trial)
        return self._trained[trial.number]

    def _train(self, trial: Trial) -> Seeds:
        """Collect the folds of every seed. The trial ran its first seed, so train the rest."""
        experiment, recipe = self.experiment, self.recipe(trial)
        folder = trial_folder(self.ledger.out, trial.number)
        if trial.status == "done":  # its checkpoints hold the weights, so Ray is not needed
            log.info("Reading the model of trial %d.", trial.number)
            device, workers = pick_device(self.compute.device), Workers()
            return [
                [
                    experiment.train_fold(seed, fold, folder, device, workers)
                    for fold in range(experiment.folds)
                ]
                for seed in recipe.by_seed()
            ]
        log.info("No trial ended in time, so this one is now trained to its end.")
        return train_folds(experiment, recipe, folder, self.compute)
