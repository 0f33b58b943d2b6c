"""What a search may try: each method, with the keys that vary for it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, product
from operator import getitem
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.settings.recipes import Values
from zoo.core.settings.schema import flatten
from zoo.engine.search.space import (
    Dimension,
    Space,
    TuneSettings,
    parse_dimensions,
    take_search,
)
from zoo.registry.options import declared_options
from zoo.runs.draft import Draft
from zoo.runs.folded_recipe import without_auto_folds
from zoo.runs.recipe import Recipe


@dataclass(frozen=True)
class SearchPlan:
    schema: type[Recipe]
    candidates: dict[str, Draft]  # what is fixed, for each method
    space: Space
    settings: TuneSettings

    def recipe(self, name: str, values: Mapping[str, Any]) -> Any:
        """The method `name` with these `values`, and the first value of each other searched key."""
        values = {varied.key: varied.values[0] for varied in self.space[name]} | dict(values)
        # The keys are sorted so that `encoder` is set before `encoder.resize`.
        return self.candidates[name].override(dict(sorted(values.items()))).recipe()

    def defaults(self) -> dict[str, Values]:
        """For each method, the values that `zoo train` would give its searched keys."""
        names = self.space if self.settings.default_first else ()
        return {name: self._default_values(name) for name in names}

    def prepared(self) -> list[Any]:
        """The recipes for which the search's data are read and split."""
        recipes = self.extremes() + [self.recipe(*default) for default in self.defaults().items()]
        return recipes if self.settings.auto_folds else list(map(without_auto_folds, recipes))

    def extremes(self) -> list[Any]:
        """Recipes that stand for all: every combination of data, and each key's choices or ends.

        Making them checks them, so that a mistyped value shows now and not as a failed trial.
        """
        recipes = []
        for name, dimensions in self.space.items():
            tried = combinations(dimensions, self.schema.data_keys)
            tried += [{varied.key: value} for varied in dimensions for value in varied.values[1:]]
            recipes += [self.recipe(name, values) for values in tried]
            for varied in (varied for varied in dimensions if varied.kind != "choice"):
                try:
                    recipes.append(self.recipe(name, {varied.key: varied.samples[-1]}))
                except ZooError as error:
                    raise ZooError(f"{error} For whole numbers, use int or a list.") from None
        return recipes

    def resolved(self) -> Values:
        """The search as a run folder keeps it, with every default spelled out.

        A searched key shows its default, so that the stored recipe has the same first trials.
        """
        methods, defaults = [], self.defaults()
        for name, draft in self.candidates.items():
            search = {varied.key: varied.written for varied in self.space[name]}
            methods.append((self.recipe(name, defaults.get(name, {})), draft.values, search))
        return self.schema.resolved_search(methods) | {"tune": self.settings.model_dump()}

    def _default_values(self, name: str) -> Values:
        """Data and pretrained parts take their first choice, as the default may not be at hand."""
        schema, dimensions = self.schema, self.space[name]
        values = {varied.key: varied.values[0] for varied in dimensions}
        open_ones = [
            varied
            for varied in dimensions
            if varied.section not in schema.data_keys and varied.key not in schema.plugin_keys
        ]
        chosen = {key: values[key] for key in values.keys() - {one.key for one in open_ones}}
        draft = self.candidates[name].override(dict(sorted(chosen.items())))
        try:
            default = draft.recipe().resolved()
        except ZooError:  # a key has no default, so the search must give it a value
            return values
        for varied in open_ones:
            with suppress(KeyError, TypeError):  # a shorthand is not in the resolved recipe
                values[varied.key] = reduce(getitem, varied.key.split("."), default)
            # Choices are text. The default takes its choice's spelling, or it would be tried again.
            if varied.kind == "choice":
                for choice in varied.values:
                    with suppress(ZooError):  # the choice may go only with other searched values
                        if draft.override({varied.key: choice}).recipe().resolved() == default:
                            values[varied.key] = choice
        return values


