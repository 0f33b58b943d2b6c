"""From a search to a run folder: trials see validation data, and only its model the test."""

from contextlib import chdir, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.progress import log
from zoo.core.settings.recipes import write_yaml
from zoo.engine.loop import Trainer
from zoo.engine.search.budget import Budget
from zoo.engine.search.ledger import Ledger, Trial, trial_folder
from zoo.engine.search.report import search_results
from zoo.engine.search.tuner import Search, run_search
from zoo.runs.experiment import Experiment
from zoo.runs.family import Family
from zoo.runs.results import Findings, Run
from zoo.runs.training.against_start import describe_start
from zoo.runs.training.folder import open_run
from zoo.runs.training.life_cycle import measure, train_rival, write_run
from zoo.runs.training.plugin_code import read_code
from zoo.runs.tuning.against_default import NO_DEFAULT, against_default
from zoo.runs.tuning.finalists import Finalists
from zoo.runs.tuning.search_plan import SearchPlan


def tune_plan(family: Family, plan: SearchPlan, budget: Budget, out: Path, compute: Compute) -> Run:
    """Run the trials that `budget` allows, or resume them, and finish the run with the best."""
    for recipe in plan.extremes():
        recipe.train.check_divides(budget.workers_per_trial, "lower --workers-per-trial")
    recipes, defaults = plan.prepared(), plan.defaults()
    read = partial(family.experiment, recipes, out, compute, True)
    with open_run(out, family.recipe, plan.resolved(), read_code(recipes), read) as experiment:
        method = plan.schema.method_key or "method"
        ledger = Ledger(out.resolve(), method, recipe.make_monitor(), plan.settings.average)
        trainers = partial(_trainers, Path.cwd(), plan, experiment.without_test())
        plugins = (plugin for recipe in recipes for plugin in recipe.plugins())
        start = partial(compute.cluster, experiment.files(), plugins)
        if defaults and not budget.allows(len(defaults) + 1):
            log.warning("Every trial goes to a default recipe. Raise --trials to try others.")
        search = Search(trainers, plan.space, plan.settings, recipe.seed, defaults)
        best = run_search(search, budget, ledger, start)
        log.info("Trial %d is the best on validation: %s.", best.number, best.settings)
        return _finish_search(experiment, plan, ledger, out, compute)


def _finish_search(
    experiment: Experiment, plan: SearchPlan, ledger: Ledger, out: Path, compute: Compute
) -> Run:
    """Choose the model on validation. Only then test it, and the default recipe beside it."""
    finalists = Finalists(experiment, plan, ledger, compute)
    members, folds = finalists.choose()
    winner = finalists.recipe(members[0])
    write_yaml(out / "best.yaml", experiment.repeatable(winner))
    ledger.note_test(members)
    model, findings = measure(experiment, winner, folds, out, compute)
    train = partial(train_rival, experiment, compute=compute)
    describe_start(experiment, winner, model, findings, out, compute.device, train)
    shown = search_results(ledger, plan.space, members)
    findings.metrics["search"], notes = shown.summary, shown.notes
    if plan.settings.default_first:
        notes = notes + _add_difference(findings, finalists, members)
    findings.tables = [shown.table, *findings.tables]
    findings.blocks += [shown.table, shown.plots]
    card = model.config.card
    card = card.model_copy(update={"limits": card.limits + notes})
    model.config = model.config.model_copy(update={"card": card})
    return write_run(experiment, model, findings, out)


def _add_difference(findings: Findings, finalists: Finalists, members: list[Trial]) -> list[str]:
    """Set the default recipe beside the model's `findings`, and return what its card should say."""
    ledger = finalists.ledger
    # A best trial that ran out of time has by now been trained to its end.
    default = members[0] if members[0].is_default else ledger.default()
    if default is None:
        findings.metrics["search"]["default"] = None
        log.warning("%s", NO_DEFAULT)
        return [NO_DEFAULT]
    baseline = None if members == [default] else finalists.test(default)
    (baseline or findings).write_predictions(trial_folder(ledger.out, default.number))
    difference = against_default(findings, baseline, default, ledger.monitor)
    findings.metrics["search"]["default"] = difference.summary
    findings.tables = [*findings.tables, difference.table]
    findings.blocks += [difference.table]
    return [difference.verdict]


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
