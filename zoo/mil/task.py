"""Bag classification, as the engine trains it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.core.ahead import ahead
from zoo.engine.workers import Workers
from zoo.mil.metrics import auc
from zoo.mil.network import BagNetwork
from zoo.slides.features import Bag


class Example(Protocol):
    """A labelled bag that is read only when it is needed."""

    @property
    def target(self) -> int: ...

    def load(self) -> Bag: ...


@dataclass(frozen=True)
class _Loaded:
    target: int
    bag: Bag

    def load(self) -> Bag:
        return self.bag


class _Target(Tensor):
    """A class index on a device. `int(target)`, which CLAM asks for, does not wait for it."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    known: int

    @classmethod
    def on(cls, device: torch.device, index: int) -> Tensor:
        target = torch.full((), index, device=device).as_subclass(cls)
        target.known = index
        return target

    def __int__(self) -> int:
        return self.known


def _read_ahead(examples: Iterable[Example]) -> closing[Generator[_Loaded, None, None]]:
    """One bag ahead, whatever the batch size, so that memory stays that of a few bags."""
    return closing(ahead(lambda each: _Loaded(each.target, each.load()), examples))


class BagTask:
    def __init__(
        self,
        module: BagNetwork,
        training: Sequence[Example],
        validation: Sequence[Example],
        *,
        class_weights: bool = False,
        max_tiles: int | None = None,
    ) -> None:
        self.module, self.training, self.validation = module, training, validation
        self.max_tiles = max_tiles
        self.weights = np.ones(module.aggregator.num_outputs)
        if class_weights:
            counts = np.bincount([example.target for example in training])
            self.weights = counts.mean() / counts

    def examples(self, rng: np.random.Generator) -> Sequence[Example]:
        return [self.training[index] for index in rng.permutation(len(self.training))]

    def read_ahead(
        self, shares: Sequence[Sequence[Example]]
    ) -> Generator[Iterable[Example], None, None]:
        with _read_ahead(chain.from_iterable(shares)) as loaded:
            for share in shares:
                yield islice(loaded, len(share))

    def losses(self, examples: Iterable[Example]) -> Iterator[dict[str, Tensor]]:
        for example in examples:
            output = self.module(self._capped(example.load()))
            target = _Target.on(output.logits.device, example.target)
            terms = self.module.aggregator.loss(output, target, F.cross_entropy)
            # On every term, so that it also reaches aggregators with losses of their own.
            weight = float(self.weights[example.target])
            yield {name: weight * term for name, term in terms.items()}

    def validate(self, workers: Workers) -> dict[str, float]:
        probabilities = np.stack(self.answers(self.validation, workers))
        targets = np.array([example.target for example in self.validation])
        if not np.isfinite(probabilities).all():
            return {"loss": np.nan}
        # From the probabilities, so that aggregators with losses of their own are judged alike.
        losses = -np.log(probabilities[np.arange(len(targets)), targets].clip(1e-30))
        loss = float(np.average(losses, weights=self.weights[targets]))
        return {"loss": loss, "auc": auc(targets, probabilities)}

    def answers(self, examples: Sequence[Example], workers: Workers) -> list[np.ndarray]:
        """Each example's probabilities, on every worker."""
        with _read_ahead(workers.share(examples)) as loaded:
            return workers.join([self.probabilities(each) for each in loaded])

    @torch.no_grad()
    def probabilities(self, example: Example) -> np.ndarray:
        logits = self.module(example.load()).logits.cpu().double()
        return self.module.aggregator.probabilities(logits).numpy()

    def _capped(self, bag: Bag) -> Bag:
        if self.max_tiles is None or len(bag.features) <= self.max_tiles:
            return bag
        # In their own order, which TransMIL reads as position.
        kept = torch.randperm(len(bag.features))[: self.max_tiles].sort().values.numpy()
        coords = None if bag.coords is None else bag.coords[kept]
        return replace(bag, features=bag.features[kept], coords=coords)
