"""The trained part of a slide model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.aggregator import Aggregator, BagOutput
from zoo.contracts.neighbours import in_rows
from zoo.contracts.probe import made_up
from zoo.contracts.target import Target
from zoo.core.device import explain_memory, send
from zoo.core.errors import ZooError
from zoo.mil.network.allowance import Allowance
from zoo.mil.network.covariate_head import CovariateHead
from zoo.mil.network.covariates import Clinical, Covariate
from zoo.mil.network.evidence import LocalEvidence, OutputWithEvidence
from zoo.mil.network.pooling import ClinicalBag
from zoo.mil.network.screen import TileScreen
from zoo.slides.features.bags import Bag, in_tiles

_FEWER_TILES = "Use larger tiles or a machine with more, or `zoo train --max-tiles`."


@dataclass(frozen=True)
class PlacedBag:
    """A bag whose features are a tensor already, which may be on a GPU or carry gradients."""

    features: Tensor
    coords: np.ndarray | None = None
    tile_extent: float | None = None
    cells: Clinical = field(default_factory=dict)


class Standardizer(nn.Module):
    """Gives each feature zero mean and unit spread over the training tiles."""

    mean: Tensor
    std: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("std", torch.ones(dim))

    def fit(self, bags: Iterable[np.ndarray]) -> None:
        count, total, squares = 0, np.zeros(len(self.mean)), np.zeros(len(self.mean))
        for features in bags:
            count += len(features)
            total += features.sum(axis=0, dtype=np.float64)
            squares += np.einsum("nd,nd->d", features, features, dtype=np.float64)
        mean = total / count
        std = np.sqrt(np.maximum(squares / count - mean**2, 0))
        self.mean.copy_(torch.from_numpy(mean))
        # A feature that barely moved in training must not explode when it does move.
        self.std.copy_(torch.from_numpy(np.maximum(std, 0.05 * std.mean() or 1)))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean).div_(self.std)


class BagNetwork(nn.Module):
    """An aggregator, behind the standardisation that it was trained with.

    With `local_evidence`, the logits of a `LocalEvidence` are added to the aggregator's. So are
    those of a `CovariateHead`, if there are `covariates`. `has_classes` is the target's.

    A model may also give it a `screen`, which keeps unknown tiles from all of those, and an
    `allowance`, which corrects their logits. Neither is learned by training.
    """

    def __init__(
        self,
        aggregator: Aggregator,
        standardize: bool,
        local_evidence: bool = False,
        covariates: Sequence[Covariate] = (),
        has_classes: bool = True,
    ) -> None:
        super().__init__()
        self.standardizer = Standardizer(aggregator.in_dim) if standardize else None
        self.aggregator, sizes = aggregator, (aggregator.in_dim, aggregator.num_outputs)
        self.evidence = LocalEvidence(*sizes, has_classes=has_classes) if local_evidence else None
        self.clinical = CovariateHead(covariates, aggregator.num_outputs) if covariates else None
        self.screen: TileScreen | None = None
        self.allowance: Allowance | None = None

    @property
    def score_kind(self) -> Literal["attention", "evidence"]:
        return "evidence" if self.evidence else self.aggregator.score_kind

    def forward(self, bag: Bag | PlacedBag) -> BagOutput:
        with explain_memory(f"A bag of {len(bag.features):,} tiles", _FEWER_TILES):
            features, coords = self._on_device(bag)
            known = self.screen(features) if self.screen else None
            if known is None or known.all():
                output, tiles = self._forward(features, coords), len(features)
            else:
                output, tiles = self._forward_known(features, coords, known), int(known.sum())
        logits = output.logits
        if self.clinical:
            cells = bag.cells if isinstance(bag, ClinicalBag | PlacedBag) else {}
            logits = logits + self.clinical(cells)
        if self.allowance:
            logits = self.allowance.apply(logits, tiles, self.aggregator.probabilities)
        return output if logits is output.logits else replace(output, logits=logits)

    def made_up_answer(self) -> Tensor:
        features = made_up(12, self.aggregator.in_dim)
        if scaler := self.standardizer:
            features = features * scaler.std.numpy(force=True) + scaler.mean.numpy(force=True)
        bag = Bag(features, np.argwhere(np.ones((3, 4)))[:, ::-1], 1)
        return self._forward(*self._on_device(bag)).logits

    def _on_device(self, bag: Bag | PlacedBag) -> tuple[Tensor, Tensor | None]:
        """The `bag`'s features, and its coordinates in tiles."""
        device, coords = next(self.parameters()).device, None
        if bag.coords is not None:
            coords = send(in_tiles(bag.coords, bag.tile_extent), device)
        elif self.aggregator.needs_coords:
            name = type(self.aggregator).__name__
            raise ZooError(f"{name} needs the tiles' coordinates. Give features that have coords.")
        return send(bag.features, device), coords

    def _forward_known(self, features: Tensor, coords: Tensor | None, known: Tensor) -> BagOutput:
        """The output for the `known` tiles alone, with scores of 0 for the others."""
        coords = in_rows(len(features), features.device).float() if coords is None else coords
        if count := int(known.sum()):
            output = self._forward(features[known], coords[known])
        else:  # an aggregator needs a tile, and a lone average one is no evidence
            average = self.standardizer.mean if self.standardizer else torch.zeros_like(features[0])
            output = self._forward(average[None], coords[:1])

        def of_all(values: Tensor) -> Tensor:
            return values.new_zeros(len(known), values.shape[1]).index_put((known,), values[:count])

        if isinstance(output, OutputWithEvidence):
            own = output.evidence
            output.evidence = replace(own, support=of_all(own.support), scores=of_all(own.scores))
        return replace(output, scores=of_all(output.scores))

    def _forward(self, features: Tensor, coords: Tensor | None) -> BagOutput:
        if self.standardizer:
            features = self.standardizer(features)
        if self.evidence is None:
            return self.aggregator(features, coords)
        evidence = self.evidence(features, coords)
        own = self.aggregator(self.evidence.marked(features, evidence), coords)
        logits = own.logits + evidence.logits
        return OutputWithEvidence(logits, own.embedding, own.scores, own.extras, evidence=evidence)

    def tile_scores(self, output: BagOutput, target: Target) -> Tensor:
        """What a heatmap shows, on the CPU: attention as it is, or evidence from 0 to 1."""
        if isinstance(output, OutputWithEvidence):
            return output.evidence.scores.cpu()
        if self.score_kind == "evidence":
            return target.evidence(output.scores.cpu(), self.aggregator.probabilities)
        return output.scores.cpu()

    def estimate(self, output: BagOutput, target: Target) -> np.ndarray:
        """The `target`'s estimate for a bag, in double precision."""
        return target.estimate(output.logits.cpu().double(), self.aggregator.probabilities).numpy()
