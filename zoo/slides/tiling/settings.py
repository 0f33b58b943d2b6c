"""The settings of `zoo tiles`. `zoo --help` reads them, and needs no torch."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Names, Schema
from zoo.slides.records import Tiling


class CutSettings(Schema):
    """Which tiles are written, as `zoo.cut_tiles` describes it."""

    tiling: Tiling = Tiling()
    annotation_classes: Names = ()
    background: Annotated[
        str | None, Flag("Also take the unmarked tissue, with this label.", metavar="LABEL")
    ] = None
    min_share: Annotated[
        float, Field(gt=0, le=1), Flag("The share of a tile that must be marked.")
    ] = 0.75
    per_label: Annotated[PositiveInt, Flag("The most tiles of one label from one slide.")] = 500
    seed: Annotated[NonNegativeInt, Flag("For drawing those tiles.")] = 0

    @field_validator("tiling")
    @classmethod
    def _has_one_scale(cls, tiling: Tiling) -> Tiling:
        if tiling.coarser:
            raise ValueError("Labelled tiles have one resolution, so give one --mpp")
        return tiling
