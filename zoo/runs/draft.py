"""How a recipe is put together: the method's defaults, then the file, then flags and keywords."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from types import NoneType
from typing import Any, Self, get_args

from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.settings.recipes import Values, find_recipe, is_address, nest, with_dotted
from zoo.core.settings.schema import as_list, flatten, merge
from zoo.migrations.recipes import read_recipe
from zoo.migrations.runs import kept_defaults
from zoo.runs.parent import lasting_parent
from zoo.runs.recipe import Recipe
from zoo.store.outside.datasets import fetch_data

SEARCH_SECTIONS = ("search", "tune")  # only `zoo tune` reads them
_RUN_FOLDERS = ("model", "checkpoints", "features", "figures", "tables")  # no method may have one


@dataclass(frozen=True)
class Draft:
    """What the user wrote, in `file` or by flags, and is not yet checked against `schema`."""

    schema: type[Recipe]
    values: Values
    file: PathLike | None = None

    @property
    def origin(self) -> str:
        """The name by which a message refers to the recipe."""
        return f"The recipe {self.file or ''}".strip()

    @classmethod
    def read(
        cls, schema: type[Recipe], file: PathLike | None, overrides: Mapping[str, Any]
    ) -> Self:
        """Read a recipe from a `file` or packaged name, and apply `overrides` by dotted key."""
        if file is None:
            return cls(schema, {}).override(overrides)
        path = find_recipe(file)
        values = {
            key: value
            for key, value in read_recipe(path).items()
            if value is not None or _is_switched_off(schema, key)
        }
        schema.locate(values, path.parent)
        draft = cls(schema, {}, file)._with(values)
        # A flag overrides the file, also where the file gives each method a value of its own.
        given = with_dotted({}, overrides).get("train")
        search = draft.values.get("search")
        searched = search.get(schema.method_key) if isinstance(search, Mapping) else None
        methods = [*draft._listed_methods(), *as_list(searched)]
        if isinstance(given, Mapping):
            for method in methods:
                if isinstance(method, dict) and isinstance(own := method.get("train"), Mapping):
                    method["train"] = {key: own[key] for key in own if key not in given}
        return draft.override(overrides)

    def override(self, dotted: Mapping[str, Any]) -> Self:
        return reduce(type(self)._with, nest(dotted), replace(self, values=dict(self.values)))

    def with_hub_data(self, check: Callable[[], object] | None = None) -> Self:
        """This draft with each path on the Hub fetched, and replaced by its place on this machine.

        If there is any, `check` is called first, so that a mistake shows before a long download.
        """

        def with_paths(values: Any, change: Callable[[Any], Any], is_path: bool = False) -> Any:
            if isinstance(values, list | tuple):
                return type(values)(with_paths(value, change, is_path) for value in values)
            if not isinstance(values, Mapping):
                return change(values) if is_path and is_address(values) else values
            keys = self.schema.path_keys
            return {key: with_paths(values[key], change, is_path or key in keys) for key in values}

        addresses: list[Any] = []
        with_paths(self.values, addresses.append)
        if not addresses:
            return self
        if check:
            check()
        return replace(self, values=with_paths(self.values, fetch_data))

    def with_parent(self) -> Self:
        """This draft over what it inherits from the model that it starts from, if there is one."""
        if not (given := self.values.get("start_from")):
            return self
        if not isinstance(given, str | Path):
            raise ZooError("start_from takes a model's name or folder. Save the model first.")
        parent = lasting_parent(str(given))
        inherited = self.schema.inheritance(parent, self.values)
        under = replace(self, values={}).override(inherited.defaults | inherited.fixed)
        return under._with(self.values | {"start_from": parent})

    def resuming(self, out: Path) -> Self:
        """Keep the defaults that the run in `out` began with, where they have changed since."""
        return self.override(kept_defaults(out, self.values))

    def as_written(self) -> Any:
        """The checked recipe, without the method's defaults."""
        values = {key: value for key, value in self.values.items() if key not in SEARCH_SECTIONS}
        return self.schema.parse(values, self.origin)

    def recipe(self) -> Any:
        """The finished recipe, for a draft that names one method."""
        defaults = self.as_written().plugin_defaults()
        recipe = replace(self, values=merge(defaults, self.values)).as_written()
        recipe.check(self.values)
        if recipe.start_from:
            self._check_inherited(recipe)
        recipe.make_monitor()  # a mistyped name must show before the data are read
        return recipe

    def by_method(self) -> dict[str, Self]:
        """A draft for each method named, under a name that tells it apart and suits a folder."""
        values, labels = self._without_labels()
        drafts = [replace(self, values=own) for own in self.schema.split_methods(values)]
        recipes, key = [draft.as_written() for draft in drafts], self._compared_key
        if not recipes or any(recipe in recipes[:at] for at, recipe in enumerate(recipes)):
            raise ZooError(f"{self.origin} must name at least one {key}, and none twice.")
        names = [getattr(one, key).name if key else one.method_name for one in recipes]
        uses = Counter(names)
        named: dict[str, Self] = {}
        for number, (name, recipe, draft) in enumerate(zip(names, recipes, drafts, strict=True), 1):
            options = getattr(recipe, key).model_extra if uses[name] > 1 else {}
            words = " ".join([name, *(f"{k}={options[k]}" for k in options)])
            words = labels.get(number, words)
            title = _folder_name(words)
            if not title.strip(".") or title in _RUN_FOLDERS:
                raise ZooError(f"{self.origin} cannot label a {key} '{words}'. Choose another.")
            named[f"{title}-{number}" if title in named else title] = draft
        return named

    def recipes(self) -> dict[str, Any]:
        return {name: draft.recipe() for name, draft in self.by_method().items()}

    def _check_inherited(self, recipe: Recipe) -> None:
        """Refuse a `recipe` that changes a key which its parent's weights depend on."""
        fixed = self.schema.inheritance(str(recipe.start_from), self.values).fixed
        parents = self.override(fixed).as_written()
        for key in fixed:
            if self.schema.plugin_keys.get(key):
                ours, theirs = recipe.plugin(key), parents.plugin(key)
                shown = theirs.summary
            else:
                ours, theirs = (flatten(one.model_dump())[key] for one in (recipe, parents))
                shown = theirs
            if ours != theirs:
                raise ZooError(
                    f"--start-from brings its own '{key}': {shown}. Leave that out, or train "
                    "without --start-from."
                )

    @property
    def _compared_key(self) -> str:
        return self.schema.compared_key(self.values)

    def _listed_methods(self) -> Sequence[Any]:
        """The entries under the method's key, if that holds a list."""
        choice = self.values.get(self._compared_key)
        names = choice.get("name") if isinstance(choice, Mapping) else None
        return names if isinstance(names, list | tuple) else ()

    def _without_labels(self) -> tuple[Values, dict[int, str]]:
        """The values less their listed methods' labels, and those labels by position from 1."""
        labels, methods = {}, []
        for number, method in enumerate(self._listed_methods(), 1):
            if isinstance(method, Mapping) and "label" in method:
                labels[number] = str(method["label"])
                methods.append({key: method[key] for key in method if key != "label"})
            else:
                methods.append(method)
        changes = {self._compared_key: {"name": methods}} if labels else {}
        return merge(self.values, changes), labels

    def _with(self, layer: Values) -> Self:
        """This draft with `layer` over it. A plugin may be a bare name, or a name with options."""
        values, layer = dict(self.values), dict(self.schema.expand(layer))
        for key in self.schema.plugin_keys.keys() & layer.keys():
            choice, default = layer[key], self.schema.default_plugin(key, values | layer)
            if isinstance(choice, str | Path | list | tuple):
                layer[key] = choice = {"name": str(choice) if isinstance(choice, Path) else choice}
            if isinstance(choice, Mapping) and "name" in choice:
                values.pop(key, None)  # one plugin's options mean nothing to another
            elif isinstance(choice, Mapping) and default:
                values.setdefault(key, {"name": default})
        return replace(self, values=merge(values, layer))


def _is_switched_off(schema: type[Recipe], key: str) -> bool:
    """Whether a null under `key` is a value, and not a section whose lines are commented out."""
    field = schema.model_fields.get(key)
    return (
        field is not None and field.default is not None and NoneType in get_args(field.annotation)
    )


def _folder_name(words: str) -> str:
    """Make `words` safe as a folder's name: `abmil sizes=[1, 2]` gives `abmil-sizes=1-2`."""
    safe = "".join(sign if sign.isalnum() or sign in "-_=." else " " for sign in words)
    settings = "-".join(safe.split())
    return re.sub("(?<==)-", "", settings)  # A value follows its `=` with no dash between.
