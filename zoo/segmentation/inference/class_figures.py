"""An image's figures for each of several classes, and their mean over the classes."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from zoo.contracts.masks import MaskPair
from zoo.masks.scoring.scorer import Scorer
from zoo.masks.scoring.worst import score_for_mean
from zoo.segmentation.answering.judge import class_column
from zoo.segmentation.answering.result import Segmentation
from zoo.segmentation.references import Reference

ByClass = dict[str, dict[str, float]]  # by class, then by column. One class has the name "".


def score_classes(
    scorer: Scorer, result: Segmentation, reference: Reference, names: Sequence[str]
) -> ByClass:
    """The figures of the classes with these `names`. With no names, those of all foreground."""
    assert result.mask is not None
    masks = result.class_masks if names else {"": result.mask}
    scores = result.class_probabilities if names else {"": result.probabilities}
    pairs = {
        name: MaskPair.of(mask, reference.labels == label, reference.scored, scores=scores[name])
        for label, (name, mask) in enumerate(masks.items(), 1)
    }
    return {name: score_for_mean(scorer, pair).figures for name, pair in _present(pairs).items()}


def reference_pairs(reference: Reference, names: Sequence[str]) -> dict[str, MaskPair]:
    """Each class of the `reference`, on both sides of a pair."""
    masks = {name: reference.labels == label for label, name in enumerate(names or [""], 1)}
    return _present({name: MaskPair.of(one, one, reference.scored) for name, one in masks.items()})


def as_columns(by_class: ByClass) -> dict[str, float]:
    """Each figure's mean over the classes, and then each named class's own."""
    figures = {}
    for column, first in next(iter(by_class.values())).items():
        defined = [own[column] for own in by_class.values() if math.isfinite(own[column])]
        figures[column] = fmean(defined) if defined else first
    for name, own in by_class.items():
        if name:
            figures |= {class_column(column, name): value for column, value in own.items()}
    return figures


def _present(pairs: Mapping[str, MaskPair]) -> dict[str, MaskPair]:
    """A class that neither mask has is left out, unless they have none at all."""
    return {name: pair for name, pair in pairs.items() if pair.if_empty != 1} or dict(pairs)
