"""The keys that every recipe has, and what a family's recipe tells the shared code."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr

from zoo.cohort.patients.groups import locate_groups
from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Monitored
from zoo.core.errors import ZooError
from zoo.core.settings.recipes import Values, is_address, located
from zoo.core.settings.schema import comma_list, merge
from zoo.engine.monitor import Monitor
from zoo.engine.search.space import Space
from zoo.engine.settings import TrainSettings
from zoo.migrations.recipes import RECIPE
from zoo.registry.build import lasting_choice, recorded_plugin
from zoo.registry.plugins import PluginEntry, find_plugin, list_plugins, working_plugins
from zoo.runs.parent import Inheritance
from zoo.runs.settings import RunSettings
from zoo.store.outside.datasets import address_of

OWN_SECTIONS = ("train", "search")  # each of several methods may have its own
_SEED_STEP = 1000  # between the seeds of repeats, so that none is that of another fold


class Recipe(RunSettings):
    """All that determines a run. A family subclasses it, and adds its own keys as fields.

    Attributes:
        plugin_keys: The keys that hold a name with options, each with its kind of plugin, or None
            if the name is not a plugin's.
        method_key: The one among them that names the method, such as `aggregator`. That plugin
            gives `train_defaults` and `search_space`. Without one, the recipe's class gives them.
        path_keys: The keys whose paths start at the recipe's file.
        searchable: The keys that a search may vary. No key may be among them that changes which
            examples a trial is judged on.
        data_keys: The searchable keys whose values each need the data prepared anew.
        can_average: Whether a search's model may average several trials, by `Experiment.average`.
        monitored: The validation figures that can choose a model, as in `Target.monitored`.
    """

    plugin_keys: ClassVar[Mapping[str, str | None]] = {}
    method_key: ClassVar[str] = ""
    path_keys: ClassVar[tuple[str, ...]] = ()
    searchable: ClassVar[tuple[str, ...]] = ("train",)
    data_keys: ClassVar[tuple[str, ...]] = ()
    can_average: ClassVar[bool] = False
    monitored: ClassVar[Monitored] = {}
    train_defaults: ClassVar[Mapping[str, Any]] = {}
    search_space: ClassVar[Mapping[str, Any]] = {"train.lr": {"log": (1e-5, 1e-2)}}

    format_version: int = Field(default=RECIPE.version, ge=1, le=RECIPE.version)
    train: TrainSettings = TrainSettings()
    caveat: str = "Trained and measured on one cohort. Research use only."
    _repeat: int = PrivateAttr(0)

    @classmethod
    def locate(cls, values: Values, folder: Path) -> None:
        """Make the paths in a file's `values` start at the file's `folder`."""
        for section in (values, values.get("search")):
            if isinstance(section, dict):
                section |= {k: located(section[k], folder) for k in cls.path_keys if k in section}
        locate_groups(values, folder)
        if isinstance(parent := values.get("start_from"), str) and (folder / parent).exists():
            values["start_from"] = str(folder / parent)

    @classmethod
    def lasting(cls, values: Any, key: str = "") -> Any:
        """The `values` under the dotted `key`, written to mean the same from any directory."""
        if isinstance(values, Mapping):
            prefix = f"{key}." if key else ""
            return {name: cls.lasting(value, f"{prefix}{name}") for name, value in values.items()}
        if isinstance(values, list | tuple):
            return [cls.lasting(value, key) for value in values]
        if not isinstance(values, str):
            return values
        section, _, option = key.rpartition("search.")[2].partition(".")
        kind = cls.plugin_keys.get(section)
        if kind and option in ("", "name"):
            return lasting_choice(values, kind)
        may_be_weights = (
            option == "source" if kind else section in cls.data_keys and option in ("", "name")
        )
        path = Path(values).expanduser()
        if section in cls.path_keys and (
            address := values if is_address(values) else address_of(path)
        ):
            return address
        if (section in cls.path_keys and not option) or (may_be_weights and path.exists()):
            return values if Path(values).is_absolute() else str(path.resolve())
        return values

    @classmethod
    def inheritance(cls, parent: str, written: Values) -> Inheritance:
        """What a recipe with the `written` values takes from the model that it starts from."""
        raise ZooError("This family cannot start from another model. Leave out --start-from.")

    def without_parent(self) -> Self:
        """The recipe that trains the same network without what its parent has learned."""
        return self.model_copy(update={"start_from": None})

    @classmethod
    def expand(cls, layer: Values) -> Values:
        """Spell out the family's own shorthands in one `layer` of values."""
        return layer

    @classmethod
    def default_plugin(cls, key: str, values: Values) -> str | None:
        """The name that `key` has, if the recipe with these `values` gives it only options."""
        return getattr(cls.model_fields[key].default, "name", None)

    @classmethod
    def compared_keys(cls) -> tuple[str, ...]:
        """The keys under which several methods may be named, to be compared."""
        return (cls.method_key,) if cls.method_key else ()

    @classmethod
    def compared_key(cls, values: Values) -> str:
        """The key under which the `values` list their methods or, if none does, `method_key`."""
        listed = [key for key in cls.compared_keys() if _names_several(values.get(key))]
        if len(listed) > 1:
            raise ZooError(
                f"'{listed[0]}' and '{listed[1]}' both name several methods. Compare one of them, "
                "or list the combinations in a suite for `zoo benchmark`."
            )
        return listed[0] if listed else cls.method_key

    @classmethod
    def differing_key(cls, recipes: Iterable[Self]) -> str:
        """The key in which the compared `recipes` differ or, if none does, `method_key`."""
        first, *others = recipes
        for key in cls.compared_keys():
            if any(getattr(other, key) != getattr(first, key) for other in others):
                return key
        return cls.method_key

    @classmethod
    def split_methods(cls, values: Values) -> list[Values]:
        """The `values` again for each method that they name, as `a,b`, `all` or a list.

        A method may have its own `train` and `search`, which are laid over the recipe's.
        """
        key = cls.compared_key(values)
        if not isinstance(given := values.get(key), Mapping):
            return [values]
        names, kind = comma_list(given.get("name")), cls.plugin_keys.get(key)
        if not isinstance(names, list | tuple):
            raise ZooError(f"'{key}' must be a name, or a list of names.")
        if names == ["all"] and kind:
            uses = Counter(entry.name for entry in list_plugins(kind))
            working = working_plugins(kind)
            names = [entry.full_name if uses[entry.name] > 1 else entry.name for entry in working]
        variants = []
        for name in names:
            choice = {**given, **(name if isinstance(name, Mapping) else {"name": name})}
            own = {section: choice.pop(section) for section in OWN_SECTIONS if section in choice}
            variants.append(merge(values | {key: choice}, own))
        return variants

    def check(self, written: Values) -> None:
        """Raise a `ZooError` if the keys do not go together. `written` is what the user gave."""

    @classmethod
    def check_search(cls, space: Space, origin: str) -> None:
        """Raise a `ZooError` if the family cannot search the `space` in the recipe `origin`."""

    def check_batch(self, workers: int, *, is_one_model: bool = False) -> None:
        """Refuse a batch that `workers` must share and cannot divide."""
        self.train.check_divides(workers, "use fewer --workers")

    def downloads(self) -> dict[str, Callable[[], object]]:
        """For `zoo pull`: a function that fetches each pretrained part, by a key for the part."""
        return {}

    def output_keys(self) -> tuple[str, ...]:
        """Those of the `path_keys` that name a folder which the run fills, and so is no input."""
        return ()

    def by_seed(self) -> list[Self]:
        """A recipe with one seed for each of the `seeds`. The first has this recipe's own seed."""
        recipes = []
        for repeat in range(self.seeds):
            recipe = self.model_copy(update={"seed": self.seed + _SEED_STEP * repeat, "seeds": 1})
            recipe._repeat = repeat
            recipes.append(recipe)
        return recipes

    @property
    def repeat(self) -> int:
        """The recipe's position in the list that `by_seed` made."""
        return self._repeat

    def make_monitor(self) -> Monitor:
        return Monitor.choose(self.monitor, self.monitored)

    @property
    def method_name(self) -> str:
        return getattr(self, self.method_key).name if self.method_key else self.family

    def method_class(self) -> Any:
        """The plugin that `method_key` names or, failing that, the recipe's own class."""
        if kind := self.plugin_keys.get(self.method_key):
            return recorded_plugin(kind, self.plugin(self.method_key)).load()
        return type(self)

    def plugin_defaults(self) -> Values:
        """The values that the chosen plugins give to keys which the user leaves out."""
        return {"train": self.method_class().train_defaults}

    def plugin(self, key: str) -> PluginRecord:
        """The plugin under `key`, with every option resolved."""
        return getattr(self, key).record(self.plugin_keys[key])

    def plugins(self) -> list[PluginRecord]:
        """The plugins that every node of a cluster needs, to train this recipe."""
        return [self.plugin(self.method_key)] if self.method_key else []

    def used_plugins(self) -> list[PluginEntry]:
        """The plugins whose code bears on training. A run notices when it changes."""
        entries = []
        for key, kind in self.plugin_keys.items():
            if kind and getattr(self, key):
                entries.append(recorded_plugin(kind, self.plugin(key)))
            elif key == "target_kind":
                entries.append(find_plugin(getattr(self, key).name, "target"))
        known = {entry.full_name for entry in entries}
        others = {f"{one.distribution}/{one.name}" for one in self.plugins()} - known
        return entries + [entry for entry in list_plugins() if entry.full_name in others]

    def resolved(self) -> Values:
        """Every value spelled out, plugin options included, as a run folder keeps it."""
        values: Values = {"format_version": RECIPE.version, "family": self.family}
        values |= self.model_dump(mode="json", exclude=set(values))
        for key, kind in self.plugin_keys.items():
            if kind and (choice := getattr(self, key)):
                values[key] = {"name": choice.name} | self.plugin(key).options
        return self.lasting(values)

    def resolved_on(self, splits: str) -> Values:
        """As `resolved`, for a run on the split in the file `splits`, which a search drew.

        By default the split follows from the recipe, in a search as in any run.
        """
        return self.resolved()

    @classmethod
    def resolved_comparison(cls, recipes: Mapping[str, Self]) -> Values:
        """A comparison as its folder keeps it: a list of methods, each with its own `train`.

        Args:
            recipes: By the name of each one's subfolder. That is kept as its `label`, unless the
                method's name is enough.
        """
        key, methods = cls.differing_key(recipes.values()), []
        uses = Counter(getattr(recipe, key).name for recipe in recipes.values())
        for label, recipe in recipes.items():
            values = recipe.resolved()
            method = values[key] | {"train": values.pop("train")}
            is_plain = label == getattr(recipe, key).name and uses[label] == 1
            methods.append(method if is_plain else method | {"label": label})
        return values | {key: methods}

    @classmethod
    def resolved_search(cls, methods: Sequence[tuple[Self, Values, Values]]) -> Values:
        """A search as a run folder keeps it. A searched key shows its value in the recipe given.

        Args:
            methods: For each method its recipe, its values as written and its `search` section.
        """
        (first, _, search), *others = methods
        if others:  # each has its own defaults, and its own keys to search
            choices = [
                written[cls.method_key] | {"train": recipe.resolved()["train"], "search": own}
                for recipe, written, own in methods
            ]
            search = {cls.method_key: choices}
        return first.resolved() | {"search": search}


def _names_several(choice: Any) -> bool:
    name = choice.get("name") if isinstance(choice, Mapping) else None
    return isinstance(name, list | tuple) or name == "all" or "," in str(name)
