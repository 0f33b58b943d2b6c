"""The recipe of a classifier of tiles or whole images."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import Field

from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.settings.recipes import Values
from zoo.engine.monitor import Monitor
from zoo.images.stain import TileAugmentation
from zoo.registry.build import build
from zoo.runs.folded_recipe import FoldedRecipe
from zoo.runs.parent import Inheritance, LendsEncoder, as_choice, load_parent, misfit
from zoo.targets.choice import check_batch_size, chosen_target
from zoo.tiles.data.files import Unit
from zoo.tiles.data.whole_images import label_columns_of, target_kind_of
from zoo.tiles.settings import Places, TileSettings


class _WholeImages:
    """The defaults for whole images, which are fewer than tiles and may be of any kind."""

    train_defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 10,
        "patience": 4,
        "batch_size": 32,
        "lr": 1e-4,
        "weight_decay": 0.01,
        "schedule": "cosine",
        "warmup_epochs": 1.0,
        "clip_norm": 1.0,
    }
    search_space: ClassVar[Mapping[str, Any]] = {"train.lr": {"log": (1e-5, 1e-3)}}
    augment: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(["stain", "flip", "jitter"], "auto"),
        **dict.fromkeys(["blur", "jpeg"], 0),
    }


class TileRecipe(FoldedRecipe, TileSettings):
    plugin_keys: ClassVar[Mapping[str, str | None]] = {"encoder": "encoder", "target_kind": None}
    path_keys = ("tiles", "validation_tiles", "test_tiles", "images", "labels", "splits")
    searchable = (
        *("encoder", "freeze", "train", "augment"),
        *("hard_negatives", "class_weights", "learn_norm"),
    )
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 10,
        "patience": None,
        "batch_size": 64,
        "lr": 3e-4,
        "weight_decay": 0.01,
        "schedule": "cosine",
        "warmup_epochs": 0.5,
        "clip_norm": 5.0,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        "train.lr": {"log": (3e-5, 3e-3)},
        "augment.stain": (0.0, 0.1, 0.25),
    }

    family: str = "tiles"
    validation_tiles: Places = ()
    test_tiles: Places = ()
    augment: TileAugmentation = TileAugmentation()
    # Further draws in each epoch from the negative tiles, as a share of all training tiles.
    hard_negatives: float = Field(default=0.0, ge=0, le=10)
    # Whether batch norm learns new statistics. The result then depends on the number of workers.
    learn_norm: bool = False

    @property
    def unit(self) -> Unit:
        return "image" if self.images else "tile"

    @property
    def fits_head_first(self) -> bool:
        """Whether the first epoch fits the head to the frozen encoder's features."""
        return bool(self.images) or self.freeze

    @classmethod
    def inheritance(cls, parent: str, written: Values) -> Inheritance:
        model = load_parent(parent)
        if not isinstance(model, LendsEncoder):
            raise misfit(model, cls.trains)
        stated = model.config.model_dump(include={"unit", "tile_size", "mpp"})
        scale = {}
        if stated.pop("unit", None) == ("image" if written.get("images") else "tile"):
            scale = {f"tiling.{key}": value for key, value in stated.items() if value}
        return Inheritance({"encoder": as_choice(model.encoder_origin())}, scale)

    def without_parent(self) -> Self:
        scratch = super().without_parent()
        if self.encoder.name == "imported":  # it has no weights but its classifier's
            usual = TileRecipe.model_fields["encoder"].default
            return scratch.model_copy(update={"encoder": usual})
        return scratch

    def new_target(self) -> Target:
        return chosen_target(dict(self))

    def method_class(self) -> Any:
        return _WholeImages if self.images else type(self)

    def plugin_defaults(self) -> Values:
        """For whole images, the tables show what there is to learn, unless the user has said."""
        defaults, given = super().plugin_defaults(), self.model_fields_set
        if not self.images or self.tiles:
            return defaults
        defaults["augment"] = _WholeImages.augment
        if self.outcome_columns():
            kind = "survival"
        else:
            defaults["target"] = self.target if "target" in given else label_columns_of(self)
            if "target_kind" in given or self.order:
                return defaults
            kind = target_kind_of(self, defaults["target"])
        return defaults | {"target_kind": {"name": kind}}

    def make_monitor(self) -> Monitor:
        return Monitor.choose(self.monitor, self.new_target().monitored)

    def check(self, written: Values) -> None:
        if self.images and (self.tiles or self.validation_tiles or self.test_tiles):
            raise ZooError("--images is for whole images, and --tiles for tiles. Give one of them.")
        if not (self.tiles or self.images):
            raise ZooError(
                "Give --tiles: a folder or zip with a subfolder a label, or a table. For whole "
                "images, give --images and --labels."
            )
        if (self.validation_tiles or self.test_tiles) and not self.split.column:
            raise ZooError(
                "validation_tiles and test_tiles supply a split. Leave split.column set."
            )
        check_batch_size(self.new_target(), self.train.batch_size, self.unit)

    def plugins(self) -> list[PluginRecord]:
        return [self.plugin("encoder")]

    def downloads(self) -> dict[str, Callable[[], object]]:
        record = self.plugin("encoder")
        return {repr(record): partial(build, "encoder", record)}
