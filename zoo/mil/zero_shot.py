"""A slide model that needs no training: prompts or a classifier score the tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.contracts.aggregator import Aggregator, BagOutput
from zoo.contracts.encoder import USUAL_SIDE
from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.settings.recipes import write_yaml
from zoo.core.settings.schema import Schema
from zoo.mil.answering.compatibility import check_origin, check_size
from zoo.mil.answering.inputs import Features, TiledSlide
from zoo.mil.answering.prediction import Prediction
from zoo.mil.config import SlideConfig
from zoo.mil.model import SlideModel
from zoo.mil.network.bag_network import BagNetwork
from zoo.runs.tile_scorer import TileClassifier, TileScorer
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import Bag
from zoo.slides.records import Precision, Preprocessing, Tiling
from zoo.targets.classification.target import Classification
from zoo.targets.multilabel import Multilabel

_CAVEAT = (
    "Zero-shot: the answers depend on the prompts, and their probabilities are not calibrated."
)
_POOLED = "Its tiles' scores are pooled for the slide, by a rule that no slide has calibrated."
_NO_LABEL = (
    "It gives a slide no label, which a few wrong tiles would decide. For a label, train a slide "
    "model with it as the --encoder."
)
_USUAL_MPP = 0.5  # for prompts


class _Pooling(Schema):
    top_k: PositiveInt


class TopK(Aggregator):
    """Each class's logit is its mean over its own best tiles, as in MI-Zero (Lu et al. 2023)."""

    score_kind = "evidence"

    def __init__(self, in_dim: int, num_outputs: int, *, logits: nn.Module, top_k: int) -> None:
        super().__init__(in_dim, num_outputs)
        self.logits, self.top_k = logits, top_k

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        scores = self.logits(features)  # (N, classes)
        pooled = scores.topk(min(self.top_k, len(scores)), dim=0).values.mean(dim=0)
        return BagOutput(pooled, features.mean(dim=0), scores)


class PooledProbabilities(TopK):
    """Averages a classifier's probabilities, which mean the same in every slide.

    A finding may fill little of a slide, so it is judged by its `top_k` best tiles. That is the
    class `positive` of two, or each of several findings that are not `exclusive`. Of more classes
    that exclude each other, all tiles are averaged, so the one that prevails is the answer.
    """

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        logits: nn.Module,
        top_k: int,
        exclusive: bool,
        positive: int | None,
    ) -> None:
        super().__init__(in_dim, num_outputs, logits=logits, top_k=top_k)
        self.exclusive, self.positive = exclusive, positive

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        scores, count = self.logits(features), min(self.top_k, len(features))
        if not self.exclusive:
            pooled = torch.logit(scores.sigmoid().topk(count, dim=0).values.mean(dim=0), 1e-7)
        else:
            best = (
                scores if self.positive is None else scores[scores[:, self.positive].topk(count)[1]]
            )
            pooled = best.softmax(dim=1).mean(dim=0).log()
        return BagOutput(pooled, features.mean(dim=0), scores)


class ZeroShotSlides(SlideModel):
    """Answers by prompts, for slides or for features that the same encoder made."""

    draws_each_class = True
    prompts: Any

    def check_features(self, bag: Bag, path: Path, assume_compatible: bool) -> None:
        """Nothing was trained on one size of tile, so stored features may be of any."""
        config = self.config
        if bag.record is not None:
            made = self.preprocessing.model_copy(update={"tiling": bag.record.preprocessing.tiling})
            config = config.model_copy(update={"preprocessing": made})
        check_origin(config, bag, path, assume_compatible)
        check_size(config, bag, path)

    def write_settings(self, out: Path) -> None:
        if not (file := out / "prompts.yaml").exists():  # it may be the user's own
            write_yaml(file, self.prompts)

    def save(self, folder: PathLike) -> None:
        raise ZooError("A zero-shot slide model is not saved. Keep its prompts and their model.")


