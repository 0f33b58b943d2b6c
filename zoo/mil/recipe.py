"""The recipe of a slide model, and how defaults, a file and overrides combine."""

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.recipes import Values, lay_over, nest, read_recipe
from zoo.core.schema import FullPath, Schema, comma_list, merge
from zoo.engine.settings import TrainSettings
from zoo.registry.build import PluginChoice, recorded_plugin
from zoo.registry.plugins import list_plugins, working_plugins
from zoo.slides.declared import check_declared_tiling
from zoo.slides.records import Tiling

_PATH_KEYS = ("features", "slides", "labels", "splits")
_PLUGIN_KINDS = {"aggregator": "aggregator", "encoder": "encoder", "features_from": "encoder"}


class CohortSettings(Schema):
    """Where labelled slides are, for training or for scoring a saved model."""

    features: FullPath | None = None
    slides: FullPath | None = None
    slide_mpp: float | None = None
    labels: FullPath | None = None
    target: str = "label"
    slide_column: str | None = None
    case_column: str | None = None
    report_by: Annotated[tuple[str, ...], BeforeValidator(comma_list)] = ()

    def grouping_columns(self) -> list[str]:
        return list(self.report_by)

    def optional_columns(self) -> list[str]:
        return []


class SplitSettings(Schema):
    test: float = Field(default=0.25, ge=0, lt=1)  # the share of patients, with one fold
    test_ids: str | None = None  # a pattern such as test_*, instead of a share
    validation: float = Field(default=0.2, gt=0, lt=1)  # the share of the patients left
    column: str | None = "split"  # of the labels, which is followed if it is there


class Recipe(CohortSettings):
    format_version: int = Field(default=1, ge=1, le=1)
    positive: str | None = None
    tiling: Tiling = Tiling()
    encoder: PluginChoice = PluginChoice(name="resnet50")
    features_from: PluginChoice | None = None
    aggregator: PluginChoice = PluginChoice(name="transmil")
    standardize: bool = False
    class_weights: bool = False
    max_tiles: PositiveInt | None = None
    splits: FullPath | None = None
    folds: PositiveInt | None = None
    fold_by: str | None = None
    allow_leaks: bool = False
    split: SplitSettings = SplitSettings()
    train: TrainSettings = TrainSettings()
    seed: NonNegativeInt = 0
    caveat: str = "Trained and measured on one cohort. Research use only."

    def grouping_columns(self) -> list[str]:
        return [*self.report_by, *filter(None, [self.fold_by])]

    def optional_columns(self) -> list[str]:
        return [self.split.column] if self.split.column else []

    def resolved(self) -> dict[str, Any]:
        """Every value spelled out, plugin options included, as a run folder keeps it."""
        values = {"format_version": self.format_version} | self.model_dump(mode="json")
        for key, kind in _PLUGIN_KINDS.items():
            if choice := getattr(self, key):
                values[key] = {"name": choice.name} | choice.record(kind).options
        if self.slides is None:  # the features are already made
            del values["encoder"]
            if self.features_from is None:
                del values["tiling"]
        return values


def resolve_recipes(recipe: PathLike | None, overrides: Mapping[str, Any]) -> dict[str, Recipe]:
    """A recipe for each aggregator named, by a name that tells them apart.

    Each is the aggregator's defaults, under the recipe's file, under `overrides` by dotted key.
    """
    values, origin = read_values(recipe, overrides)
    variants = by_aggregator(values, origin)
    if any("search" in each for each in variants.values()):
        log.warning("The search is not used: only `zoo tune` reads it.")
    return {name: make_recipe(each, origin) for name, each in variants.items()}


def read_values(recipe: PathLike | None, overrides: Mapping[str, Any]) -> tuple[Values, str]:
    """What the user wrote, as yet unchecked, and what to call it in a message."""
    values, origin, _ = read_recipe(recipe, _PATH_KEYS)
    return override(_lay_over({}, values), overrides), origin


def override(values: Values, dotted: Mapping[str, Any]) -> Values:
    return reduce(_lay_over, nest(dotted), dict(values))


def by_aggregator(values: Values, origin: str) -> dict[str, Values]:
    """The values again for each aggregator that they name, with its own `train` and `search`."""
    variants = []
    for choice in _aggregators(values.get("aggregator", {"name": "transmil"})):
        own: Values = {key: choice.pop(key) for key in ("train", "search") if key in choice}
        variants.append(merge(values | {"aggregator": choice}, own))
    recipes = [as_written(each, origin) for each in variants]
    if not recipes or any(each in recipes[:index] for index, each in enumerate(recipes)):
        raise ZooError(f"{origin} must name at least one aggregator, and none twice.")
    uses = Counter(each.aggregator.name for each in recipes)
    named: dict[str, Values] = {}
    for number, (recipe, variant) in enumerate(zip(recipes, variants, strict=True), 1):
        title = _title(recipe.aggregator, uses[recipe.aggregator.name] > 1)
        named[f"{title}-{number}" if title in named else title] = variant
    return named


def as_written(values: Values, origin: str) -> Recipe:
    """Without the aggregator's defaults, and without the sections that only a search reads."""
    return Recipe.parse({k: x for k, x in values.items() if k not in ("search", "tune")}, origin)


def make_recipe(values: Values, origin: str) -> Recipe:
    """From the values for one aggregator, over its defaults."""
    aggregator = as_written(values, origin).aggregator.record("aggregator")
    defaults = recorded_plugin("aggregator", aggregator).load().train_defaults
    recipe = as_written(merge({"train": defaults}, values), origin)
    if recipe.features is None and recipe.slides is None:
        raise ZooError("Training needs --slides, or --features that were extracted from them.")
    if recipe.features_from:
        if recipe.slides:
            raise ZooError("--features-from is for features. With --slides, use --encoder.")
        check_declared_tiling(values.get("tiling", {}))
    return recipe


def _lay_over(values: Values, layer: Values) -> Values:
    defaults = {key: Recipe.model_fields[key].default for key in _PLUGIN_KINDS}
    return lay_over(values, layer, {key: each and each.name for key, each in defaults.items()})


def _aggregators(choice: Any) -> list[dict[str, Any]]:
    """`a,b`, `all` or a list, as separate choices. Options beside the name go to each."""
    names = comma_list(choice["name"]) if isinstance(choice, Mapping) else None
    if not isinstance(names, list | tuple):
        raise ZooError("'aggregator' must be a name, or a list of names.")
    if names == ["all"]:
        entries = working_plugins("aggregator")
        uses = Counter(each.name for each in list_plugins("aggregator"))
        names = [each.full_name if uses[each.name] > 1 else each.name for each in entries]
    return [{**choice, **(x if isinstance(x, Mapping) else {"name": x})} for x in names]


def _title(choice: PluginChoice, with_options: bool) -> str:
    """Also the name of a folder."""
    options = (choice.model_extra or {}) if with_options else {}
    words = [choice.name, *(f"{key}={value}" for key, value in options.items())]
    kept = "".join(x if x.isalnum() or x in "-_=." else " " for x in " ".join(words))
    return "-".join(kept.split()).replace("=-", "=")
