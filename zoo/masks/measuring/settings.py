"""The settings of `zoo measure`. `zoo --help` reads them."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema
from zoo.masks.classes import ClassSpellings
from zoo.masks.settings import Listed

DEFAULT_MODEL = "unet-chasedb1"


class MeasureSettings(Schema):
    """The keywords of `zoo.measure` that decide an image's figures."""

    mpp: Annotated[
        float | None,
        Field(gt=0, allow_inf_nan=False),
        Flag("Microns a pixel, to have lengths in microns."),
    ] = None
    metrics: Annotated[
        tuple[str, ...], Listed, Flag("Only these measures, such as length,calibre.", metavar="A,B")
    ] = ()
    options: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    classes: Annotated[
        ClassSpellings,
        Flag(
            "For masks: the classes, as artery=1,vein=2 or artery=red,vein=blue. Default: all.",
            spelling="--class",
        ),
    ] = ()
    threshold: Annotated[
        float | None, Flag("For masks that are score maps: foreground from this value.")
    ] = None

    @model_validator(mode="after")
    def _one_kind_of_mask(self) -> Self:
        if self.classes and self.threshold is not None:
            raise ValueError("--class is for label maps and --threshold for score maps. Give one")
        return self
