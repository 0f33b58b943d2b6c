"""Keeping a small cohort's bags in memory, as a trial reads each one in every fold and epoch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zoo.mil.cohort import Cohort, LabelledBag
from zoo.mil.task import Example
from zoo.slides.features import Bag

MOST_NUMBERS = 2**25  # 128 MB of features on each worker


@dataclass(frozen=True)
class _HeldBag:
    source: LabelledBag
    held: dict[Path, Bag]

    @property
    def target(self) -> Any:
        return self.source.target

    def load(self) -> Bag:
        if self.source.path not in self.held:
            self.held[self.source.path] = self.source.load()
        bag = self.held[self.source.path]
        return replace(bag, features=bag.features.copy())  # an aggregator may change its input


def hold(
    bags: Sequence[LabelledBag], cohort: Cohort, held: dict[Path, Bag] | None
) -> Sequence[Example]:
    """The `bags`, read once into `held` if there is one and their whole `cohort` is small."""
    if held is None or cohort.dim * sum(bag.tiles for bag in cohort.bags) > MOST_NUMBERS:
        return bags
    return [_HeldBag(bag, held) for bag in bags]
