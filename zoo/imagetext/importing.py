"""The official MedCLIP-ViT checkpoint as a model folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from zoo.contracts.weights.pretrained import explain_failure, quiet_transformers
from zoo.core.errors import ZooError, listing
from zoo.core.settings.schema import Schema
from zoo.imagetext.config import ImageTextConfig, Side
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network.projections import Heads, Projection
from zoo.imagetext.network.towers import NetworkTower, build_tower
from zoo.imagetext.settings import TextChoice
from zoo.labeler.vocabulary import read_vocabulary
from zoo.registry.build import build, choose
from zoo.store.card import imported_card

_PREFIXES: dict[Side, str] = {"image": "vision_model.", "text": "text_model."}
_STALE = ("position_ids", "relative_position_index")  # buffers that transformers no longer stores
_NORMALISATION = {"image_mean": [0.5862785803043838] * 3, "image_std": [0.27950088968644304] * 3}


class _Architectures(Schema):
    """The models that define the towers. Only their configs and preprocessing are fetched."""

    image_tower: str = "microsoft/swin-tiny-patch4-window7-224"
    text_tower: str = TextChoice().name


def is_medclip(weights: Mapping[str, Tensor]) -> bool:
    return any(key.startswith("vision_model.model.") for key in weights)


def import_medclip(
    path: Path, weights: Mapping[str, Tensor], license: str, options: Mapping | None = None
) -> ImageTextModel:
    names = _Architectures.parse(options or {}, "The options")
    if "vision_model.model.fc.weight" in weights:
        raise ZooError(f"{path} is MedCLIP's ResNet checkpoint. Only MedCLIP-ViT can be imported.")
    own = ["logit_scale", *(f"{prefix}projection_head.weight" for prefix in _PREFIXES.values())]
    inside = tuple(f"{prefix}model." for prefix in _PREFIXES.values())
    if odd := sorted({key for key in weights if not key.startswith(inside)} ^ set(own)):
        raise ZooError(f"{path} looks like MedCLIP-ViT, but adds or lacks: {listing(odd, 5)}.")
    choices = {
        "image": choose("encoder", f"medzoo/hf:{names.image_tower}", {"pooling": "mean"}),
        "text": TextChoice(name=names.text_tower, pooling="medclip"),
    }
    towers = {
        side: _tower(path, weights, side, choices[side], getattr(names, f"{side}_tower"))
        for side in _PREFIXES
    }
    objective = choose("objective", "medzoo/medclip", {"similarity": "dot"})
    with torch.random.fork_rng(devices=[]):
        image = _projection(path, weights[own[1]], towers["image"])
        text = _projection(path, weights[own[2]], towers["text"])
    heads = Heads(image, text, build("objective", objective))
    heads.objective.log_scale.data.copy_(weights["logit_scale"].reshape(()))
    limits = [
        "The weights keep their authors' licence, and the terms of the data behind them.",
        "Each sentence is embedded as the authors' code embeds it alone. In a batch, theirs "
        "also averages the padding, and so differs.",
    ]
    config = ImageTextConfig(
        objective=objective,
        embed_dim=image.linear.out_features,
        towers={side: tower.describe() for side, tower in towers.items()},
        stored=tuple(towers),
        card=imported_card("medclip", path, license, limits, heads.objective.citation),
        vocabulary=read_vocabulary(),
    )
    return ImageTextModel(config, heads, towers=towers, device="cpu")


def _tower(
    path: Path, weights: Mapping[str, Tensor], side: Side, choice: Any, source: str
) -> NetworkTower:
    """Build one tower from the checkpoint's weights.

    The weights pass through a temporary folder, so that transformers itself renames the keys that
    its older releases used.
    """
    import transformers

    prefix = f"{_PREFIXES[side]}model."
    own = {
        key.removeprefix(prefix): tensor.clone()
        for key, tensor in weights.items()
        if key.startswith(prefix) and not key.endswith(_STALE) and ".pooler." not in key
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with explain_failure(source), quiet_transformers():
            transformers.AutoConfig.from_pretrained(source).save_pretrained(folder)
            if side == "text":
                transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
            else:
                processor = transformers.AutoImageProcessor.from_pretrained(
                    source, **_NORMALISATION
                )
                processor.save_pretrained(folder)
        save_file(own, Path(folder, "model.safetensors"), {"format": "pt"})
        try:
            tower = build_tower(choice, Path(folder))
        except ZooError as error:
            raise ZooError(f"The {side} tower in {path} does not fit {source}. {error}") from error
    given = sum(tensor.numel() for tensor in own.values())
    if given != sum(param.numel() for param in tower.parameters()):
        raise ZooError(f"The {side} tower in {path} has weights that {source} has no place for.")
    return tower


def _projection(path: Path, weight: Tensor, tower: NetworkTower) -> Projection:
    if weight.shape[1:] != (tower.dim,):
        raise ZooError(
            f"A projection in {path} is {tuple(weight.shape)}, for {tower.dim} features."
        )
    projection = Projection(tower.dim, len(weight))
    projection.linear.weight.data.copy_(weight)
    return projection