class ClassifiedSlides(SlideModel):
    """Answers by a classifier of tiles, for slides or for features that its encoder made."""

    draws_each_class = True
    classifier: TileClassifier

    @cached_property
    def encoder(self) -> TileEncoder:
        wanted, built = self.preprocessing, self.classifier.encoder
        return TileEncoder(
            wanted.plugin, wanted.tiling, self.device, self._precision, built, wanted.encoder
        )

    def answer(
        self,
        opened: Sequence[Features | TiledSlide],
        covariates: Mapping[str, Any] | None = None,
        folds: Sequence[int] = (),
    ) -> list[Prediction]:
        positive = self.classifier.positive
        outlined = [positive] if positive else self.config.target.output_names
        results = super().answer(opened, covariates, folds)
        results = [replace(result, outlined=outlined) for result in results]
        if self.classifier.labels_slides:
            return results
        return [
            replace(result, label=None, answer=result.answer.undecided(), is_only_mapped=True)
            for result in results
        ]

    def describe_answers(self) -> str:
        rest = super().describe_answers() if self.classifier.labels_slides else _NO_LABEL
        return f"{_POOLED} {rest}"

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self.classifier.fingerprint}"

    def save(self, folder: PathLike) -> None:
        raise ZooError("This slide model is not saved. Keep the classifier that it was made from.")


def from_scorer(
    scorer: TileScorer,
    device: Any,
    *,
    top_k: int = 10,
    mpp: float | None = None,
    tile_size: int | None = None,
    precision: Precision = "auto",
) -> SlideModel:
    """Make a slide model of a tile `scorer`. See `zoo.zero_shot_slides` for options."""
    pooling = _Pooling.parse({"top_k": top_k}, "The pooling").model_dump()
    classifier, card, target = scorer.classifier, scorer.card, _target(scorer)
    config = SlideConfig(
        in_dim=scorer.record.dim,
        aggregator=PluginRecord(name="top-k", distribution="medzoo", version="", options=pooling),
        members=len(scorer.logits),
        standardize=False,
        preprocessing=Preprocessing(
            tiling=_tiling(scorer, mpp, tile_size), plugin=scorer.encoder, encoder=scorer.record
        ),
        target=target,
        card=card.model_copy(
            update={"caveat": f"{_POOLED if classifier else _CAVEAT} {card.caveat}"}
        ),
        familiarity=classifier.familiarity.record
        if classifier and classifier.familiarity
        else None,
    )
    kind: type[TopK] = TopK
    if classifier:
        positive = scorer.classes.index(classifier.positive) if classifier.positive else None
        kind, pooling = (
            PooledProbabilities,
            pooling | {"exclusive": scorer.is_exclusive, "positive": positive},
        )
    aggregators = (
        kind(config.in_dim, target.num_outputs, logits=logits, **pooling)
        for logits in scorer.logits
    )
    networks = [
        BagNetwork(one, standardize=False, has_classes=target.has_classes) for one in aggregators
    ]
    if not classifier:
        prompted = ZeroShotSlides(config, networks, device=device, precision=precision)
        prompted.prompts = scorer.prompts
        return prompted
    model = ClassifiedSlides(config, networks, device=device, precision=precision)
    model.classifier, model.familiarity = classifier, classifier.familiarity
    model.folder = classifier.folder  # its run says which patients it has learned from
    return model


def _tiling(scorer: TileScorer, mpp: float | None, tile_size: int | None) -> Tiling:
    """What the user asked for, or else the tiles that the `scorer` learned from."""
    own_mpp: float | None = _USUAL_MPP
    own_size = scorer.record.resize or USUAL_SIDE
    if classifier := scorer.classifier:
        own_mpp, own_size = classifier.mpp, classifier.tile_size
    if mpp is None and own_mpp is None:
        raise ZooError(
            f"{scorer.card.name} does not know the scale of the tiles that it learned from, and "
            "at another its scores would be wrong. Give their microns per pixel with --mpp: 0.5 is "
            "20x. `zoo train --tiles --mpp` records it."
        )
    scale = {"mpp": own_mpp if mpp is None else mpp, "tile_size": tile_size or own_size}
    return Tiling.parse(scale, "The tiling")


def _target(scorer: TileScorer) -> Target:
    if not scorer.is_exclusive:
        return Multilabel.untrained(scorer.classes)
    positive = scorer.classifier.positive if scorer.classifier else None
    return Classification.imported(len(scorer.classes), scorer.classes, positive)
