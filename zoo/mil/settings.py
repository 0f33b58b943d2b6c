"""The keys of a slide model's recipe. `zoo --help` reads them, and needs no torch."""

from typing import Annotated, Literal

from pydantic import PositiveInt

from zoo.cohort.settings import OutcomeColumns, SlideTables
from zoo.core.settings.flags import Flag, InnerFlags
from zoo.core.settings.schema import FullPath, Names
from zoo.registry.build import PluginChoice
from zoo.runs.settings import FREEZE_FLAG, EncoderChoice, FoldSettings
from zoo.slides.records import Tiling
from zoo.targets.settings import TargetSettings


class CohortSettings(OutcomeColumns, SlideTables):
    """Where labelled slides are, for training or for scoring a saved model."""

    features: Annotated[
        FullPath | None,
        Flag(
            "A folder or table of feature files, or hf://datasets/ORG/REPO/PATH. Training on "
            "--slides keeps theirs there."
        ),
    ] = None
    slides: Annotated[FullPath | None, Flag("A folder or table of slides.")] = None
    slide_mpp: Annotated[
        float | None, Flag("Microns per pixel of the slides that do not state theirs.")
    ] = None


class SlideSettings(TargetSettings, FoldSettings, CohortSettings):
    trains = "slide models"

    tiling: Annotated[Tiling, InnerFlags(("mpp", "tile_size"))] = Tiling()
    encoder: EncoderChoice = PluginChoice(name="resnet50")
    features_from: Annotated[
        PluginChoice | None,
        Flag("Declare the encoder of features with no record. Needs --mpp and --tile-size."),
    ] = None
    aggregator: Annotated[
        PluginChoice, Flag("The method. Several, as a,b or all, are compared or searched.")
    ] = PluginChoice(name="transmil")
    freeze: Annotated[bool, FREEZE_FLAG] = False
    standardize: bool = False
    local_evidence: Annotated[bool, Flag("For small findings: pool tiles that lie together.")] = (
        False
    )
    max_tiles: Annotated[PositiveInt | None, Flag("Sample larger bags down, in training.")] = None
    bag: Annotated[
        Literal["slide", "patient"], Flag("patient pools a patient's slides in one bag.")
    ] = "slide"
    covariates: Annotated[
        Names, Flag("Columns that the model takes too, such as age,sex.", metavar="A,B")
    ] = ()
    site_column: Annotated[
        str | None, Flag("The column of hospitals, to check whether they give the label away.")
    ] = None
    shown_slides: FullPath | None = None  # beside `features`: slides that serve only for pictures
