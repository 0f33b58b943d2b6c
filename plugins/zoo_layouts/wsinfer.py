"""WSInfer's tile classifiers."""

import json
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from safetensors.torch import save_file
from torch import nn

import zoo
from zoo_layouts.shared import NamedClasses

_ORDER = ("Resize", "ToTensor", "Normalize")


class _Step(BaseModel):
    name: str
    arguments: dict[str, Any] | None = None


class _Config(NamedClasses):
    spec_version: Literal["1.0"] = "1.0"
    architecture: str
    patch_size_pixels: PositiveInt
    spacing_um_px: PositiveFloat
    transform: list[_Step]


class _Resize(BaseModel):
    model_config = ConfigDict(extra="forbid")
    size: PositiveInt | list[PositiveInt]
    antialias: bool | None = None  # Pillow always does


class _Normalize(BaseModel):
    model_config = ConfigDict(extra="forbid")
    mean: float | list[float] = 0
    std: float | list[float] = 1
    inplace: bool = False


class WSInfer(zoo.Layout):
    """WSInfer's tile classifiers: a timm network's weights, beside a `config.json`.

    The config gives the scale, the classes and the transforms. A network that is not timm's exists
    only as TorchScript, and is refused.
    """

    citation = (
        "Kaczmarzyk et al. Open and reusable deep learning for pathology with WSInfer and QuPath. "
        "npj Precision Oncology 2024."
    )
    files = ("config.json", "model.safetensors")

    def recognises(self, checkpoint: zoo.Checkpoint) -> bool:
        return {"architecture", "spacing_um_px"} <= checkpoint.settings("config.json").keys()

    def read(self, checkpoint: zoo.Checkpoint) -> zoo.TileClassifier:
        config = _Config.model_validate(checkpoint.settings("config.json"))
        pixels, head = _preprocessing(config.transform), _name_of_head(config.architecture)
        weights = checkpoint.weights("model.safetensors", "pytorch_model.bin")
        weight, bias = weights.pop(f"{head}.weight"), weights.pop(f"{head}.bias")
        if len(weight) != (count := config.num_classes):
            raise ValueError(f"its head has {len(weight)} outputs, and num_classes is {count}")
        names = config.class_names
        return zoo.TileClassifier(
            library="timm",
            architecture=config.architecture,
            weights=weights,
            head_weight=weight,
            head_bias=bias,
            tile_size=config.patch_size_pixels,
            mpp=config.spacing_um_px,
            classes=[f"not {names[0]}", *names] if count == 1 else names,  # one output: a sigmoid
            **pixels,
        )

    def write_example(self, folder: Path) -> Path:
        import timm

        network = timm.create_model("test_resnet", num_classes=2)
        save_file(network.state_dict(), folder / "model.safetensors")
        normalisation = {"mean": [0.7, 0.6, 0.7], "std": [0.1, 0.15, 0.1]}
        config = {
            "spec_version": "1.0",
            "architecture": "test_resnet",
            "num_classes": 2,
            "class_names": ["Other", "Tumor"],
            "patch_size_pixels": 100,
            "spacing_um_px": 0.5,
            "transform": [
                {"name": "Resize", "arguments": {"size": 64}},
                {"name": "ToTensor"},
                {"name": "Normalize", "arguments": normalisation},
            ],
        }
        (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
        return folder


def _preprocessing(steps: list[_Step]) -> dict[str, Any]:
    """The `resize`, `mean` and `std` that these transforms amount to."""
    names = [step.name for step in steps]
    if "ToTensor" not in names or names != [name for name in _ORDER if name in names]:
        raise ValueError(
            f"its transforms are {', '.join(names) or 'none'}, and not ToTensor with at most a "
            "Resize before it and a Normalize after it"
        )
    arguments = {step.name: step.arguments or {} for step in steps}
    normalize = _Normalize.model_validate(arguments.get("Normalize", {}))
    found: dict[str, Any] = {"mean": _channels(normalize.mean), "std": _channels(normalize.std)}
    if "Resize" in arguments:
        size = _Resize.model_validate(arguments["Resize"]).size
        if len(sides := {size} if isinstance(size, int) else set(size)) != 1:
            raise ValueError(f"it resizes tiles to {size}, which is no square")
        [found["resize"]] = sides
    return found


def _channels(values: float | list[float]) -> list[float]:
    """One value stands for all three channels."""
    listed = values if isinstance(values, list) else [values]
    return listed * 3 if len(listed) == 1 else listed


def _name_of_head(architecture: str) -> str:
    import timm

    if ":" in architecture or not timm.is_model(architecture):
        raise ValueError(
            f"'{architecture}' is not one of timm's networks, so only its TorchScript holds its "
            "code, and that is never run"
        )
    with torch.device("meta"):
        network = timm.create_model(architecture, pretrained=False)
    head = network.get_classifier()
    if not isinstance(head, nn.Linear):
        raise ValueError(f"the head of {architecture} is not one linear layer")
    return next(name for name, layer in network.named_modules() if layer is head)
