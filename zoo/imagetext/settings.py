"""The keys of an image-text recipe that have flags. `zoo --help` reads them, with no torch."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema
from zoo.imagetext.data.settings import DataSettings
from zoo.registry.build import PluginChoice
from zoo.runs.settings import FREEZE_FLAG, RunSettings
from zoo.targets.settings import Calibration


def _as_share(value: Any) -> Any:
    return {"true": 1, "false": 0}.get(str(value).lower(), value)


_Share = Annotated[float, BeforeValidator(_as_share), Field(ge=0, le=1)]


class Freeze(Schema):
    """The share of each tower's weights that is not trained, counted from its input."""

    image: _Share = 0
    text: _Share = 0


class TextChoice(Schema):
    name: str = "emilyalsentzer/Bio_ClinicalBERT"  # on the Hub, or a folder
    # "medclip" is the mean over the first, second and last layers. Padding never counts.
    # "projection" is a public CLIP model's own embedding of as many tokens as it takes.
    pooling: Literal["mean", "cls", "medclip", "projection"] = "mean"
    max_tokens: PositiveInt = 77


class ImageTextSettings(RunSettings, DataSettings):
    trains = "image-text models"

    objective: Annotated[
        PluginChoice, Flag("medclip, clip or siglip. Several, as a,b, are compared.")
    ] = PluginChoice(name="medclip")
    image_tower: Annotated[PluginChoice, Flag("timm:NAME, hf:NAME or a folder.")] = PluginChoice(
        name="hf:microsoft/swin-tiny-patch4-window7-224"
    )
    text_tower: Annotated[TextChoice, Flag("A transformers model or a folder.")] = TextChoice()
    freeze: Annotated[Freeze, FREEZE_FLAG] = Freeze()
    probe: bool = True
    calibration: Calibration = True
