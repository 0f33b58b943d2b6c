"""Tuning an entry: the trials that it gets, their record, and the choice of one on validation."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from zoo.core.files import read_json, write_json
from zoo.core.results import columns_of
from zoo.core.settings.recipes import Values, write_yaml
from zoo.core.tables.table import write_table
from zoo.engine.monitor import Monitor
from zoo.engine.search.ledger import Trial
from zoo.engine.search.space import value_text
from zoo.runs.benchmark.entry import Entry
from zoo.runs.benchmark.jobs import Trained
from zoo.runs.tuning.search_plan import SearchPlan


def draw_trials(plan: SearchPlan, count: int) -> list[Values]:
    """The default values of the `plan`'s one method, and then random ones, up to `count` in all.

    No draw depends on a result. So the trials are the same on any number of workers and after any
    interruption, and a larger `count` only adds to them.
    """
    from zoo.engine.search.study import propose  # Optuna is slow to import

    [name] = plan.candidates
    trials = [Trial(0, name, values) for values in plan.defaults().values()]
    recipe = plan.recipe(name, {})
    while len(trials) < count and (
        drawn := propose(plan.space, trials, "random", recipe.seed, recipe.make_monitor())
    ):
        trials.append(Trial(len(trials), *drawn))
    return [trial.values for trial in trials]


def has_ended(entry: Entry, trial: int) -> bool:
    return _record(entry, trial).is_file()


def record_trial(entry: Entry, trial: int, folds: Sequence[Trained]) -> None:
    figures = {
        monitor.key: fmean(monitor.read(one.fold) for one in folds)
        for monitor in (entry.recipes[0].make_monitor(), Monitor())
    }
    seconds = round(sum(one.cost.seconds or 0 for one in folds), 2)
    write_json(_record(entry, trial), {"status": "done", **figures, "seconds": seconds})


def record_failure(entry: Entry, trial: int, message: str) -> None:
    write_json(_record(entry, trial), {"status": "failed", "message": message})


def choose_trial(entry: Entry) -> tuple[int | None, str]:
    """The best of the ended trials on validation or, if all failed, the first one's message."""
    numbers, monitor = range(len(entry.trials)), entry.recipes[0].make_monitor()
    records = [read_json(_record(entry, trial), "Delete it.") for trial in numbers]
    _write_trials(entry, records)
    if not (done := [trial for trial in numbers if records[trial]["status"] == "done"]):
        for trial in numbers:  # the cause may be mended before the next call
            _record(entry, trial).unlink()
        return None, f"Every trial failed. The first: {records[0]['message']}"
    best = min(
        done, key=lambda at: (-monitor.merit(records[at][monitor.key]), records[at][Monitor().key])
    )
    write_yaml(entry.folder / "best.yaml", entry.experiment.repeatable(entry.recipes[best]))
    for trial in set(numbers) - {best}:
        shutil.rmtree(entry.folder_of(trial) / "checkpoints", ignore_errors=True)
    return best, ""


def _write_trials(entry: Entry, records: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        {"trial": number, **record} | {key: value_text(value) for key, value in values.items()}
        for number, (record, values) in enumerate(zip(records, entry.trials, strict=True))
    ]
    write_table(entry.folder / "trials.csv", columns_of(rows), rows)


def _record(entry: Entry, trial: int) -> Path:
    return entry.folder_of(trial) / "validation.json"
