"""How well a score map ranks the pixels, whatever the threshold."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from zoo import Evaluator, MaskPair, Undefined


class Ranking(Evaluator):
    """The areas under a score map's ROC and precision-recall curves, inside the region.

    `pr_auc` is the average precision, which joins the curve's points by steps. Straight lines
    between them would flatter a map that has few distinct scores.
    """

    by_default = False
    needs_threshold = False
    ideals: ClassVar[Mapping[str, float]] = {"roc_auc": 1, "pr_auc": 1}

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        # Every scoring imports every evaluator, and few of them need to wait for scikit-learn.
        from sklearn.metrics import average_precision_score, roc_auc_score

        if pair.scores is None:
            return dict.fromkeys(self.ideals, Undefined("the prediction has no score map"))
        if pair.reference.area in (0, pair.size):
            state = "full" if pair.reference.area else "empty"
            return dict.fromkeys(self.ideals, Undefined(f"the reference is {state}"))
        real = pair.reference.pixels
        background = ~real if pair.region is None else pair.region & ~real
        # Equal scores become one weighted sample, which leaves at most 512 of an 8-bit map.
        low, low_counts = np.unique(pair.scores[background], return_counts=True)
        high, high_counts = np.unique(pair.scores[real], return_counts=True)
        is_true = np.repeat([False, True], [len(low), len(high)])
        scores, counts = np.concatenate([low, high]), np.concatenate([low_counts, high_counts])
        return {
            "roc_auc": float(roc_auc_score(is_true, scores, sample_weight=counts)),
            "pr_auc": float(average_precision_score(is_true, scores, sample_weight=counts)),
        }
