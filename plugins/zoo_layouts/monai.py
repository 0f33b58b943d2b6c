"""MONAI's bundle `pathology_tumor_detection`."""

from pathlib import Path
from typing import Any

import torch

import zoo
from zoo_layouts.shared import example_layer, example_resnet, under

_WEIGHTS, _SETTINGS = "models/model.pt", "configs/inference.json"
_SIDE, _MPP = 224, 0.243  # level 0 of CAMELYON16's slides
_RANGE = {"a_min": 0, "a_max": 255, "b_min": -1, "b_max": 1}
_WITHOUT_EFFECT = ("CastToTyped", "ToTensord", "EnsureTyped")


class MONAITumorDetection(zoo.Layout):
    """MONAI's bundle `pathology_tumor_detection`, or one that was trained again from it.

    It is a ResNet18 with one sigmoid, for tiles of 224 px whose pixels run from -1 to 1. A bundle's
    configs hold Python, which is never evaluated: they are only checked to say the same.
    """

    citation = (
        "Cardoso et al. MONAI: An open-source framework for deep learning in healthcare. "
        "arXiv 2022."
    )
    files = (_WEIGHTS, _SETTINGS)

    def recognises(self, checkpoint: zoo.Checkpoint) -> bool:
        if not (checkpoint.path.is_file() or (checkpoint.folder / _WEIGHTS).is_file()):
            return False
        weights = checkpoint.weights(_WEIGHTS)
        return "features.0.weight" in weights and getattr(weights.get("fc.weight"), "ndim", 0) == 4

    def read(self, checkpoint: zoo.Checkpoint) -> zoo.TileClassifier:
        is_weights_file = checkpoint.path.is_file()
        _check_settings(checkpoint.settings(f"../{_SETTINGS}" if is_weights_file else _SETTINGS))
        weights = checkpoint.weights(_WEIGHTS)
        weight, bias = weights.pop("fc.weight"), weights.pop("fc.bias")
        if len(weight) != 1:
            raise ValueError(f"it has {len(weight)} outputs, and the tumour detector has one")
        return zoo.TileClassifier(
            library="torchvision",
            architecture="resnet18",
            weights=under("features.", weights),
            head_weight=weight,
            head_bias=bias,
            tile_size=_SIDE,
            mpp=_MPP,
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
            classes=("normal", "tumor"),
            limits=[
                "A bundle states no resolution. This one's is taken to be that of CAMELYON16's "
                "level 0, unless it was given on import."
            ],
        )

    def write_example(self, folder: Path) -> Path:
        (folder / "models").mkdir()
        weights = example_resnet("features.") | example_layer("fc", 1, 512, 1, 1)
        torch.save(weights, folder / _WEIGHTS)
        return folder


def _check_settings(settings: dict[str, Any]) -> None:
    """Raise a `ValueError` if the bundle's own settings, where it has them, say otherwise."""
    if (size := settings.get("patch_size", _SIDE)) not in (_SIDE, [_SIDE, _SIDE]):
        raise ValueError(f"its patch_size is {size}, and not {_SIDE}")
    match settings.get("preprocessing"):
        case None:
            return
        case {"transforms": [*steps]} if all(isinstance(step, dict) for step in steps):
            changes = [step for step in steps if _name(step) not in _WITHOUT_EFFECT]
        case other:
            raise ValueError(f"its preprocessing is {other!r}, and not a list of transforms")
    if (names := list(map(_name, changes))) != ["ScaleIntensityRanged"]:
        found = ", ".join(names) or "nothing"
        raise ValueError(f"it changes its pixels by {found}, and not by ScaleIntensityRanged alone")
    if (found_range := {key: changes[0].get(key) for key in _RANGE}) != _RANGE:
        raise ValueError(f"it scales its pixels by {found_range}, and not from -1 to 1")


def _name(step: dict[str, Any]) -> str:
    return str(step.get("_target_")).rpartition(".")[2]
