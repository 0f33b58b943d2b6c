"""The keys of a classifier's recipe that have flags. `zoo --help` reads them, with no torch."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from zoo.cohort.settings import (
    TARGET_FLAG,
    ImageFolder,
    OutcomeColumns,
    ReportBy,
    TableSettings,
    with_commas,
)
from zoo.core.settings.flags import Flag, InnerFlags
from zoo.core.settings.schema import FullPath, Schema, as_list
from zoo.registry.build import PluginChoice
from zoo.runs.settings import FREEZE_FLAG, EncoderChoice, FoldSettings
from zoo.slides.records import MPP_FLAG, TILE_SIZE_FLAG
from zoo.targets.settings import TargetSettings

Places = Annotated[tuple[FullPath, ...], BeforeValidator(as_list)]  # folders, zips or tables


class TileScale(Schema):
    """What the tiles show. Slides are cut at this scale for the trained encoder, by default."""

    mpp: Annotated[Annotated[float, Field(ge=0.05, le=50)] | None, MPP_FLAG] = None
    # By default the tiles' own or, for whole images, the encoder's.
    tile_size: Annotated[Annotated[int, Field(ge=16, le=4096)] | None, TILE_SIZE_FLAG] = None


class TileSet(OutcomeColumns, TableSettings):
    """Where labelled tiles or images are, for training or for scoring a saved model."""

    tiles: Annotated[
        Places,
        Flag("A folder or zip of tiles with a subfolder a label, or a table.", takes=list[Path]),
    ] = ()
    images: ImageFolder = None
    target: Annotated[str, BeforeValidator(with_commas), TARGET_FLAG] = "label"
    report_by: ReportBy = ()


class TileSettings(TargetSettings, FoldSettings, TileSet):
    trains = "image classifiers"

    tiling: Annotated[TileScale, InnerFlags(("mpp", "tile_size"))] = TileScale()
    encoder: EncoderChoice = PluginChoice(name="timm:resnet18.a1_in1k")
    freeze: Annotated[bool, FREEZE_FLAG] = False
