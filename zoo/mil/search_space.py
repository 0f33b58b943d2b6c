"""What a search may try: each aggregator, with the keys that vary for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.recipes import Values
from zoo.core.schema import flatten
from zoo.engine.search.space import Dimension, Space, TuneSettings, parse_dimensions, take_search
from zoo.mil.recipe import (
    Recipe,
    as_written,
    by_aggregator,
    make_recipe,
    override,
    read_values,
)
from zoo.registry.build import recorded_plugin
from zoo.registry.options import declared_options

# Each of their values needs its own features.
_DATA_KEYS = ("features", "features_from", "encoder", "tiling")
_MODEL_KEYS = ("aggregator", "train", "standardize", "class_weights", "max_tiles")
_MOST_FEATURE_SETS = 32


@dataclass(frozen=True)
class SearchPlan:
    candidates: dict[str, Values]  # what is fixed, for each aggregator
    space: Space
    settings: TuneSettings
    origin: str

    def recipe(self, name: str, values: Mapping[str, Any]) -> Recipe:
        """With these values, and the first of each other key that is searched."""
        values = {each.key: each.values[0] for each in self.space[name]} | dict(values)
        # In order, so that `encoder` comes before `encoder.resize`.
        chosen = override(self.candidates[name], dict(sorted(values.items())))
        return make_recipe(chosen, self.origin)

    def data_choices(self) -> list[dict[str, Any]]:
        """Each combination of the searched keys that decide the features."""
        varied = [x for x in next(iter(self.space.values())) if _is_data(x.key)]
        keys = [each.key for each in varied]
        return [dict(zip(keys, x, strict=True)) for x in product(*(x.values for x in varied))]


def data_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if _is_data(key)}


def plan_search(recipe: PathLike | None, overrides: Mapping[str, Any]) -> SearchPlan:
    values, origin = read_values(recipe, overrides)
    settings = TuneSettings.parse(values.pop("tune", None) or {}, f"{origin}, under 'tune'")

    def searched(values: Values) -> dict[str, Dimension]:
        found = take_search(values, overrides, origin)
        for each in found.values():
            _check_key(each, origin)
        return found

    shared = searched(values)
    if names := shared.pop("aggregator", None):
        values = override(values, {"aggregator": list(names.values)})
    candidates, space = {}, {}
    for number, fixed in enumerate(by_aggregator(values, origin).values(), 1):
        name = fixed["aggregator"]["name"]
        name = f"{name}-{number}" if name in space else name
        space[name] = _dimensions(fixed, shared, searched(fixed), origin)
        candidates[name] = fixed
    plan = SearchPlan(candidates, space, settings, origin)
    _check_plan(plan, shared)
    return plan


def _dimensions(
    fixed: Values, shared: dict[str, Dimension], own: dict[str, Dimension], origin: str
) -> list[Dimension]:
    record = as_written(fixed, origin).aggregator.record("aggregator")
    plugin = recorded_plugin("aggregator", record).load()
    if not (shared or own):
        declared = parse_dimensions(plugin.search_space, f"The aggregator '{record.name}'")
        return [each for key, each in declared.items() if key not in flatten(fixed)]
    options = {f"aggregator.{name}" for name in declared_options(plugin)}
    usable = {k: x for k, x in shared.items() if k in options or not k.startswith("aggregator.")}
    return list((usable | own).values())


def _check_plan(plan: SearchPlan, shared: Mapping[str, Dimension]) -> None:
    """So that a mistyped key or value shows now, and not as a failed trial."""
    origin, spaces = plan.origin, plan.space.values()
    if unused := shared.keys() - {x.key for each in spaces for x in each}:
        raise ZooError(f"{origin} searches {min(unused)}, which none of its aggregators has.")
    if len({str([x for x in each if _is_data(x.key)]) for each in spaces}) > 1:
        raise ZooError(f"{origin} must search the same features for every aggregator.")
    if len(plan.data_choices()) > _MOST_FEATURE_SETS:
        raise ZooError(f"{origin} searches over {_MOST_FEATURE_SETS} sets of features. Try fewer.")
    for name, dimensions in plan.space.items():
        plan.recipe(name, {})
        for each in dimensions:
            for value in each.values[1:]:
                plan.recipe(name, {each.key: value})
            if each.kind in ("uniform", "log"):
                try:
                    plan.recipe(name, {each.key: each.samples[-1]})
                except ZooError as error:
                    raise ZooError(f"{error} For whole numbers, use int or a list.") from None


def _check_key(dimension: Dimension, origin: str) -> None:
    key, section = dimension.key, dimension.key.partition(".")[0]
    if section in Recipe.model_fields and section not in _DATA_KEYS + _MODEL_KEYS:
        raise ZooError(
            f"{origin} cannot search '{key}': trials must be judged on the same slides and labels."
        )
    if (key == "aggregator" or _is_data(key)) and dimension.kind != "choice":
        raise ZooError(f"{origin} must search '{key}' by a list of choices, not a range.")


def _is_data(key: str) -> bool:
    return key.partition(".")[0] in _DATA_KEYS
