"""Pixel counts."""

from collections.abc import Mapping
from typing import ClassVar

from zoo import Evaluator, MaskPair, Undefined
from zoo_topology.shared import two_by_two


class Pixel(Evaluator):
    """Overlap, pixel by pixel. It sees a vessel's width, and hardly its connections.

    Accuracy and specificity count the background, so they depend on the region.
    """

    ideals: ClassVar[Mapping[str, float]] = {
        "accuracy": 1,
        "sensitivity": 1,
        "specificity": 1,
        "dice": 1,
    }

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        tp, fp, fn, tn = two_by_two(pair.prediction.pixels, pair.reference.pixels, pair.size)
        return {
            "accuracy": (tp + tn) / pair.size,
            "sensitivity": tp / (tp + fn) if tp + fn else Undefined("the reference is empty"),
            "specificity": tn / (tn + fp) if tn + fp else Undefined("the reference is full"),
            "dice": 2 * tp / (2 * tp + fp + fn) if tp + fp + fn else 1.0,
        }
