"""The recipe of a segmenter."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from zoo.contracts.records import PluginRecord
from zoo.core.settings.recipes import Values
from zoo.core.settings.schema import merge
from zoo.engine.monitor import Monitor
from zoo.masks.classes import as_texts
from zoo.masks.scoring.scorer import scorer_for
from zoo.registry.build import build
from zoo.runs.folded_recipe import FoldedRecipe
from zoo.runs.parent import Inheritance, as_choice, parent_of_kind
from zoo.segmentation.answering.judge import DICE, Judge, choose_monitor
from zoo.segmentation.images.crops import CropAugmentation
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.settings import SegmentationSettings

# One class is told from its background by a few pixels. Several are told apart by their colour and
# by what lies around them, which a pretrained encoder learns far sooner.
_NETWORK_FOR_SEVERAL = "timm-unet"
_FOR_SEVERAL: Values = {
    "image": {"colour": "rgb"},
    "crop": 192,
    "augment": {"zoom": (0.8, 1.25), "contrast": 0.3, "blur": 0.5, "noise": 0.15, "spots": 0.1},
}
_TRAINING_OF_SEVERAL: Values = {"batch_size": 4}


class SegmentationRecipe(FoldedRecipe, SegmentationSettings):
    plugin_keys: ClassVar[Mapping[str, str | None]] = {"segmenter": "segmenter", "loss": "loss"}
    method_key = "segmenter"
    path_keys = ("images", "masks", "region", "labels", "splits")
    searchable = ("segmenter", "loss", "train", "augment", "crop", "crops_per_epoch")

    family: str = "segmentation"
    image: Preparation = Preparation()
    augment: CropAugmentation = CropAugmentation()
    crop: Annotated[int, Field(ge=16, le=2048)] = 128  # its side, at the working size
    # By default, as many crops as have the area of the training images.
    crops_per_epoch: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_several_classes(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or not _lists_several(values):
            return values
        return merge(_FOR_SEVERAL | {"segmenter": {"name": _NETWORK_FOR_SEVERAL}}, values)

    @classmethod
    def default_plugin(cls, key: str, values: Values) -> str | None:
        if key == "segmenter" and _lists_several(values):
            return _NETWORK_FOR_SEVERAL
        return super().default_plugin(key, values)

    @classmethod
    def inheritance(cls, parent: str, written: Values) -> Inheritance:
        config = parent_of_kind(parent, SegmentationModel, cls.trains).config
        image = {f"image.{key}": value for key, value in config.image.model_dump().items()}
        fixed = {"segmenter": as_choice(config.segmenter), "image.colour": config.image.colour}
        return Inheritance(fixed, image)

    def without_parent(self) -> Self:
        return super().without_parent().model_copy(update={"freeze": False})

    def plugin_defaults(self) -> Values:
        own = {"train": _TRAINING_OF_SEVERAL} if self.class_count > 1 else {}
        return merge(super().plugin_defaults(), own)

    @classmethod
    def compared_keys(cls) -> tuple[str, ...]:
        return "segmenter", "loss"

    def check(self, written: Values) -> None:
        self.check_freeze(self.freeze)
        self.plugins()
        scorer_for(self.scoring(self.judged_column))

    def make_monitor(self) -> Monitor:
        return choose_monitor(self.monitor or DICE)

    @property
    def judged_column(self) -> str:
        """The column that chooses the threshold. The loss does not depend on one, so Dice does."""
        return DICE if (figure := self.make_monitor().figure) == "loss" else figure

    def judge(self) -> Judge:
        return Judge(self.judged_column, self.metric_options, self.class_names)

    def plugins(self) -> list[PluginRecord]:
        return [self.plugin("segmenter"), self.plugin("loss"), *self.judge().scorer.plugins]

    def downloads(self) -> dict[str, Callable[[], object]]:
        record, channels = self.plugin("segmenter"), self.image.channels
        return {
            repr(record): lambda: build("segmenter", record, in_channels=channels).load_pretrained()
        }


def _lists_several(values: Mapping[str, Any]) -> bool:
    return len(as_texts(values.get("reference_classes", ()))) > 1