def combinations(dimensions: Iterable[Dimension], sections: Iterable[str]) -> list[Values]:
    """Every combination of values for those `dimensions` that lie in `sections`."""
    varied = {varied.key: varied.values for varied in dimensions if varied.section in sections}
    return [dict(zip(varied, values, strict=True)) for values in product(*varied.values())]


def downloads(draft: Draft) -> list[Callable[[], object]]:
    """A function that fetches each pretrained part which `draft` or its search may need."""
    needed: dict[str, Callable[[], object]] = {}
    searched = take_search(draft.values, {}, draft.origin).values()
    for values in combinations(searched, draft.schema.data_keys):
        first, *_ = draft.override(dict(sorted(values.items()))).by_method().values()
        needed |= first.as_written().downloads()
    return list(needed.values())


def plan_search(draft: Draft, overrides: Mapping[str, Any]) -> SearchPlan:
    """The search that `draft` describes.

    Args:
        draft: What the user wrote.
        overrides: The keys that flags have set. They are fixed, and not searched.
    """
    schema, origin, key = draft.schema, draft.origin, draft.schema.method_key
    if (compared := schema.compared_key(draft.values)) != key:
        raise ZooError(f"To search among several, use --set search.{compared}=[A,B].")
    settings = _settings(draft)
    shared, drafts = _take_dimensions(draft, overrides), [draft]
    if methods := shared.pop(key, None):
        drafts = [draft.override({key: method}) for method in methods.values]
    candidates, space = {}, {}
    for number, fixed in enumerate(chain(*(one.by_method().values() for one in drafts)), 1):
        name = fixed.as_written().method_name
        name = f"{name}-{number}" if name in space else name
        space[name] = _dimensions(fixed, shared, _take_dimensions(fixed, overrides))
        candidates[name] = fixed
    if unused := shared.keys() - {varied.key for varied in chain(*space.values())}:
        raise ZooError(f"{origin} searches {min(unused)}, which none of its {key}s has.")
    schema.check_search(space, origin)
    return SearchPlan(schema, candidates, space, settings)


def _settings(draft: Draft) -> TuneSettings:
    settings = TuneSettings.parse(draft.values.get("tune") or {}, f"{draft.origin}, under 'tune'")
    if not draft.schema.can_average and "average" not in settings.model_fields_set:
        settings = settings.model_copy(update={"average": 1})
    if settings.average > 1 and not draft.schema.can_average:
        raise ZooError("This kind of model cannot average several trials. Leave out --average.")
    return settings


def _take_dimensions(draft: Draft, overrides: Mapping[str, Any]) -> dict[str, Dimension]:
    """Take the `search` section out of the draft, and check its keys."""
    schema, origin = draft.schema, draft.origin
    found = take_search(draft.values, overrides, origin)
    for key, varied in found.items():
        if varied.section in schema.model_fields and varied.section not in schema.searchable:
            raise ZooError(
                f"{origin} cannot search '{key}': trials must be judged on the same data and in "
                "the same way."
            )
        if key == schema.method_key:
            varied.check_is_choice(origin)
    return {
        key: replace(varied, values=tuple(schema.lasting(varied.values, key)))
        for key, varied in found.items()
    }


def _dimensions(
    fixed: Draft, shared: dict[str, Dimension], own: dict[str, Dimension]
) -> list[Dimension]:
    """What varies for one method: what the recipe says or, by default, what the method declares."""
    recipe, key = fixed.as_written(), fixed.schema.method_key
    method = recipe.method_class()
    if not (shared or own):
        declared = parse_dimensions(method.search_space, f"The method '{recipe.method_name}'")
        return [varied for name, varied in declared.items() if name not in flatten(fixed.values)]
    options = {f"{key}.{name}" for name in declared_options(method)} if key else set()
    usable = {k: varied for k, varied in shared.items() if k in options or varied.section != key}
    return list((usable | own).values())
