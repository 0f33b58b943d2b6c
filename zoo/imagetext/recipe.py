"""The recipe of an image-text model."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar, Self, cast

from pydantic import Field, PositiveInt

from zoo.cohort.patients.groups import locate_groups
from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Monitored
from zoo.core.errors import ZooError
from zoo.core.progress import quietly
from zoo.core.settings.recipes import Values, located
from zoo.core.settings.schema import FullPath, as_list
from zoo.core.tables.table import Table, read_table
from zoo.imagetext.config import SIDES, Side
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network.public_parts import tower_choice
from zoo.imagetext.network.towers import build_tower
from zoo.imagetext.public.checkpoint import lasting_name
from zoo.imagetext.settings import ImageTextSettings, TextChoice
from zoo.labeler.reports import text_columns
from zoo.registry.build import PluginChoice
from zoo.runs.draft import Draft
from zoo.runs.parent import Inheritance, as_choice, parent_of_kind
from zoo.runs.recipe import Recipe

_SET_BY_A_CHECKPOINT = {"image_tower", "text_tower", "embed_dim"}
# An objective's own rate suits pretrained towers, and would barely move two new projections.
_PROJECTIONS_ALONE = {"lr": 1e-3, "epochs": 20}
_SENTENCE = re.compile(r"\w+ \w+\.|(\w+ ){4}\w")  # two words and a full stop, or five words


class ImageTextRecipe(Recipe, ImageTextSettings):
    plugin_keys: ClassVar[Mapping[str, str | None]] = {
        "objective": "objective",
        "image_tower": "encoder",
        "text_tower": None,
    }
    method_key = "objective"
    path_keys = ("images", "labels", "reports", "vocabulary", "prompts", "cache")
    data_keys = ("start_from", "image_tower", "text_tower", "freeze")
    searchable = (
        *(*data_keys, "objective", "train", "micro_batch"),
        *("embed_dim", "dropout", "balance", "augment", "flip"),
    )
    monitored: ClassVar[Monitored] = {"auc": ("AUC", "max")}

    family: str = "imagetext"
    embed_dim: PositiveInt = 512
    dropout: float = Field(default=0.0, ge=0, lt=1)  # on the features, before each projection
    balance: bool = True
    augment: bool = True
    flip: bool = False
    vocabulary: FullPath | None = None
    cache: FullPath | None = None
    caveat: str = "Trained and measured on these sources alone. Research use only."

    @classmethod
    def locate(cls, values: Values, folder: Path) -> None:
        super().locate(values, folder)
        listed = values["sources"] if isinstance(values.get("sources"), list) else []
        sources = [source for source in listed if isinstance(source, dict)]
        for section in (values, *sources):
            if isinstance(section.get("exclude"), str):  # a list holds patients, not files
                section["exclude"] = located(section["exclude"], folder)
        for source in sources:
            locate_groups(source, folder)
            source |= {k: located(source[k], folder) for k in ("table", "images") if k in source}
            if isinstance(lists := source.get("split"), dict):  # a word is a role, not a file
                source["split"] = {role: located(file, folder) for role, file in lists.items()}

    @classmethod
    def expand(cls, layer: Values) -> Values:
        """Apply a single value under `freeze` to both towers."""
        if isinstance(layer.get("freeze", {}), Mapping):
            return layer
        return layer | {"freeze": dict.fromkeys(SIDES, layer["freeze"])}

    @classmethod
    def inheritance(cls, parent: str, written: Values) -> Inheritance:
        """By default, a model of zoo's own goes on with its objective and its frozen towers."""
        model = parent_of_kind(parent, ImageTextModel, cls.trains)
        if _is_public(model):
            return Inheritance()
        config = model.config
        frozen = {f"freeze.{side}": 1 for side in SIDES if side not in config.stored}
        return Inheritance(defaults={"objective": as_choice(config.objective), **frozen})

    @property
    def parent(self) -> ImageTextModel | None:
        if not self.start_from:
            return None
        return parent_of_kind(self.start_from, ImageTextModel, self.trains)

    @property
    def starts_from_public(self) -> bool:
        """Whether its parent is a checkpoint of transformers or open_clip."""
        return (parent := self.parent) is not None and _is_public(parent)

    def without_parent(self) -> Self:
        """The parent's towers as they were before its training, under new projections."""
        if (parent := self.parent) is None or _is_public(parent):
            raise ZooError("A public checkpoint has no towers from before its training")
        image = PluginChoice(**as_choice(parent.encoder_origin()))
        text, width = parent.config.towers["text"].choice, parent.config.embed_dim
        changes = {"image_tower": image, "text_tower": text, "embed_dim": width}
        return super().without_parent().model_copy(update=changes)

    def check(self, written: Values) -> None:
        self.all_sources()
        if self.start_from and (also := sorted(written.keys() & _SET_BY_A_CHECKPOINT)):
            raise ZooError(f"--start-from brings its own towers and width. Leave out {also[0]}.")

    def plugin_defaults(self) -> Values:
        defaults = super().plugin_defaults()
        if all(map(self.is_frozen, SIDES)) and not self.starts_from_public:
            defaults["train"] = {**defaults["train"], **_PROJECTIONS_ALONE}
        return defaults

    def output_keys(self) -> tuple[str, ...]:
        return ("cache",)

    def tower(self, side: Side) -> PluginRecord | TextChoice:
        if self.starts_from_public:
            return tower_choice(str(self.start_from), side)
        if parent := self.parent:
            return parent.tower_choice(side)
        if side == "image":
            return self.plugin("image_tower")
        name = self.text_tower.name.removeprefix("hf:")
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return self.text_tower.model_copy(update={"name": name})

    def is_frozen(self, side: str) -> bool:
        return getattr(self.freeze, side) == 1

    def downloads(self) -> dict[str, Callable[[], object]]:
        return {repr(tower): partial(build_tower, tower) for tower in map(self.tower, SIDES)}

    def plugins(self) -> list[PluginRecord]:
        return [*super().plugins(), cast(PluginRecord, self.tower("image"))]

    def resolved(self) -> Values:
        values = super().resolved()
        for key in ("objective", "image_tower"):  # `hf:NAME` is stored as `hf`, with a source
            values[key]["name"] = self.plugin(key).name
        if self.start_from:
            values = {key: values[key] for key in values if key not in _SET_BY_A_CHECKPOINT}
            if self.starts_from_public:
                values["start_from"] = lasting_name(self.start_from)
            return values
        return values | {"text_tower": self.tower("text").model_dump()}


def _is_public(model: ImageTextModel) -> bool:
    return model.folder is None  # such a checkpoint is opened with no folder in zoo's format


def has_no_reports(draft: Draft) -> bool:
    """Whether a recipe names a column to predict, or gives images whose tables hold no prose."""
    values = draft.values
    if not values.get("images") or values.get("reports") or values.get("sources"):
        return False
    if values.get("target"):
        return True
    with quietly():  # the tables are read again, and then say what they pass over
        tables = [read_table(path) for path in as_list(values.get("labels") or [])]
    return not any(map(_has_prose, tables))


def _has_prose(table: Table) -> bool:
    """A column called `findings` may hold a report, or only the names of some findings."""
    columns = text_columns(table, ())
    return any(_SENTENCE.search(row[at]) for row in table.rows.values() for at in columns)
