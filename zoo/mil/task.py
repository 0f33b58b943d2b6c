"""Bag classification, as the engine trains it."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.aggregator import BagOutput
from zoo.engine.workers import Workers
from zoo.mil.metrics import auc
from zoo.mil.network import BagNetwork
from zoo.slides.features import Bag


class Example(Protocol):
    """A labelled bag that is read only when it is needed."""

    @property
    def target(self) -> int: ...

    def load(self) -> Bag: ...


class BagTask:
    def __init__(
        self, module: BagNetwork, training: Sequence[Example], validation: Sequence[Example]
    ) -> None:
        self.module, self.training, self.validation = module, training, validation

    def examples(self, rng: np.random.Generator) -> Sequence[Example]:
        return [self.training[index] for index in rng.permutation(len(self.training))]

    def losses(self, examples: Sequence[Example]) -> Iterator[dict[str, Tensor]]:
        for example in examples:
            yield self.loss(self.module(example.load()), example)

    def loss(self, output: BagOutput, example: Example) -> dict[str, Tensor]:
        target = torch.tensor(example.target, device=output.logits.device)
        return self.module.aggregator.loss(output, target, F.cross_entropy)

    def validate(self, workers: Workers) -> dict[str, float]:
        probabilities = np.stack(workers.map(self.probabilities, self.validation))
        targets = np.array([example.target for example in self.validation])
        if not np.isfinite(probabilities).all():
            return {"loss": np.nan}
        # From the probabilities, so that aggregators with losses of their own are judged alike.
        loss = -np.log(probabilities[np.arange(len(targets)), targets].clip(1e-30)).mean()
        return {"loss": loss, "auc": auc(targets, probabilities)}

    @torch.no_grad()
    def probabilities(self, example: Example) -> np.ndarray:
        logits = self.module(example.load()).logits.cpu().double()
        return self.module.aggregator.probabilities(logits).numpy()
