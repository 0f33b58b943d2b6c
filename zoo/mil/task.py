"""Learning from labelled bags, as the engine runs it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.target import Target
from zoo.core.ahead import ahead
from zoo.core.device import send
from zoo.engine.workers import Workers
from zoo.mil.evidence import OutputWithEvidence
from zoo.mil.network import BagNetwork
from zoo.slides.features import Bag
from zoo.targets.scoring import validation_figures


class Example(Protocol):
    """A labelled bag that is read only when it is needed."""

    @property
    def target(self) -> Any: ...

    def load(self) -> Bag: ...


@dataclass(frozen=True)
class _Loaded:
    target: Any
    bag: Bag

    def load(self) -> Bag:
        return self.bag


def _read_ahead(examples: Iterable[Example]) -> closing[Generator[_Loaded, None, None]]:
    """Read one bag ahead, whatever the batch size, so that memory stays that of a few bags."""
    return closing(ahead(lambda bag: _Loaded(bag.target, bag.load()), examples))


class BagTask:
    """Trains `module` to predict `target` from the `training` bags.

    `balance` weighs each bag's loss as the target says, and `max_tiles` samples large bags down.
    """

    def __init__(
        self,
        module: BagNetwork,
        target: Target,
        training: Sequence[Example],
        validation: Sequence[Example],
        balance: bool = False,
        max_tiles: int | None = None,
    ) -> None:
        self.module, self.training, self.validation = module, training, validation
        self.target, self.max_tiles = target, max_tiles
        self.weight = target.balance([bag.target for bag in training]) if balance else lambda _: 1.0

    def examples(self, rng: np.random.Generator) -> Sequence[Example]:
        return [self.training[index] for index in rng.permutation(len(self.training))]

    def read_ahead(
        self, shares: Sequence[Sequence[Example]]
    ) -> Generator[Iterable[Example], None, None]:
        with _read_ahead(chain.from_iterable(shares)) as loaded:
            for share in shares:
                yield islice(loaded, len(share))

    def losses(self, examples: Iterable[Example]) -> Iterator[dict[str, Tensor]]:
        aggregator = self.module.aggregator
        for example in examples:
            output, truth = self.module(self._capped(example.load())), torch.tensor(example.target)
            truth = truth if aggregator.target_on_cpu else send(truth, output.logits.device)
            terms = aggregator.loss(output, truth, self.target.criterion)
            if isinstance(output, OutputWithEvidence):
                evidence, truth = output.evidence, send(truth, output.logits.device)
                terms["evidence"] = self.target.criterion(evidence.logits, truth)
                terms["guide"] = self.target.criterion(evidence.guide, truth)
            # Every term is weighted, so that aggregators with losses of their own are balanced too.
            yield {name: self.weight(example.target) * term for name, term in terms.items()}

    def validate(self, workers: Workers) -> dict[str, float]:
        truths = [example.target for example in self.validation]
        estimates = self.estimates(self.validation, workers)
        return validation_figures(self.target, truths, estimates, self.weight)

    def estimates(self, examples: Sequence[Example], workers: Workers) -> list[np.ndarray]:
        """Each example's estimate. The workers share the work, and all get every result."""
        with _read_ahead(workers.share(examples)) as loaded:
            return workers.join([self.estimate(example) for example in loaded])

    @torch.no_grad()
    def estimate(self, example: Example) -> np.ndarray:
        return self.module.estimate(self.module(example.load()), self.target)

    def _capped(self, bag: Bag) -> Bag:
        if self.max_tiles is None or len(bag.features) <= self.max_tiles:
            return bag
        # The tiles stay in order, which TransMIL reads as their position.
        kept = torch.randperm(len(bag.features))[: self.max_tiles].sort().values.numpy()
        coords = None if bag.coords is None else bag.coords[kept]
        return replace(bag, features=bag.features[kept], coords=coords)
