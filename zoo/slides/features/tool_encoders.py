"""What TRIDENT, STAMP and CLAM mean by an encoder's name, as their source code builds it.

One name may stand for other weights, pooling or input in zoo. Their `resnet50` is not zoo's.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from zoo.contracts.weights.local_weights import find_placeholder
from zoo.registry.code import BUILT_IN
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.records import Preprocessing

_LAYER_3 = "mean of layer 3"
_TIMMS_POOLINGS = {"mean of stage 3": _LAYER_3, "the model's own": "cls"}


@dataclass(frozen=True)
class _ToolEncoder:
    preset: str  # zoo's encoder with the same weights
    weights: str
    poolings: tuple[str, ...] = ("cls",)  # the tool's default first; they differ in width
    sides: tuple[int, ...] = (224,)  # to which tiles are resized
    crop: int | None = None
    pooling_option: str | None = None  # where the preset's default is another

    @property
    def declaration(self) -> str:
        flags = f"--features-from {self.preset}"
        if self.pooling_option:
            flags += f" --set features_from.pooling={self.pooling_option}"
        return flags


_RESNET50 = _ToolEncoder("clam-resnet50", "resnet50.tv_in1k", (_LAYER_3,))
_VIRCHOW2 = _ToolEncoder("virchow2", "paige-ai/Virchow2", ("cls+mean", "cls"))
_VIRCHOW2_CLASS_TOKEN = replace(_VIRCHOW2, poolings=("cls",), pooling_option="cls")
# By `NamedEncoder.key`.
_IN_EVERY_TOOL = {
    "resnet50": _RESNET50,
    "uni": _ToolEncoder("uni", "MahmoodLab/UNI"),
    "uni2": _ToolEncoder("uni2-h", "MahmoodLab/UNI2-h"),
    "gigapath": _ToolEncoder(
        "prov-gigapath", "prov-gigapath/prov-gigapath", sides=(256,), crop=224
    ),
    "hoptimus0": _ToolEncoder("h-optimus-0", "bioptimus/H-optimus-0"),
    "phikon": _ToolEncoder("phikon", "owkin/phikon"),
    "phikonv2": _ToolEncoder("phikon-v2", "owkin/phikon-v2"),
}
_BY_TOOL = {
    "TRIDENT": _IN_EVERY_TOOL
    | {
        "virchow2": _VIRCHOW2,
        "midnight": _ToolEncoder(
            "midnight", "kaiko-ai/midnight", ("cls", "cls+mean"), pooling_option="cls"
        ),
    },
    "STAMP": _IN_EVERY_TOOL | {"virchow2": _VIRCHOW2_CLASS_TOKEN},
    # Before April 2024, CLAM left its tiles of 256 pixels as they were.
    "CLAM": {"resnet50": replace(_RESNET50, sides=(224, 256))},
}


def how_tool_differs(named: NamedEncoder | None, ours: Preprocessing) -> str:
    """Say how the encoder that another tool has `named` differs from `ours`, or return ""."""
    theirs = _tool_encoder(named, ours)
    # Another package's encoder may pool and resize in ways that its record does not show.
    if theirs is None or ours.plugin.distribution != BUILT_IN:
        return ""
    record, weights = ours.encoder, _weights_name(ours)
    side = record.resize or ours.tiling.tile_size
    if weights and weights.casefold() != theirs.weights.casefold():
        return f"has the weights {theirs.weights}, not {weights}"
    if _TIMMS_POOLINGS.get(record.pooling, record.pooling) not in theirs.poolings:
        return f"has the pooling '{theirs.poolings[0]}', not '{record.pooling}'"
    if side not in theirs.sides:
        return f"resizes tiles to {theirs.sides[0]} px, not {side}"
    if record.crop != theirs.crop:
        return f"takes the central {theirs.crop or side} px of a tile, not {record.crop or side}"
    return ""


def advice_on_declaring(
    named: NamedEncoder | None, ours: Preprocessing, dim: int | None = None
) -> str:
    """A sentence with the flags that declare the `named` encoder, if zoo has a preset for it.

    Args:
        named: What the files say of their encoder.
        ours: The declaration that is refused.
        dim: The files' width, if that is why.
    """
    theirs = _tool_encoder(named, ours)
    if theirs and dim is None:
        return f"Declare it with `{theirs.declaration}`."
    if theirs and dim and max(dim, ours.encoder.dim) == 2 * min(dim, ours.encoder.dim):
        pooling = "cls" if dim < ours.encoder.dim else "cls+mean"
        if pooling in theirs.poolings:
            return f"Declare it with `{replace(theirs, pooling_option=pooling).declaration}`."
    return "Check --features-from and its options."


def _tool_encoder(named: NamedEncoder | None, ours: Preprocessing) -> _ToolEncoder | None:
    """Where the files name only their tool, the user's name is taken to be the tool's."""
    if named is None:
        return None
    key = named.key or NamedEncoder.of(ours).key
    if named.tool == "TRIDENT" and named.name == "virchow2-cls":
        return _VIRCHOW2_CLASS_TOKEN
    return _BY_TOOL.get(named.tool, {}).get(key)


def _weights_name(ours: Preprocessing) -> str | None:
    """The weights' name in timm or on the Hub. None if they are a preset's own, or unknown."""
    source = ours.plugin.options.get("source")
    if ours.plugin.name in ("trained", "image-tower"):
        return "those of a model trained with zoo"
    if not source or find_placeholder(source):
        return None
    if not Path(source).is_absolute():
        name: str = source.removeprefix("hf-hub:").removeprefix("timm/").partition("@")[0]
        return name
    # Only a ResNet's folder says whose weights it holds.
    with suppress(OSError, ValueError, KeyError, TypeError):
        config = json.loads(Path(source, "config.json").read_bytes())
        if config["architecture"] == "resnet50" and (tag := config["pretrained_cfg"]["tag"]):
            return f"resnet50.{tag}"
    return None
