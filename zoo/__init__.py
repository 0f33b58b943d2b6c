"""A model zoo for medical imaging.

The public names are imported on first use, so that `import zoo` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo import testing as testing
    from zoo.api import create as create
    from zoo.api import evaluate as evaluate
    from zoo.api import extract as extract
    from zoo.api import import_checkpoint as import_checkpoint
    from zoo.api import label as label
    from zoo.api import load as load
    from zoo.api import publish as publish
    from zoo.api import pull as pull
    from zoo.api import score as score
    from zoo.api import score_files as score_files
    from zoo.api import train as train
    from zoo.api import tune as tune
    from zoo.contracts.aggregator import Aggregator as Aggregator
    from zoo.contracts.aggregator import BagOutput as BagOutput
    from zoo.contracts.encoder import Encoder as Encoder
    from zoo.contracts.encoder import weights_hash as weights_hash
    from zoo.contracts.evaluator import Evaluator as Evaluator
    from zoo.contracts.masks import Mask as Mask
    from zoo.contracts.masks import MaskPair as MaskPair
    from zoo.contracts.masks import Undefined as Undefined
    from zoo.contracts.objective import Objective as Objective
    from zoo.contracts.objective import ObjectiveOutput as ObjectiveOutput
    from zoo.contracts.pretrained import explain_failure as explain_failure
    from zoo.contracts.pretrained import load_transformers as load_transformers
    from zoo.contracts.pretrained import quiet_transformers as quiet_transformers
    from zoo.contracts.pretrained import read_license as read_license
    from zoo.contracts.records import EncoderRecord as EncoderRecord
    from zoo.core.errors import NoTissueError as NoTissueError
    from zoo.core.errors import ZooError as ZooError
    from zoo.engine.results import Evaluation as Evaluation
    from zoo.engine.results import Run as Run
    from zoo.imagetext.model import ImageTextModel as ImageTextModel
    from zoo.imagetext.model import ZeroShot as ZeroShot
    from zoo.mil.model import SlideModel as SlideModel
    from zoo.mil.prediction import Prediction as Prediction
    from zoo.registry.models import list_models as list_models
    from zoo.registry.plugins import list_plugins as list_plugins
    from zoo.store.publication import Publication as Publication

_HOMES = {
    "create": "zoo.api",
    "evaluate": "zoo.api",
    "extract": "zoo.api",
    "import_checkpoint": "zoo.api",
    "label": "zoo.api",
    "load": "zoo.api",
    "publish": "zoo.api",
    "pull": "zoo.api",
    "score": "zoo.api",
    "score_files": "zoo.api",
    "train": "zoo.api",
    "tune": "zoo.api",
    "Aggregator": "zoo.contracts.aggregator",
    "BagOutput": "zoo.contracts.aggregator",
    "Encoder": "zoo.contracts.encoder",
    "weights_hash": "zoo.contracts.encoder",
    "Evaluator": "zoo.contracts.evaluator",
    "Mask": "zoo.contracts.masks",
    "MaskPair": "zoo.contracts.masks",
    "Undefined": "zoo.contracts.masks",
    "Objective": "zoo.contracts.objective",
    "ObjectiveOutput": "zoo.contracts.objective",
    "explain_failure": "zoo.contracts.pretrained",
    "load_transformers": "zoo.contracts.pretrained",
    "quiet_transformers": "zoo.contracts.pretrained",
    "read_license": "zoo.contracts.pretrained",
    "EncoderRecord": "zoo.contracts.records",
    "NoTissueError": "zoo.core.errors",
    "ZooError": "zoo.core.errors",
    "Evaluation": "zoo.engine.results",
    "Run": "zoo.engine.results",
    "ImageTextModel": "zoo.imagetext.model",
    "ZeroShot": "zoo.imagetext.model",
    "SlideModel": "zoo.mil.model",
    "Prediction": "zoo.mil.prediction",
    "list_models": "zoo.registry.models",
    "list_plugins": "zoo.registry.plugins",
    "Publication": "zoo.store.publication",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("medzoo")
    if name == "testing":
        return import_module("zoo.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
