"""From a search to a run folder: trials see validation data, and the winner alone the test."""

from contextlib import chdir, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.device import pick_device
from zoo.core.progress import log
from zoo.core.recipes import write_yaml
from zoo.engine.loop import Trainer
from zoo.engine.search.budget import Budget
from zoo.engine.search.ledger import Ledger, trial_folder
from zoo.engine.search.report import search_results
from zoo.engine.search.tuner import Search, run_search
from zoo.engine.workers import Workers
from zoo.runs.experiment import Experiment
from zoo.runs.family import Family
from zoo.runs.folder import open_run
from zoo.runs.results import Run
from zoo.runs.search_plan import SearchPlan
from zoo.runs.training import finish_run, train_folds


def tune_plan(family: Family, plan: SearchPlan, budget: Budget, out: Path, compute: Compute) -> Run:
    """Run the trials that `budget` allows, or resume them, and finish the run with the best."""
    recipes = plan.extremes()
    for recipe in recipes:
        recipe.train.check_divides(budget.workers_per_trial, "lower --workers-per-trial")
    read = partial(family.experiment, recipes, out, compute, True)
    with open_run(out, family.recipe, plan.resolved(), read) as experiment:
        ledger = Ledger(out.resolve(), plan.schema.method_key or "method", recipe.make_monitor())
        trainers = partial(_trainers, Path.cwd(), plan, experiment.without_test())
        plugins = (plugin for recipe in recipes for plugin in recipe.plugins())
        start = partial(compute.cluster, experiment.files(), plugins)
        search = Search(trainers, plan.space, plan.settings, recipe.seed)
        best = run_search(search, budget, ledger, start)
        log.info("Trial %d is the best on validation: %s.", best.number, best.settings)

        winner = plan.recipe(best.method, best.values)
        folder = trial_folder(ledger.out, best.number)
        if best.status == "done":  # its checkpoints hold the weights, so Ray is not needed
            where = folder, pick_device(compute.device), Workers()
            folds = [experiment.train_fold(winner, at, *where) for at in range(experiment.folds)]
        else:
            log.info("No trial ended in time, so this one is now trained to its end.")
            [(_, folds)] = train_folds(experiment, {folder: winner}, compute)
        write_yaml(out / "best.yaml", experiment.repeatable(winner))
        shown = search_results(ledger, plan.space, best)
        return finish_run(experiment, winner, folds, out, compute, shown)[0]


def _trainers(
    start: Path,
    plan: SearchPlan,
    experiment: Experiment,
    method: str,
    values: dict[str, Any],
    *where: Any,
) -> list[Trainer]:
    """A trial's trainer for each fold. `where` is its folder, device and workers."""
    # Ray Tune gives each trial a working directory, but the user's paths begin at `start`.
    with chdir(start) if start.is_dir() else nullcontext():
        recipe = plan.recipe(method, values)
        return [experiment.trainer(recipe, fold, *where) for fold in range(experiment.folds)]
