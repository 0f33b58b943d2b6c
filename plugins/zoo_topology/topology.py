"""The three metrics of Sheng et al. 2015."""

import math
from collections.abc import Mapping
from typing import ClassVar

from zoo import Evaluator, MaskPair, Undefined
from zoo_topology.shared import correlation, two_by_two


class Topology(Evaluator):
    """Thin both masks, then compare the two skeleton images (Sheng et al. 2015).

    `nmi` is (H(A) + H(B)) / H(A, B), from 1 to 2. `correlation` is Pearson's, over pixels. Both
    come from one two-by-two table, so they move together, and both punish a shift of one pixel.
    `node_ratio` divides the prediction's count of branch points and crossings by the reference's,
    so it is best at 1.
    """

    citation = (
        "Sheng et al. Journal of Biomedical Engineering 32(5), 2015. doi:10.7507/1001-5515.20150195"
    )
    dimensions = (2,)
    ideals: ClassVar[Mapping[str, float]] = {"nmi": 2, "correlation": 1, "node_ratio": 1}

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        tp, fp, fn, tn = two_by_two(pair.prediction.thinned, pair.reference.thinned, pair.size)
        if not fp + fn:
            return dict(self.ideals)
        joint = _entropy(tp, fp, fn, tn)
        separate = _entropy(tp + fp, fn + tn) + _entropy(tp + fn, fp + tn)
        return {
            "nmi": separate / joint if joint else 1.0,
            "correlation": correlation(tp, fp, fn, tn),
            "node_ratio": _node_ratio(pair),
        }


def _node_ratio(pair: MaskPair) -> float:
    found, real = len(pair.prediction.nodes), len(pair.reference.nodes)
    if real or not pair.prediction.area:
        return found / max(real, 1)
    return Undefined("the reference has no node") if found or not pair.reference.area else 1.0


def _entropy(*counts: int) -> float:
    return -sum(count / sum(counts) * math.log(count / sum(counts)) for count in counts if count)
