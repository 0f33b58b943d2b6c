"""Learning from labelled bags, as the engine runs it."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.aggregator import Aggregator, Progress
from zoo.contracts.target import Target
from zoo.core.ahead import ahead
from zoo.core.device import send
from zoo.engine.workers import Workers
from zoo.mil.network.aggregator_loss import suits
from zoo.mil.network.bag_network import BagNetwork, PlacedBag
from zoo.mil.network.evidence import OutputWithEvidence
from zoo.mil.settings import SlideSettings
from zoo.mil.training.cohort import Subject
from zoo.mil.training.gpu_bags import GpuBags
from zoo.slides.features.bags import Bag
from zoo.targets.scoring import loss_weight, validation_figures

Criterion = Callable[[Tensor, Tensor], Tensor]

_VALUES_IN_A_RUN = 2**18  # 1 MB of features


class Example(Protocol):
    """A labelled bag that is read only when it is needed."""

    @property
    def target(self) -> Any: ...

    def load(self) -> Bag | PlacedBag: ...


@dataclass(frozen=True)
class _Loaded:
    target: Any
    bag: Bag | PlacedBag

    def load(self) -> Bag | PlacedBag:
        return self.bag


class BagTask:
    """Trains `module` to predict `target` from the `training` bags.

    `settings` are the recipe's, and `workers` are those that share each batch.
    """

    def __init__(
        self,
        module: BagNetwork,
        target: Target,
        training: Sequence[Example],
        validation: Sequence[Example],
        settings: SlideSettings,
        workers: Workers | None = None,
    ) -> None:
        self.module, self.training, self.validation = module, training, validation
        self.target, self.settings, self.workers = target, settings, workers or Workers()
        self.has_own_loss = suits(module.aggregator, target)
        self.weight = loss_weight(target, [bag.target for bag in training], settings.class_weights)
        self.gpu_bags: GpuBags | None = None

    def examples(self, rng: np.random.Generator) -> Sequence[Example]:
        return [self.training[index] for index in rng.permutation(len(self.training))]

    def follow(self, progress: Progress) -> None:
        # A module's own assignment looks through its parameters and buffers, at every step.
        object.__setattr__(self.module.aggregator, "training_progress", progress)

    def read_ahead(
        self, shares: Sequence[Sequence[Example]]
    ) -> Generator[Iterable[Example], None, None]:
        if self.target.min_batch > 1:  # each bag is read twice, so that no batch need be held
            yield from shares
            return
        with closing(self._in_turn(list(chain.from_iterable(shares)))) as loaded:
            for share in shares:
                yield islice(loaded, len(share))

    def losses(self, examples: Iterable[Example]) -> Iterator[dict[str, Tensor]]:
        aggregator = self.module.aggregator
        loss = aggregator.loss if self.has_own_loss else partial(Aggregator.loss, aggregator)
        criteria: Iterable[Criterion]
        if self.target.min_batch > 1:
            criteria = self._batch_criteria(examples := list(examples))
        else:
            criteria = repeat(self.target.criterion)
        for example, criterion in zip(examples, criteria, strict=False):
            output, truth = self.module(self._capped(example)), torch.tensor(example.target)
            if not (aggregator.target_on_cpu and self.has_own_loss):
                truth = send(truth, output.logits.device)
            terms = loss(output, truth, criterion)
            if isinstance(output, OutputWithEvidence):
                evidence, truth = output.evidence, send(truth, output.logits.device)
                terms["evidence"] = criterion(evidence.logits, truth)
                terms["guide"] = criterion(evidence.guide, truth)
            # Every term is weighted, so that aggregators with losses of their own are balanced too.
            weight = self.weight(example.target)
            yield terms if weight == 1 else {name: weight * term for name, term in terms.items()}

    def _batch_criteria(self, examples: Sequence[Example]) -> list[Criterion]:
        """For each bag, the whole batch's loss as a function of that bag's logits alone.

        A first pass finds every bag's logits. The gradients of the second then add up to the
        batch's, with any aggregator, on any number of workers and in the memory of one bag.
        """
        device = next(self.module.parameters()).device
        # The second pass must drop the same units and tiles, so the generators are put back.
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            own = [self.module(self._capped(one)).logits.float().cpu() for one in examples]
        torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        pairs = self.workers.join([*zip(own, (one.target for one in examples), strict=True)])
        logits = send(torch.stack([given for given, _ in pairs]), device)
        truths = send(torch.tensor([truth for _, truth in pairs]), device)

        def criterion(row: int, given: Tensor, _: Tensor) -> Tensor:
            rows = [logits[:row], given[None].float(), logits[row + 1 :]]
            loss = self.target.batch_loss(torch.cat(rows), truths)
            # The loop divides by the batch's size, which this mean has already done.
            return loss.detach() + len(pairs) * (loss - loss.detach())

        return [partial(criterion, row) for row in self.workers.share(range(len(pairs)))]

    def validate(self, workers: Workers) -> dict[str, float]:
        truths = [example.target for example in self.validation]
        estimates = self.estimates(self.validation, workers)
        device = next(self.module.parameters()).device
        if device.type == "cuda" and not self.gpu_bags:
            self.gpu_bags = GpuBags(device)
        return validation_figures(self.target, truths, estimates, self.weight)

    def estimates(self, examples: Sequence[Example], workers: Workers) -> list[np.ndarray]:
        """Each example's estimate. The workers share the work, and all get every result."""
        with closing(self._in_turn(workers.share(examples))) as loaded:
            return workers.join([self.estimate(example) for example in loaded])

    @torch.no_grad()
    def estimate(self, example: Example) -> np.ndarray:
        return self.module.estimate(self.module(self._load(example)), self.target)

    def _in_turn(self, examples: Sequence[Example]) -> Generator[Example, None, None]:
        """Read files one bag ahead, whatever the batch size, so that few bags are open at once."""
        if all(isinstance(one, Subject) and one.is_in_memory for one in examples):
            yield from self._in_runs(examples)  # a thread would cost more than it saves
        else:
            yield from ahead(lambda one: _Loaded(one.target, self._load(one)), examples)

    def _in_runs(self, examples: Sequence[Example]) -> Iterator[Example]:
        """Fetch small bags many at a time, as a step evicts the fetching from the CPU's caches."""
        run: list[Example] = []
        values = 0
        for example in examples:
            run.append(_Loaded(example.target, self._load(example)))
            values += math.prod(run[-1].load().features.shape)
            if values >= _VALUES_IN_A_RUN:
                yield from run
                run, values = [], 0
        yield from run

    def _load(self, example: Example) -> Bag | PlacedBag:
        if self.gpu_bags and isinstance(example, Subject):
            return self.gpu_bags.load(example) or example.load()
        return example.load()

    def _capped(self, example: Example) -> Bag | PlacedBag:
        bag, max_tiles = self._load(example), self.settings.max_tiles
        if max_tiles is None or len(bag.features) <= max_tiles:
            return bag
        # The tiles stay in order, which TransMIL reads as their position.
        kept = torch.randperm(len(bag.features))[:max_tiles].sort().values.numpy()
        coords = None if bag.coords is None else bag.coords[kept]
        if isinstance(bag, PlacedBag):
            rows = send(kept, bag.features.device)
            return replace(bag, features=bag.features[rows], coords=coords)
        return replace(bag, features=bag.features[kept], coords=coords)
