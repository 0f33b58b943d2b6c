"""The keys that families share and that have flags. `zoo --help` reads them, and needs no torch."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from zoo.cohort.settings import AllowLeaks
from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import FullPath, Schema
from zoo.registry.build import PluginChoice

EncoderChoice = Annotated[
    PluginChoice, Flag("resnet50, a preset such as uni, timm:NAME, hf:NAME, or a folder.")
]
FREEZE_FLAG = Flag("Train only the head, or the projections, as a CPU can.", takes=bool)


def _as_text(name: Any) -> Any:
    return str(name) if isinstance(name, Path) else name


class RunSettings(Schema):
    """Those of every recipe.

    Attributes:
        trains: What help and messages call the family's models, such as "segmenters".
    """

    trains: ClassVar[str] = "models"

    family: Annotated[str, Flag("By default, found from the keys given.")] = ""
    monitor: Annotated[
        str | None, Flag("The validation figure that chooses the model, such as auc or cldice.")
    ] = None
    seed: Annotated[NonNegativeInt, Flag("For the split and for training.")] = 0
    seeds: Annotated[
        PositiveInt, Flag("Train each fold this many times, so intervals include that luck.")
    ] = 1
    start_from: Annotated[
        str | None,
        BeforeValidator(_as_text),
        Flag("Fine-tune this model: a name from zoo list, a folder or hf://.", metavar="MODEL"),
    ] = None
    from_scratch: bool = True  # whether a run with a parent also trains without it, to compare


class FoldSettings(RunSettings):
    """Those of a recipe that can be cross-validated."""

    splits: Annotated[
        FullPath | None,
        Flag("An earlier run's splits.csv; or CLAM's or TransMIL's, or a folder of them."),
    ] = None
    folds: Annotated[PositiveInt | None, Flag("Cross-validate by patient. 4 gives 60:15:25.")] = (
        None
    )
    fold_by: Annotated[
        str | None, Flag("Hold out whole groups, such as hospitals.", metavar="COLUMN")
    ] = None
    allow_leaks: AllowLeaks = False
