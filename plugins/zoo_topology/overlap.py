"""The figures of overlap that papers give beside Dice."""

from collections.abc import Mapping
from typing import ClassVar

from zoo import Evaluator, MaskPair, Undefined
from zoo_topology.shared import correlation, two_by_two


class Overlap(Evaluator):
    """Intersection over union, precision and the Matthews correlation coefficient, over pixels.

    `mcc` counts the background, so it depends on the region. Where a mask is empty or full, it is
    1 if the two masks are equal and 0 otherwise.
    """

    by_default = False
    ideals: ClassVar[Mapping[str, float]] = {"iou": 1, "precision": 1, "mcc": 1}

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        tp, fp, fn, tn = two_by_two(pair.prediction.pixels, pair.reference.pixels, pair.size)
        return {
            "iou": tp / (tp + fp + fn) if tp + fp + fn else 1.0,
            "precision": tp / (tp + fp) if tp + fp else Undefined("the prediction is empty"),
            "mcc": correlation(tp, fp, fn, tn) if fp + fn else 1.0,
        }
