"""The recipe of an image-text model, and how defaults, a file and overrides combine."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from zoo.contracts.objective import Objective
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.recipes import Values, lay_over, located, nest, read_recipe
from zoo.core.schema import FullPath, Schema, merge
from zoo.engine.settings import TrainSettings
from zoo.imagetext.config import SIDES
from zoo.imagetext.data.sources import Names, Patients, Source
from zoo.imagetext.data.splits import SplitSettings
from zoo.imagetext.towers import TextChoice
from zoo.registry.build import PluginChoice, recorded_plugin

_DEFAULT_NAMES = {
    "objective": "medclip",
    "image_tower": "hf:microsoft/swin-tiny-patch4-window7-224",
    "text_tower": TextChoice().name,
}
_PATH_KEYS = ("images", "labels", "reports", "vocabulary", "prompts", "cache")
_FINE_TUNING = {"lr": 2e-5, "epochs": 10, "patience": 3, "batch_size": 32, "clip_norm": 1.0}


def _as_share(value: Any) -> Any:
    return {"true": 1, "false": 0}.get(str(value).lower(), value)


_Share = Annotated[float, BeforeValidator(_as_share), Field(ge=0, le=1)]


class Freeze(Schema):
    """The share of each tower's weights that is not trained, from the input's side."""

    image: _Share = 0
    text: _Share = 0


class DataSettings(Schema):
    """The data, and how a model is judged on them: for training, or for a saved model."""

    sources: tuple[Source, ...] = ()
    # One or two more sources, as flags give them.
    images: FullPath | None = None
    labels: FullPath | None = None
    reports: FullPath | None = None
    target: str | None = None
    case_column: str | None = None

    exclude: Patients = ()
    split: SplitSettings = SplitSettings()
    prompts: dict[str, Any] | FullPath | None = None
    findings: Names = ()
    probe: bool = False
    fine_tune: bool = False
    fine_tuning: Annotated[
        TrainSettings, BeforeValidator(lambda x: _FINE_TUNING | x if isinstance(x, dict) else x)
    ] = TrainSettings.model_validate(_FINE_TUNING)
    micro_batch: PositiveInt = 16
    seed: NonNegativeInt = 0

    def all_sources(self) -> list[Source]:
        sources, table = list(self.sources), self.labels or self.reports
        if self.images and not table:
            raise ZooError("--images needs a table that names them: --labels, or --reports.")
        if table:
            named = {"label_column": self.target, "case_column": self.case_column}
            sources.append(Source(table=(table,), images=self.images, **named))  # type: ignore[arg-type]
        if self.labels and self.reports:
            sources.append(Source(table=(self.reports,)))
        if not sources:
            raise ZooError("Give --images with --labels or --reports, or a recipe with 'sources'.")
        return sources


class Recipe(DataSettings):
    format_version: int = Field(default=1, ge=1, le=1)
    objective: PluginChoice = PluginChoice(name=_DEFAULT_NAMES["objective"])
    image_tower: PluginChoice = PluginChoice(name=_DEFAULT_NAMES["image_tower"])
    text_tower: TextChoice = TextChoice()
    freeze: Freeze = Freeze()
    embed_dim: PositiveInt = 512
    dropout: float = Field(default=0.0, ge=0, lt=1)  # on the features, before each projection
    balance: bool = True
    augment: bool = True
    flip: bool = False
    vocabulary: FullPath | None = None
    cache: FullPath | None = None
    probe: bool = True
    train: TrainSettings = TrainSettings()
    caveat: str = "Trained and measured on these sources alone. Research use only."

    def objective_class(self) -> type[Objective]:
        return recorded_plugin("objective", self.objective.record("objective")).load()

    def tower(self, side: str) -> PluginRecord | TextChoice:
        if side == "image":
            return self.image_tower.record("encoder")
        name = self.text_tower.name.removeprefix("hf:")
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return self.text_tower.model_copy(update={"name": name})

    def is_frozen(self, side: str) -> bool:
        return getattr(self.freeze, side) == 1

    def plugins(self) -> list[PluginRecord]:
        return [self.objective.record("objective"), self.image_tower.record("encoder")]

    def resolved(self) -> Values:
        """Every value spelled out, plugin options included, as a run folder keeps it."""
        values = {"format_version": self.format_version} | self.model_dump(mode="json")
        for key, plugin in zip(("objective", "image_tower"), self.plugins(), strict=True):
            values[key] = {"name": plugin.name} | plugin.options
        return values | {"text_tower": self.tower("text").model_dump()}


def read_values(recipe: PathLike | None, overrides: Mapping[str, Any]) -> tuple[Values, str]:
    """What the user wrote, as yet unchecked, and what to call it in a message."""
    values, origin, folder = read_recipe(recipe, _PATH_KEYS)
    for section in (
        values,
        *(values["sources"] if isinstance(values.get("sources"), list) else []),
    ):
        if isinstance(section, dict):
            _locate_source(section, folder, is_source=section is not values)
    return override(_lay_over({}, values), overrides), origin


def override(values: Values, dotted: Mapping[str, Any]) -> Values:
    return reduce(_lay_over, nest(dotted), dict(values))


def make_recipe(values: Values, origin: str) -> Recipe:
    """Over the objective's defaults, and without the sections that only a search reads."""
    values = {key: each for key, each in values.items() if key not in ("search", "tune")}
    defaults = Recipe.parse(values, origin).objective_class().train_defaults
    recipe = Recipe.parse(merge({"train": defaults}, values), origin)
    recipe.all_sources()
    return recipe


def data_settings(values: Values, origin: str) -> DataSettings:
    """A training recipe serves too, and what it says of training is passed over."""
    unused = (Recipe.model_fields.keys() - DataSettings.model_fields.keys()) | {"search", "tune"}
    return DataSettings.parse({k: x for k, x in values.items() if k not in unused}, origin)


def _lay_over(values: Values, layer: Values) -> Values:
    if "freeze" in layer and not isinstance(layer["freeze"], Mapping):
        layer["freeze"] = dict.fromkeys(SIDES, layer["freeze"])
    return lay_over(values, layer, _DEFAULT_NAMES)


def _locate_source(section: Values, folder: Path, *, is_source: bool) -> None:
    """A list under `exclude` is of patients, and a word under `split` is a role, not a file."""
    if isinstance(section.get("exclude"), str):
        section["exclude"] = located(section["exclude"], folder)
    if is_source:
        section.update(
            {k: located(section[k], folder) for k in ("table", "images") if k in section}
        )
        if isinstance(lists := section.get("split"), dict):
            section["split"] = {role: located(file, folder) for role, file in lists.items()}
