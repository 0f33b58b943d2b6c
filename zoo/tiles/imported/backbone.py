"""The encoder plugin `imported`: the backbone of another library's tile classifier."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt
from safetensors.torch import save_file
from torch import Tensor, nn

from zoo.contracts.encoder import PILLOW_BILINEAR, Encoder, weights_hash
from zoo.contracts.records import EncoderRecord
from zoo.contracts.weights.pretrained import explain_failure
from zoo.contracts.weights.strict_loading import load_strictly
from zoo.core.errors import ZooError
from zoo.core.files import read_json, write_json
from zoo.core.settings.schema import Schema
from zoo.store.folder import CONFIG, WEIGHTS, read_weights


class BackboneConfig(Schema):
    """The `config.json` of a backbone. `zoo.TileClassifier` describes its keys."""

    library: Literal["timm", "torchvision"]
    architecture: str
    dim: PositiveInt
    resize: PositiveInt | None
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    license: str

    def network(self) -> nn.Module:
        """The network, with random weights."""
        network = _of_timm if self.library == "timm" else _of_torchvision
        if (built := network(self.architecture)) is None:
            raise ZooError(
                f"{self.library} has no network '{self.architecture}', and code that comes with a "
                "model is never run. A layout plugin can read it as one that is known."
            )
        return built.eval()

    def write(self, folder: Path, weights: Mapping[str, Tensor]) -> None:
        write_json(folder / CONFIG, self.model_dump(mode="json"))
        save_file({key: weights[key].cpu().contiguous() for key in weights}, folder / WEIGHTS)


class ImportedBackbone(Encoder):
    """The backbone of an imported tile classifier, with its authors' preprocessing.

    To encode tiles with it, give the classifier's own name or folder as the encoder.

    Args:
        source: The subfolder `backbone` of the classifier's folder.
    """

    def __init__(self, *, source: str) -> None:
        super().__init__()
        with explain_failure(source):
            file = Path(source, CONFIG)
            self.config = config = BackboneConfig.parse(read_json(file), file)
        self.network = config.network()
        load_strictly(self.network, read_weights(Path(source)), f"{source} is damaged")
        self.record = EncoderRecord(
            weights_sha256=weights_hash(self.network),
            pooling="the model's own",
            interpolation=PILLOW_BILINEAR if config.resize else None,
            **config.model_dump(exclude={"library", "architecture"}),
        )
        self.suits_onnx = config.library == "torchvision" and not config.resize

    @classmethod
    def describe_source(cls, **options: Any) -> None:
        return None  # the card names the classifier itself

    def forward(self, tiles: Tensor) -> Tensor:
        output = self.network(self.preprocess(tiles))
        return output.mean(dim=(2, 3)) if self.config.library == "torchvision" else output

    def save(self, folder: Path) -> None:
        self.config.write(folder, self.network.state_dict())


def _of_timm(architecture: str) -> nn.Module | None:
    import timm

    # A prefix, such as `hf-hub:`, would make timm fetch a config from wherever it points.
    if ":" in architecture or not timm.is_model(architecture):
        return None
    return timm.create_model(architecture, pretrained=False, num_classes=0)


def _of_torchvision(architecture: str) -> nn.Module | None:
    from torchvision import models

    if architecture not in models.list_models(module=models):
        return None
    options = {"aux_logits": False} if architecture in ("googlenet", "inception_v3") else {}
    with warnings.catch_warnings(action="ignore"):  # those two warn of their initial weights
        network = models.get_model(architecture, weights=None, **options)
    if hasattr(network, "features"):
        return network.features
    layers = list(network.children())
    pools = (at for at, layer in enumerate(layers) if isinstance(layer, nn.AdaptiveAvgPool2d))
    return nn.Sequential(*layers[:end]) if (end := next(pools, None)) else None
