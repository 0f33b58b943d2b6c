"""Recipes and searches, resolved and run in this process."""

from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import torch

import zoo
from zoo.engine.search import trial as trial_module, tuner
from zoo.engine.search.ledger import trial_folder
from zoo.engine.workers import Workers
from zoo.families import read_draft
from zoo.runs.tuning.search_plan import plan_search


def resolve_recipes(file, overrides):
    return read_draft(file, overrides)[1].recipes()


def search_plan(file, overrides):
    plan = plan_search(read_draft(file, overrides)[1], overrides)
    plan.extremes()  # which checks every value
    return plan


def tune_here(search, budget, ledger, cluster):
    """What `tuner._tune` has Ray Tune do, one trial at a time."""
    searcher = tuner._Searcher(search, budget, ledger, cluster)
    scheduler = tuner._scheduler(search.settings, ledger)
    while (config := searcher.suggest(name := uuid4().hex)) != searcher.FINISHED:
        running, ended = SimpleNamespace(trial_id=name, config=config), {}

        def report(result, running=running):
            searcher.on_trial_result(running.trial_id, result | {"time_this_iter_s": 0})
            if scheduler and scheduler.on_trial_result(None, running, result) == scheduler.STOP:
                raise InterruptedError

        if scheduler:
            scheduler.on_trial_add(None, running)
        folder = trial_folder(ledger.out, config["number"])
        make = partial(search.make_trainers, config["method"], config["values"], folder)
        try:
            with suppress(InterruptedError):
                trial_module._train(make, report, torch.device("cpu"), Workers())
        except zoo.ZooError as error:
            ended = {"fault": str(error)}
        searcher.on_trial_complete(name, ended)
