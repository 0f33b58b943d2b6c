"""wsinfer-mil's slide models."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from safetensors.torch import save_file
from torch import Tensor

import zoo
from zoo_layouts.shared import NamedClasses, example_layer
from zoo_mil.checkpoints import rename
from zoo_mil.clam_mb import CLAMMultiBranch
from zoo_mil.clam_sb import CLAMSingleBranch

_MPP = 0.5  # the config gives a tile's side in microns alone, so it is cut at about 20x
_ABMIL_KEYS = {
    r"encoder\.0\.": "embed.",
    r"attention_weights\.(attention_V\.)?0\.": "attention.content.",
    r"attention_weights\.attention_U\.0\.": "attention.gate.",
    r"attention_weights\.(attention_weights|2)\.": "attention.score.",
}


class _Config(NamedClasses):
    type: Literal["abmil", "clam"] = "abmil"
    feature_extractor: Literal["ctranspath"]
    patch_size_um: float = Field(ge=1)


class WSInferMIL(zoo.Layout):
    """wsinfer-mil's slide models: an ABMIL's or a CLAM's weights, beside a `config.json`.

    The config gives the tiles' side in microns, the encoder and the classes. The library itself
    runs only TorchScript, so the keys are those of its author's ABMIL, and of CLAM's own code.
    """

    files = ("config.json", "model.safetensors")

    def recognises(self, checkpoint: zoo.Checkpoint) -> bool:
        return {"feature_extractor", "patch_size_um"} <= checkpoint.settings("config.json").keys()

    def read(self, checkpoint: zoo.Checkpoint) -> zoo.SlideClassifier:
        config = _Config.model_validate(checkpoint.settings("config.json"))
        weights = checkpoint.weights("model.safetensors", "pytorch_model.bin")
        network = _abmil(weights) if config.type == "abmil" else _clam(weights)
        if (outputs := network["num_outputs"]) != config.num_classes:
            raise ValueError(f"it has {outputs} outputs, and num_classes is {config.num_classes}")
        tile_size = round(config.patch_size_um / _MPP)
        return zoo.SlideClassifier(
            **network,
            encoder=f"medzoo/{config.feature_extractor}",
            tile_size=tile_size,
            mpp=config.patch_size_um / tile_size,
            classes=config.class_names,
            limits=["zoo finds tissue by its own rule, so it keeps other tiles than wsinfer-mil."],
        )

    def write_example(self, folder: Path) -> Path:
        weights = {
            **example_layer("encoder.0", 16, 768),
            **example_layer("attention_weights.attention_V.0", 8, 16),
            **example_layer("attention_weights.attention_U.0", 8, 16),
            **example_layer("attention_weights.attention_weights", 1, 8),
            **example_layer("head", 2, 16),
        }
        save_file(weights, folder / "model.safetensors")
        config = {
            "spec_version": "1.0",
            "type": "abmil",
            "patch_size_um": 128,
            "feature_extractor": "ctranspath",
            "num_classes": 2,
            "class_names": ["no-metastasis", "metastasis"],
        }
        (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
        return folder


def _abmil(theirs: Mapping[str, Tensor]) -> dict[str, Any]:
    weights = rename(theirs, _ABMIL_KEYS)
    if not {"embed.weight", "attention.content.weight", "head.weight"} <= weights.keys():
        raise ValueError(_other_keys("an ABMIL's encoder, attention_weights and head", theirs))
    hidden_dim, in_dim = weights["embed.weight"].shape
    return {
        "aggregator": "medzoo/abmil",
        "weights": weights,
        "in_dim": in_dim,
        "num_outputs": len(weights["head.weight"]),
        "options": {
            "hidden_dim": hidden_dim,
            "attention_dim": len(weights["attention.content.weight"]),
            "gated": "attention.gate.weight" in weights,
        },
    }


def _clam(theirs: Mapping[str, Tensor]) -> dict[str, Any]:
    for name, kind in (("clam-sb", CLAMSingleBranch), ("clam-mb", CLAMMultiBranch)):
        try:
            network = kind.from_checkpoint(theirs)
        except RuntimeError as error:  # torch lists the keys that do not fit
            raise ValueError(" ".join(str(error).split())) from error
        if network is not None:
            return {
                "aggregator": f"medzoo/{name}",
                "weights": network.state_dict(),
                "in_dim": network.in_dim,
                "num_outputs": network.num_outputs,
                "options": network.given_options,
            }
    raise ValueError(_other_keys("CLAM's classifiers and instance_classifiers", theirs))


def _other_keys(expected: str, weights: Mapping[str, Tensor]) -> str:
    return f"it should hold {expected}, and its first keys are {', '.join(list(weights)[:8])}"
