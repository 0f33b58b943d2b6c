"""A search over image-text recipes: trials see validation data, and the winner alone the test."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import torch

from zoo.cluster.compute import Compute
from zoo.cluster.connection import Cluster
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.recipes import Values
from zoo.core.schema import flatten
from zoo.engine.loop import Trainer
from zoo.engine.results import Run
from zoo.engine.run_folder import hold_run_folder, write_recipe
from zoo.engine.search.budget import Budget
from zoo.engine.search.ledger import Ledger, trial_folder
from zoo.engine.search.report import search_results
from zoo.engine.search.space import Dimension, Space, TuneSettings, parse_dimensions, take_search
from zoo.engine.search.tuner import Search, run_search
from zoo.engine.workers import Workers
from zoo.imagetext.recipe import DataSettings, Recipe, make_recipe, override, read_values
from zoo.imagetext.setup import Setup
from zoo.imagetext.training import begin, finish_run, images_read
from zoo.registry.options import declared_options

_TOWER_KEYS = ("image_tower", "text_tower", "freeze")  # each value may need features of its own
_FIXED_KEYS = (DataSettings.model_fields.keys() - {"micro_batch"}) | {"vocabulary", "cache"}


@dataclass(frozen=True)
class SearchPlan:
    candidates: dict[str, Values]  # what is fixed, for each objective
    space: Space
    settings: TuneSettings
    origin: str

    def recipe(self, name: str, values: Mapping[str, Any]) -> Recipe:
        values = {each.key: each.values[0] for each in self.space[name]} | dict(values)
        return make_recipe(
            override(self.candidates[name], dict(sorted(values.items()))), self.origin
        )

    def extremes(self) -> list[Recipe]:
        """Every combination of towers, and each other key at each of its choices or ends."""
        recipes = []
        for name, dimensions in self.space.items():
            towers = {x.key: x.values for x in dimensions if x.key.partition(".")[0] in _TOWER_KEYS}
            tried = [dict(zip(towers, each, strict=True)) for each in product(*towers.values())]
            tried += [{x.key: value} for x in dimensions for value in x.samples]
            recipes += [self.recipe(name, each) for each in tried]
        return recipes


@dataclass(frozen=True)
class _Subject:
    plan: SearchPlan
    setup: Setup
    figure: str = "auc"

    def trainers(
        self,
        method: str,
        values: dict[str, Any],
        folder: Path,
        device: torch.device,
        workers: Workers,
    ) -> list[Trainer]:
        return [self.setup.trainer(self.plan.recipe(method, values), folder, device, workers)]


def plan_search(recipe: PathLike | None, overrides: Mapping[str, Any]) -> SearchPlan:
    values, origin = read_values(recipe, overrides)
    settings = TuneSettings.parse(values.pop("tune", None) or {}, f"{origin}, under 'tune'")
    searched = take_search(values, overrides, origin)
    if fixed := [key for key in searched if key.partition(".")[0] in _FIXED_KEYS]:
        raise ZooError(
            f"{origin} cannot search '{fixed[0]}': trials must be judged on the same data."
        )
    variants = [values]
    if objectives := searched.pop("objective", None):
        variants = [override(values, {"objective": each}) for each in objectives.values]
    candidates, space = {}, {}
    for number, variant in enumerate(variants, 1):
        name = make_recipe(variant, origin).objective.name
        name = f"{name}-{number}" if name in space else name
        candidates[name], space[name] = variant, _dimensions(variant, searched, origin)
    if unused := searched.keys() - {x.key for each in space.values() for x in each}:
        raise ZooError(f"{origin} searches {min(unused)}, which none of its objectives has.")
    return SearchPlan(candidates, space, settings, origin)


def tune_image_text(
    file: PathLike | None, overrides: Mapping[str, Any], budget: Budget, out: Path, compute: Compute
) -> Run:
    plan = plan_search(file, overrides)
    recipes = plan.extremes()
    for each in recipes:
        each.train.check_divides(budget.workers_per_trial, "lower --workers-per-trial")
    with hold_run_folder(out):
        setup, failed = begin(recipes, _spelled_out(plan), out, compute)

        def start() -> Cluster:
            plugins = [plugin for each in recipes for plugin in each.plugins()]
            return compute.cluster(images_read(recipes, setup.data), plugins)

        ledger = Ledger(out.resolve(), "objective", "validation_auc")
        subject = _Subject(plan, Setup(setup.data.without_test(), setup.caches))
        search = Search(subject, plan.space, plan.settings, recipes[0].seed)
        best = run_search(search, budget, ledger, start)
        log.info("Trial %d is the best on validation: %s.", best.number, best.settings)
        recipe, folder = (
            plan.recipe(best.method, best.values),
            trial_folder(ledger.out, best.number),
        )
        write_recipe(out / "best.yaml", recipe.resolved())
        shown = search_results(ledger, plan.space, best, "Validation AUC")
        return finish_run(recipe, setup, folder, failed, out, compute, shown)


def _dimensions(fixed: Values, searched: dict[str, Dimension], origin: str) -> list[Dimension]:
    plugin = make_recipe(fixed, origin).objective_class()
    if not searched:
        declared = parse_dimensions(plugin.search_space, f"The objective {plugin.__name__}")
        return [each for key, each in declared.items() if key not in flatten(fixed)]
    options = {f"objective.{name}" for name in declared_options(plugin)}
    return [x for key, x in searched.items() if key in options or not key.startswith("objective.")]


def _spelled_out(plan: SearchPlan) -> Values:
    """The search as a recipe, with the first objective's defaults in it."""
    search = {each.key: each.written for dimensions in plan.space.values() for each in dimensions}
    values = plan.recipe(next(iter(plan.space)), {}).resolved()
    if len(plan.space) > 1:
        search["objective"] = [each["objective"] for each in plan.candidates.values()]
    return values | {"search": search, "tune": plan.settings.model_dump()}
