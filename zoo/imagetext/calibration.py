"""Probabilities and thresholds for a model's prompts, fitted on labelled validation images."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.schema import Schema
from zoo.imagetext.prompts import Prompts
from zoo.targets.calibration import fit_scaling
from zoo.targets.classification.metrics import choose_threshold

_FEW = 10  # images with a finding, under which its threshold is mostly luck


class Cut(Schema):
    """One finding's probability is the sigmoid of `slope` times its log-odds, plus `offset`."""

    slope: float
    offset: float
    threshold: float
    present: int  # the validation images with the finding
    absent: int

    @classmethod
    def fit(cls, is_present: np.ndarray, odds: np.ndarray) -> Self:
        # Standardised, so that the limits on the scale suit any model's temperature.
        centre, spread = odds.mean(), odds.std() or 1.0
        standard = (odds - centre) / spread
        scale, *biases = fit_scaling(is_present.astype(int), expit(np.outer(standard, [-1, 1])))
        slope, offset = scale / spread, biases[1] - biases[0] - scale * centre / spread
        threshold = choose_threshold(is_present, expit(slope * odds + offset))
        counts = {"present": is_present.sum(), "absent": (~is_present).sum()}
        return cls(slope=slope, offset=offset, threshold=threshold, **counts)


class Calibration(Schema):
    """It holds for these `prompts` alone, since other words give other scores."""

    prompts: dict[str, Any]
    cuts: dict[str, Cut]

    @classmethod
    def fit(cls, prompts: Prompts, labels: np.ndarray, odds: np.ndarray) -> Self:
        """From (N, findings) `labels` and log-odds. A label of -1 is uncertain, and left out."""
        cuts = {}
        for name, own, scores in zip(prompts.names, labels.T, odds.T, strict=True):
            if not {0, 1} <= set(own.tolist()):
                raise ZooError(f"To be calibrated, '{name}' must be both present and absent.")
            cuts[name] = Cut.fit(own[own >= 0] == 1, scores[own >= 0])
        if rare := [name for name, cut in cuts.items() if min(cut.present, cut.absent) < _FEW]:
            log.warning("Fitted on under %d images, so mostly luck: %s.", _FEW, listing(rare))
        return cls(prompts=prompts.written(), cuts=cuts)

    def holds_for(self, prompts: Prompts) -> bool:
        """Findings may be left out, but not classes that compete: the others' odds would change."""
        asked = prompts.written()
        if not prompts.absent:
            return asked == self.prompts
        return all(asked[name] == self.prompts.get(name) for name in asked)

    def apply(self, names: list[str], odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of the findings `names` from their log-odds, and the thresholds."""
        cuts = (self.cuts[name] for name in names)
        slopes, offsets, limits = np.array([(c.slope, c.offset, c.threshold) for c in cuts]).T
        return expit(slopes * odds + offsets), limits
