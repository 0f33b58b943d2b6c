"""Joining each tile's features with those of the coarser tiles around it."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np

from zoo.slides.tiling.plan import TilePlan
from zoo.slides.tiling.scales import surrounding

Batches = Generator[np.ndarray, None, None]


def join_scales(
    encode: Callable[[TilePlan], Batches], plan: TilePlan, factors: Sequence[int]
) -> Batches:
    """Yield the features of the tiles in `plan`, each followed by those of the tiles around it.

    Args:
        encode: Yields the features of a plan's tiles, a batch at a time.
        plan: The finest tiles.
        factors: How many times as wide the tiles of each further scale are.
    """
    coarser = []
    # A coarser tile serves many, so each is encoded once and all are held.
    for factor in factors if len(plan.coords) else ():
        around, places = surrounding(plan, factor)
        coarser.append((np.concatenate(list(encode(around))), places))
    start = 0
    with closing(encode(plan)) as batches:
        for batch in batches:
            rows = slice(start, start + len(batch))
            start = rows.stop
            yield np.hstack([batch, *(features[places[rows]] for features, places in coarser)])
