"""The keys of a segmenter's recipe that have flags. `zoo --help` reads them, with no torch."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from zoo.cohort.settings import ImageFolder, TableSettings
from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import FullPath
from zoo.masks.classes import ClassSpellings, MaskClass, parse_classes, parse_value
from zoo.masks.settings import IgnoredClasses, Listed, ReferenceThreshold
from zoo.registry.build import PluginChoice
from zoo.runs.settings import FREEZE_FLAG, FoldSettings

_REPORTED = ("pixel", "overlap", "ranking", "surface", "structure", "centerline", "cldice", "betti")


class TracedSet(TableSettings):
    """Where photographs and their masks are, for training or for scoring a saved model."""

    images: ImageFolder = None
    masks: Annotated[
        FullPath | None, Flag("The folder of reference masks, named as the images.")
    ] = None
    region: Annotated[
        FullPath | None,
        Flag("A folder of field-of-view masks, or one for all. By default they are found."),
    ] = None
    reference_threshold: ReferenceThreshold = None
    reference_classes: Annotated[
        ClassSpellings,
        Flag(
            "For masks with class numbers or colours: the classes, as 1,2 or artery=red,vein=blue. "
            "1+2 joins two values into one class, and any joins all.",
            spelling="--reference-class",
        ),
    ] = ()
    ignored_classes: IgnoredClasses = ()
    metrics: Annotated[
        tuple[str, ...], Listed, Flag("The evaluators of the test.", metavar="A,B")
    ] = _REPORTED
    metric_options: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="after")
    def _classes_go_together(self) -> Self:
        if len(self.classes) > 1 and self.reference_threshold is not None:
            raise ValueError("--reference-threshold makes one class, and several are listed")
        values = {value for one in self.classes for value in one.values}
        if both := [one for one in self.ignored_classes if parse_value(one) in values]:
            raise ValueError(f"{both[0]} is in both --reference-class and --ignore-class")
        return self

    @property
    def classes(self) -> list[MaskClass]:
        """The classes that are listed. Black and white masks need none."""
        return parse_classes(self.reference_classes)

    @property
    def class_names(self) -> list[str]:
        """The names of the classes, if there are several."""
        return [one.name for one in self.classes] if self.class_count > 1 else []

    @property
    def class_count(self) -> int:
        return max(1, len(self.reference_classes))

    def scoring(self, *more: str) -> dict[str, Any]:
        """The settings of a scorer with the test's evaluators, and those of further columns."""
        return {"metrics": [*self.metrics, *more], "options": self.metric_options}


class SegmentationSettings(FoldSettings, TracedSet):
    trains = "segmenters"

    segmenter: Annotated[
        PluginChoice, Flag("unet, or timm-unet:NAME. Several classes get timm-unet.")
    ] = PluginChoice(name="unet")
    loss: Annotated[
        PluginChoice, Flag("dice, cldice or skeleton-recall. Several, as a,b, are compared.")
    ] = PluginChoice(name="dice")
    freeze: Annotated[bool, FREEZE_FLAG] = False
