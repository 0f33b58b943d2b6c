"""From a search to a run folder: trials see validation slides, and the winner alone the test."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from zoo.cluster.compute import Compute
from zoo.cluster.connection import Cluster
from zoo.core.device import pick_device
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.engine.loop import Trainer
from zoo.engine.results import Run
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder, write_recipe
from zoo.engine.search.budget import Budget
from zoo.engine.search.ledger import Ledger, Trial, trial_folder
from zoo.engine.search.report import search_results
from zoo.engine.search.tuner import Search, run_search
from zoo.engine.workers import Workers
from zoo.mil.cohort import Cohort
from zoo.mil.folds import make_trainer, train_fold
from zoo.mil.gathering import gather_cohort
from zoo.mil.recipe import Recipe
from zoo.mil.search_space import SearchPlan, data_values
from zoo.mil.splits import make_search_folds
from zoo.mil.spreading import train_folds
from zoo.mil.training import finish_run, write_splits


@dataclass(frozen=True)
class _Subject:
    plan: SearchPlan
    cohorts: list[Cohort]  # one for each of the plan's data choices
    figure: str = "auc"

    def cohort(self, values: dict[str, Any]) -> Cohort:
        return self.cohorts[self.plan.data_choices().index(data_values(values))]

    def trainers(
        self,
        method: str,
        values: dict[str, Any],
        folder: Path,
        device: torch.device,
        workers: Workers,
    ) -> list[Trainer]:
        recipe, cohort = self.plan.recipe(method, values), self.cohort(values)
        folds = range(len(cohort.folds))
        return [make_trainer(recipe, cohort, fold, folder, device, workers) for fold in folds]


def tune_plan(plan: SearchPlan, budget: Budget, out: Path, compute: Compute) -> Run:
    recipes = {name: plan.recipe(name, {}) for name in plan.space}
    _check_batches(plan, budget.workers_per_trial)
    identity, seed = _spelled_out(plan, recipes), next(iter(recipes.values())).seed
    with hold_run_folder(out):
        check_recipe(out, identity)
        cohorts, failed = _gather(plan, out, compute)
        fingerprint = hashlib.sha256(" ".join(x.fingerprint for x in cohorts).encode())
        begin_run(out, identity, fingerprint.hexdigest())
        write_splits(out, cohorts[0])

        def start() -> Cluster:
            plugins = [each.aggregator.record("aggregator") for each in recipes.values()]
            return compute.cluster((bag.path for x in cohorts for bag in x.bags), plugins)

        ledger = Ledger(out.resolve(), "aggregator", "validation_auc")
        subject = _Subject(plan, [each.without_test() for each in cohorts])
        best = run_search(Search(subject, plan.space, plan.settings, seed), budget, ledger, start)
        log.info("Trial %d is the best on validation: %s.", best.number, best.settings)
        cohort = replace(subject, cohorts=cohorts).cohort(best.values)
        return _test_winner(plan, best, cohort, failed, ledger, out, compute)


def _test_winner(
    plan: SearchPlan,
    best: Trial,
    cohort: Cohort,
    failed: list[str],
    ledger: Ledger,
    out: Path,
    compute: Compute,
) -> Run:
    recipe, folder = plan.recipe(best.method, best.values), trial_folder(ledger.out, best.number)
    if best.status == "done":  # its checkpoints hold the weights, so only the scoring is left
        device, numbers = pick_device(compute.device), range(len(cohort.folds))
        folds = [train_fold(recipe, cohort, x, folder, device, Workers()) for x in numbers]
    else:
        log.info("No trial ended in time, so this one is now trained to its end.")
        [(_, folds)] = train_folds({folder: recipe}, cohort, compute, together=False)
    resolved = recipe.resolved() | {"splits": "splits.csv", "folds": None, "fold_by": None}
    if recipe.slides:  # so that they are not extracted again
        resolved["features"] = str(cohort.bags[0].path.parent)
    write_recipe(out / "best.yaml", resolved)
    shown = search_results(ledger, plan.space, best, "Validation AUC")
    return finish_run(recipe, cohort, folds, failed, out, compute.device, shown)[0]


def _gather(plan: SearchPlan, out: Path, compute: Compute) -> tuple[list[Cohort], list[str]]:
    name, choices = next(iter(plan.space)), plan.data_choices()
    cohorts: list[Cohort] = []
    for number, choice in enumerate(choices):
        recipe = plan.recipe(name, choice)
        if len(choices) > 1 and recipe.slides and "features" not in choice:
            folder = (recipe.features or out / "features") / f"set-{number}"
            recipe = recipe.model_copy(update={"features": folder})
        cohort, failed = gather_cohort(recipe, out / "features", compute, make_search_folds)
        cohorts.append(cohort)
        if odd := cohort.folds[0].keys() ^ cohorts[0].folds[0].keys():
            raise ZooError(
                f"Trials must be judged on the same slides, and only some of the features searched "
                f"have these: {listing(sorted(odd))}. Leave them out of the labels."
            )
    return cohorts, failed


def _check_batches(plan: SearchPlan, workers: int) -> None:
    for name, dimensions in plan.space.items():
        sizes: list[dict[str, Any]] = [{}]
        for each in dimensions:
            if each.key == "train.batch_size":
                sizes = [{each.key: size} for size in each.samples]
        for size in sizes:
            plan.recipe(name, size).train.check_divides(workers, "lower --workers-per-trial")


def _spelled_out(plan: SearchPlan, recipes: dict[str, Recipe]) -> dict[str, Any]:
    """The search as a recipe with every default in it. A searched key shows its first value."""
    aggregators = []
    for name, recipe in recipes.items():
        values = recipe.resolved()
        search = {each.key: each.written for each in plan.space[name]}
        aggregators.append(values["aggregator"] | {"train": values.pop("train"), "search": search})
    return values | {"aggregator": aggregators, "tune": plan.settings.model_dump()}
