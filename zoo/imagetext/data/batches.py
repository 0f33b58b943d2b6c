"""Drawing an epoch's examples: either true pairs, or images and texts drawn independently."""

from typing import NamedTuple

import numpy as np

from zoo.imagetext.data.corpus import Part


class Draw(NamedTuple):
    image: int
    text: int
    seed: int  # seeds the image's augmentation


def draw_epoch(part: Part, rng: np.random.Generator, *, pairs: bool, balance: bool) -> list[Draw]:
    """Draw one epoch, which has as many examples as there are usable images."""
    usable = part.pairs if pairs else np.flatnonzero(part.images.is_labelled)
    images = usable[_draw(part.images.weights[usable], len(usable), rng)]
    if pairs:
        texts = np.array([rng.choice(part.own_texts[image]) for image in images])
    else:
        weights = part.texts.weights * (_rarity(part.texts.labels) if balance else 1)
        texts = _draw(weights, len(images), rng)
    seeds = rng.integers(2**31, size=len(images))
    return [Draw(*row) for row in np.column_stack([images, texts, seeds]).tolist()]


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` indices, each in proportion to its weight to within one draw.

    With equal weights and one draw for each index, this is a shuffle.
    """
    order = rng.permutation(len(weights))
    marks = (np.arange(count) + rng.random()) * weights.sum() / count
    drawn = np.searchsorted(weights[order].cumsum(), marks).clip(max=len(weights) - 1)
    return rng.permutation(order[drawn])


def _rarity(labels: np.ndarray) -> np.ndarray:
    """Weights that give each finding the same share, and one more share to texts with none."""
    groups = np.column_stack([labels != 0, ~labels.any(axis=1)])
    return (groups / groups.sum(axis=0).clip(min=1)).sum(axis=1)
