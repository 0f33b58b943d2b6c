"""The pathology encoders, each set up as its authors do. The table is at the end of this file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import timm
import torch
from timm.layers import SwiGLUPacked
from timm.models import clean_state_dict
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn

import zoo
from zoo_encoders.folding import optimize
from zoo_encoders.resnet50 import ResNet50, mean_of_layer_3
from zoo_encoders.shared import Pooling, Resize, pool_tokens
from zoo_encoders.timm_model import load_timm, timm_source

_Colour = tuple[float, float, float]
_NON_COMMERCIAL = "cc-by-nc-nd-4.0"


@dataclass(frozen=True)
class Preset:
    title: str
    source: str
    library: Literal["timm", "hf", "resnet50"]
    width: int  # the number of features in one token
    license: str
    gated: bool = False
    pooling: str = "cls"
    tile_size: int = 224  # of the tiles that are cut for it
    mpp: float = 0.5
    precision: Literal["float32", "bfloat16", "float16"] = "float32"  # on a GPU
    resize: int = 224
    crop: int | None = None
    interpolation: str = "bilinear"
    mean: _Colour = (0.485, 0.456, 0.406)
    std: _Colour = (0.229, 0.224, 0.225)
    architecture: str | None = None  # timm's name for it, for weights that come with no config
    arguments: dict[str, Any] = field(default_factory=dict)  # given to `timm.create_model`


class PresetEncoder(zoo.Encoder):
    preset: ClassVar[Preset]

    def __init__(
        self, *, source: str | None = None, pooling: Pooling = "auto", resize: Resize = "auto"
    ) -> None:
        super().__init__()
        preset, record = self.preset, self.describe(pooling=pooling, resize=resize)
        source, self.suits_onnx = source or preset.source, preset.library == "resnet50"
        if preset.library == "timm" and (weights := _pickled_weights(Path(source))):
            self.network = _load_pickled(preset, weights)
        elif preset.library == "timm":
            self.network = load_timm(source, **preset.arguments)
        elif preset.library == "hf":
            from zoo_encoders.transformers_model import load_vision_model  # slow to import

            self.network = load_vision_model(source)
        else:
            self.network = ResNet50(source=source).network
        width = getattr(self.network, "embed_dim", None) or preset.width
        if (self.network.config.hidden_size if preset.library == "hf" else width) != preset.width:
            raise zoo.ZooError(
                f"'{source}' is not {preset.title}: its features have another width."
            )
        self.record = record.model_copy(update={"weights_sha256": zoo.weights_hash(self.network)})

    @classmethod
    def describe(cls, **options: Any) -> zoo.EncoderRecord:
        preset = cls.preset
        pooling, resize = options.get("pooling", "auto"), options.get("resize", "auto")
        if preset.library == "resnet50" and pooling != "auto":
            raise zoo.ZooError(f"{preset.title} has no tokens, so its pooling cannot be changed.")
        pooling = preset.pooling if pooling == "auto" else pooling
        size = preset.resize if resize == "auto" else resize
        values = {
            "weights_sha256": None,
            "dim": preset.width * len(pooling.split("+")),
            "pooling": pooling,
            "resize": size,
            "crop": preset.crop if size == preset.resize else None,
            "interpolation": preset.interpolation if size else None,
            "mean": preset.mean,
            "std": preset.std,
            "license": preset.license,
        }
        return zoo.EncoderRecord.parse(values, "The encoder")

    @classmethod
    def describe_source(cls, **options: Any) -> str | None:
        return timm_source(cls.preset.source)  # the option `source` is a copy of this

    def forward(self, tiles: Tensor) -> Tensor:
        images = self.preprocess(tiles)
        if self.preset.library == "resnet50":
            return mean_of_layer_3(self.network, images)
        if self.preset.library == "hf":
            tokens, prefix_tokens = self.network(pixel_values=images).last_hidden_state, 1
        else:
            tokens = self.network.forward_features(images)
            prefix_tokens = self.network.num_prefix_tokens
        return pool_tokens(tokens, self.record.pooling, prefix_tokens, has_class=True)

    def optimize_for_inference(self) -> None:
        optimize(self.network)


def _pickled_weights(source: Path) -> Path | None:
    """The authors' `pytorch_model.bin`, if `source` is a folder with that and no safer file."""
    file = source / "pytorch_model.bin"
    return file if file.is_file() and not (source / "model.safetensors").exists() else None


