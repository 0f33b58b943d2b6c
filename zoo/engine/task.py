"""What a family of models gives the loop."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor, nn

from zoo.contracts.aggregator import Progress
from zoo.engine.workers import Workers

SHOWN = "shown:"  # starts the name of a term that is logged, and is no part of the loss


class Task(Protocol):
    @property
    def module(self) -> nn.Module:
        """The module that holds everything that is trained and checkpointed."""

    def examples(self, rng: np.random.Generator) -> Sequence[Any]:
        """One epoch's examples in order, as light descriptions. Every worker has the same `rng`."""

    def losses(self, examples: Sequence[Any]) -> Iterator[dict[str, Tensor]]:
        """Named loss terms, summed over examples, for this worker's share of one batch.

        Each yield is back-propagated before the next is computed, so a task accumulates by
        yielding as many passes as memory needs. The loop divides by the size of the whole batch.
        """

    def validate(self, workers: Workers) -> dict[str, float]:
        """Validation figures, the same on every worker. One of them must be `loss`."""


@runtime_checkable
class ReadsAhead(Protocol):
    """A task that reads its next examples while the loop trains on these."""

    def read_ahead(self, shares: Sequence[Sequence[Any]]) -> Generator[Iterable[Any], None, None]:
        """Yield the input of `losses` for this worker's share of each batch of an epoch."""


@runtime_checkable
class FitsFirst(Protocol):
    """A task that fits a start of its own, which counts as the first epoch and so may be kept."""

    def fit_first(self, workers: Workers) -> dict[str, float]:
        """Give the module that start on every worker. Return `train/loss` and `validation/*`."""


@runtime_checkable
class FollowsProgress(Protocol):
    """A task that wants to know how far training has come."""

    def follow(self, progress: Progress) -> None:
        """Called before each step."""
