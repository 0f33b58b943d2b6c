"""A classifier of tiles as a scorer of a slide's tiles."""

import copy
import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import EncoderRecord
from zoo.contracts.target import Target
from zoo.core.device import send
from zoo.core.errors import ZooError
from zoo.runs.tile_scorer import TileClassifier, TileScorer
from zoo.store.familiarity import FILE as FAMILIARITY, Familiarity, FamiliarityRecord
from zoo.store.folder import read_config
from zoo.store.locate import find_model
from zoo.targets.classification.target import Classification
from zoo.targets.multilabel import Multilabel
from zoo.tiles.model import TileModel

_LEAST = 1e-12  # of a probability, so that its logarithm is finite
# `resnet18-lymphnode.v1` stores no check. This shipped model over the same encoder has one.
_CHECKED_MODEL = "medzoo/abmil-camelyon16.lesions"


class _CalibratedLogits(nn.Module):
    """Gives logits from which a softmax or a sigmoid makes the classifier's own probabilities."""

    def __init__(self, head: nn.Linear, target: Target, columns: slice) -> None:
        super().__init__()
        self.head, self.target, self.columns = copy.deepcopy(head), target, columns

    def forward(self, features: Tensor) -> Tensor:
        logits = self.head(features[:, self.columns]).cpu().double()
        estimates = self.target.estimate(logits, lambda values: values.softmax(-1))
        chances = self.target.adjust_tensor(estimates).clamp(_LEAST, 1 - _LEAST)
        own = chances.log() if self.target.has_classes else chances.logit()
        return send(own, features.device, features.dtype)


class _SideBySide(Encoder):
    """The features of several members' encoders, one after another."""

    def __init__(self, encoders: Sequence[Encoder], hashes: Sequence[str | None]) -> None:
        super().__init__()
        self.encoders, first = nn.ModuleList(encoders), encoders[0].record
        joint = hashlib.sha256(repr(list(hashes)).encode()).hexdigest()
        changes = {"dim": first.dim * len(encoders), "weights_sha256": joint}
        self.record, self.suits_onnx = first.model_copy(update=changes), encoders[0].suits_onnx

    def forward(self, tiles: Tensor) -> Tensor:
        return torch.cat([encoder(tiles) for encoder in self.encoders], dim=1)


class _OfFirstEncoder(Familiarity):
    """Judges features that lie side by side, of which the check has learned only the first."""

    def judge(self, features: np.ndarray) -> tuple[bool, float]:
        return super().judge(features[..., : len(self.spread.centre)])


def _shipped_check(encoder: EncoderRecord) -> Familiarity | None:
    """The shipped check of a slide, if it was learned from the features that `encoder` gives."""
    folder = find_model(_CHECKED_MODEL)
    config = read_config(folder)
    if EncoderRecord.model_validate(config["preprocessing"]["encoder"]) != encoder:
        return None
    # Every tile keeps the probabilities that the classifier gives it alone.
    record = FamiliarityRecord.model_validate(config["familiarity"] | {"screens_tiles": False})
    return Familiarity.read(record, folder / FAMILIARITY)


def tile_scorer(model: TileModel) -> TileScorer:
    """Lend `model` to slides. Each of its members scores every tile."""
    config, target = model.config, model.config.target
    if config.unit == "image":
        raise ZooError(
            f"{config.card.name} classifies whole images, and not the tiles of a slide. Train a "
            "classifier of tiles with `zoo train --tiles`."
        )
    if not isinstance(target, Classification | Multilabel):
        raise ZooError(
            f"Only a classifier's tiles can be outlined on a slide, and the target of "
            f"{config.card.name} is {target.kind}. Train a slide model with it as the --encoder."
        )
    distinct = {network.encoder: network.record() for network in model.networks}
    encoders, dim = list(distinct), config.record.dim
    # A slide's encoder is optimised in place, after which it could not be saved or trained.
    encoder = copy.deepcopy(encoders[0])
    encoder.record = distinct[encoders[0]]
    familiarity = model.familiarity or _shipped_check(encoder.record)
    if len(encoders) > 1:
        if familiarity:
            familiarity = _OfFirstEncoder(familiarity.record, familiarity.spread)
        hashes = [record.weights_sha256 for record in distinct.values()]
        encoder = _SideBySide(copy.deepcopy(encoders), hashes)
    names_prevailing_class = target.has_classes and target.num_outputs > 2
    members = []
    for fold, network in enumerate(model.networks):
        start = dim * encoders.index(network.encoder)
        own = model.target_of([fold])
        members.append(_CalibratedLogits(network.head, own, slice(start, start + dim)))
    return TileScorer(
        encoder=config.backbone,
        record=encoder.record,
        logits=members,
        classes=list(target.output_names),
        is_exclusive=target.has_classes,
        card=config.card,
        classifier=TileClassifier(
            encoder=encoder,
            tile_size=config.tile_size,
            mpp=config.mpp,
            positive=getattr(target, "positive", None) if target.has_classes else None,
            familiarity=familiarity,
            # A finding is pooled from its highest tiles, and any normal slide of real size has
            # enough wrong ones to be called positive. The class that prevails has no such fault.
            labels_slides=names_prevailing_class and model.familiarity is not None,
            fingerprint=model.fingerprint(),
            folder=model.folder,
        ),
    )