def _load_pickled(preset: Preset, file: Path) -> Any:
    """Load every weight from `file`, and run no code from it.

    timm would need a `config.json`, and the authors' instructions download only the weights.
    """
    has_config = file.with_name("config.json").is_file()
    name = f"local-dir:{file.parent}" if has_config else preset.architecture
    if name is None:
        raise zoo.ZooError(f"{file.parent} has no config.json. Copy it from {preset.source}.")
    try:
        weights = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file makes torch's unpickler raise errors of many kinds
        raise zoo.ZooError(
            f"{file} is damaged, or holds more than weights, and no code is run from a file. "
            f"Download it again from {preset.source}."
        ) from error
    with zoo.explain_failure(str(file.parent)):
        network = timm.create_model(name, pretrained=False, num_classes=0, **preset.arguments)
    try:
        weights = checkpoint_filter_fn(clean_state_dict(weights), network)
        network.load_state_dict(
            {key: weights[key] for key in weights if not key.startswith("head.")}
        )
    except (RuntimeError, TypeError, AttributeError, KeyError) as error:
        raise zoo.ZooError(
            f"{file} does not hold the weights of {preset.title}: their names or shapes differ. "
            f"Download it again from {preset.source}."
        ) from error
    return network.eval()


def _plugin(*cells: Any, **more: Any) -> type[PresetEncoder]:
    preset = Preset(*cells, **more)
    gate = ""
    if preset.gated:
        gate = " It is gated: ask for access on its Hub page, then run `hf auth login`."
    about = (
        f"{preset.title}, from {preset.source}. Licence: {preset.license}.{gate}\n\n"
        f"It takes tiles of {preset.tile_size} px at {preset.mpp:g} µm a pixel, and runs in "
        f"{preset.precision} on a GPU.\n\n"
        "Args:\n    source: A folder that holds a copy of its files, to use in place of the Hub.\n"
        '    pooling: "cls", "mean" or "cls+mean" of the tokens. "auto" follows the authors.\n'
        '    resize: The side in pixels to resize tiles to, or None. "auto" follows the authors.'
    )
    attributes = {
        "__doc__": about,
        "preset": preset,
        "trained_on": (preset.tile_size, preset.mpp),
        "allows_bfloat16": preset.precision == "bfloat16",
        "allows_float16": preset.precision == "float16",
    }
    return type("PresetEncoder", (PresetEncoder,), attributes)


_VIT = {"init_values": 1e-5, "dynamic_img_size": True}
_SWIGLU = {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}

# fmt: off
CLAMResNet50 = _plugin("CLAM's ResNet50", "resnet50.tv_in1k", "resnet50", 1024, "bsd-3-clause",
                       pooling="mean of layer 3", tile_size=256)
UNI = _plugin("UNI", "MahmoodLab/UNI", "timm", 1024, _NON_COMMERCIAL, gated=True,
              tile_size=256, precision="float16",
              architecture="vit_large_patch16_224", arguments=_VIT)
UNI2H = _plugin("UNI2-h", "MahmoodLab/UNI2-h", "timm", 1536, _NON_COMMERCIAL, gated=True,
                tile_size=256, precision="bfloat16", architecture="vit_giant_patch14_224",
                arguments=_VIT | _SWIGLU | {"depth": 24, "num_heads": 24, "embed_dim": 1536,
                                            "mlp_ratio": 5.33334, "reg_tokens": 8,
                                            "no_embed_class": True})
Virchow2 = _plugin("Virchow2", "paige-ai/Virchow2", "timm", 1280, _NON_COMMERCIAL, gated=True,
                   pooling="cls+mean", interpolation="bicubic", precision="float16",
                   architecture="vit_huge_patch14_224",
                   arguments=_VIT | _SWIGLU | {"mlp_ratio": 5.3375, "reg_tokens": 4,
                                               "global_pool": ""})
ProvGigaPath = _plugin("Prov-GigaPath", "prov-gigapath/prov-gigapath", "timm", 1536,
                       "apache-2.0 with conditions of use", gated=True, tile_size=256,
                       precision="float16", resize=256, crop=224, interpolation="bicubic")
HOptimus0 = _plugin("H-optimus-0", "bioptimus/H-optimus-0", "timm", 1536, "apache-2.0",
                    mean=(0.707223, 0.578729, 0.703617), std=(0.211883, 0.230117, 0.177517),
                    precision="float16", architecture="vit_giant_patch14_reg4_dinov2",
                    arguments={"img_size": 224, "init_values": 1e-5})
Phikon = _plugin("Phikon", "owkin/phikon", "hf", 768, "Owkin non-commercial")
PhikonV2 = _plugin("Phikon-v2", "owkin/phikon-v2", "hf", 1024, "Owkin non-commercial")
Midnight = _plugin("Midnight", "kaiko-ai/midnight", "hf", 1536, "mit", pooling="cls+mean",
                   precision="float16", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
# fmt: on
