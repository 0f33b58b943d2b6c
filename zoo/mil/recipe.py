"""The recipe of a slide model, and how defaults, a file and overrides combine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.recipes import find_recipe, nest, read_yaml
from zoo.core.schema import Schema, merge
from zoo.engine.settings import TrainSettings
from zoo.registry.build import choose, recorded_plugin
from zoo.slides.records import Tiling

_Path = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
_PATH_KEYS = ("features", "slides", "labels")
_PLUGIN_KEYS = ("aggregator", "encoder")


class PluginChoice(Schema):
    """A plugin's name. The other keys are its options, which the plugin checks."""

    model_config = ConfigDict(extra="allow")
    name: str

    def record(self, kind: str) -> PluginRecord:
        return choose(kind, self.name, self.model_extra or {})


class SplitSettings(Schema):
    test: float = Field(default=0.25, ge=0, lt=1)  # the share of patients
    test_ids: str | None = None  # a pattern such as test_*, instead of a share
    validation: float = Field(default=0.2, gt=0, lt=1)  # the share of the patients left


class Recipe(Schema):
    format_version: int = Field(default=1, ge=1, le=1)
    features: _Path | None = None
    slides: _Path | None = None
    slide_mpp: float | None = None
    labels: _Path | None = None
    target: str = "label"
    positive: str | None = None
    slide_column: str | None = None
    case_column: str | None = None
    tiling: Tiling = Tiling()
    encoder: PluginChoice = PluginChoice(name="resnet50")
    aggregator: PluginChoice = PluginChoice(name="transmil")
    standardize: bool = False
    split: SplitSettings = SplitSettings()
    train: TrainSettings = TrainSettings()
    seed: NonNegativeInt = 0
    caveat: str = "Trained and measured on one cohort. Research use only."

    def resolved(self) -> dict[str, Any]:
        """Every value spelled out, plugin options included, as a run folder keeps it."""
        values = self.model_dump(mode="json")
        for kind in _PLUGIN_KEYS:
            choice = getattr(self, kind)
            values[kind] = {"name": choice.name} | choice.record(kind).options
        if self.slides is None:  # the features' own record says how they were made
            del values["tiling"], values["encoder"]
        return values


def resolve_recipe(recipe: PathLike | None, overrides: Mapping[str, Any]) -> Recipe:
    """The aggregator's defaults, under the recipe's file, under `overrides` by dotted key."""
    values: dict[str, Any] = {}
    origin = "The recipe" if recipe is None else f"The recipe {recipe}"
    for layer in ([] if recipe is None else [_read(find_recipe(recipe))]) + list(nest(overrides)):
        for kind in _PLUGIN_KEYS:
            if isinstance(layer.get(kind), str | Path):
                layer[kind] = {"name": str(layer[kind])}
            if isinstance(layer.get(kind), Mapping):
                if "name" in layer[kind]:
                    values.pop(kind, None)  # one plugin's options mean nothing to another
                else:
                    values.setdefault(kind, {"name": Recipe.model_fields[kind].default.name})
        values = merge(values, layer)
    aggregator = Recipe.parse(values, origin).aggregator.record("aggregator")
    defaults = recorded_plugin("aggregator", aggregator).load().train_defaults
    resolved = Recipe.parse(merge({"train": defaults}, values), origin)
    if resolved.features is None and resolved.slides is None:
        raise ZooError("Training needs --slides, or --features that were extracted from them.")
    return resolved


def _read(path: Path) -> dict[str, Any]:
    values = read_yaml(path)
    for key in _PATH_KEYS:
        if isinstance(values.get(key), str):
            values[key] = path.parent / Path(values[key]).expanduser()
    # A section whose lines are all commented out is no section.
    return {key: value for key, value in values.items() if value is not None}
