"""Probabilities and thresholds for a model's prompts, fitted on labelled validation images."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from zoo.core.errors import ZooError, counted, listing
from zoo.core.settings.schema import Schema
from zoo.core.tables.table import ResultTable
from zoo.imagetext.answering.prompts import Prompts
from zoo.targets.calibration import FEWEST_TO_CALIBRATE, calibrate_finding, can_calibrate
from zoo.targets.findings import is_known


class Cut(Schema):
    """One finding's probability is the sigmoid of `slope` times its log-odds, plus `offset`."""

    slope: float
    offset: float
    threshold: float
    present: int  # the validation images with the finding
    absent: int

    @classmethod
    def fit(cls, is_present: np.ndarray, odds: np.ndarray) -> Self:
        """Fit one finding's calibration.

        It needs enough images with the finding and without it, as `can_calibrate` counts them.
        """
        # Standardised first, since a bold model's probabilities would round to 0 and 1.
        centre, spread = odds.mean(), odds.std() or 1.0
        pairs = expit(np.outer((odds - centre) / spread, [-1, 1]))
        (scale, _, bias), threshold = calibrate_finding(is_present, pairs, calibration=True)
        slope, offset = scale / spread, bias - scale * centre / spread
        counts = {"present": is_present.sum(), "absent": (~is_present).sum()}
        return cls(slope=slope, offset=offset, threshold=threshold, **counts)


class Calibration(Schema):
    """It holds for these `prompts` alone, since other words give other scores.

    A finding that was too rare among the validation images has no cut, and keeps its score alone.
    """

    prompts: dict[str, Any]
    cuts: dict[str, Cut]

    @staticmethod
    def possible(prompts: Prompts, labels: np.ndarray) -> list[str]:
        """The findings of which `labels` hold enough. Classes that compete need enough of all."""
        columns = zip(prompts.names, labels.T, strict=True)
        names = [name for name, own in columns if can_calibrate(own[is_known(own)], 2)]
        return names if prompts.absent or names == prompts.names else []

    @classmethod
    def fit(cls, prompts: Prompts, labels: np.ndarray, odds: np.ndarray) -> Self:
        """Fit every finding from (N, findings) `labels` and log-odds.

        A label of -1 is uncertain, and is left out.
        """
        if not (names := cls.possible(prompts, labels)):
            raise ZooError(
                f"To be calibrated, {'a finding' if prompts.absent else 'every class'} must be "
                f"both present and absent in at least {FEWEST_TO_CALIBRATE} images. Give more "
                f"labelled images of {listing(prompts.names)}."
            )
        cuts = {
            name: Cut.fit(own[is_known(own)] == 1, scores[is_known(own)])
            for name, own, scores in zip(prompts.names, labels.T, odds.T, strict=True)
            if name in names
        }
        return cls(prompts=prompts.written(), cuts=cuts)

    def holds_for(self, prompts: Prompts) -> bool:
        """Findings may be left out, but not classes that compete: the others' odds would change."""
        asked = prompts.written()
        if not prompts.absent:
            return asked == self.prompts
        is_same = all(asked[name] == self.prompts.get(name) for name in asked)
        return is_same and any(name in self.cuts for name in asked)

    def apply(self, names: list[str], odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of the findings `names` from their log-odds, and the thresholds.

        Both are NaN for a finding that has no cut.
        """
        cuts = (self.cuts.get(name) for name in names)
        rows = [(cut.slope, cut.offset, cut.threshold) if cut else (np.nan,) * 3 for cut in cuts]
        slopes, offsets, limits = np.array(rows).T
        return expit(slopes * odds + offsets), limits

    def limits(self) -> list[str]:
        """What the card of a model with this calibration must say of it."""
        limits = [
            "The probabilities and thresholds hold only where findings are as common as in "
            "validation."
        ]
        if rare := [name for name in self.prompts if name not in self.cuts]:
            limits.append(
                f"These are not calibrated, and get a score but no answer, since validation had "
                f"under {FEWEST_TO_CALIBRATE} images with or without them: {listing(rare, 20)}."
            )
        return limits

    def table(self, patients: Sequence[str], unit: str) -> ResultTable:
        """The thresholds, for a card.

        Args:
            patients: The patient of each image that was fitted.
            unit: "patient", or "image" if each image merely stands for its unknown patient.
        """
        whose = f" of {counted(len(set(patients)), 'patient')}" if unit == "patient" else ""
        return ResultTable.of(
            "Thresholds",
            f"Fitted on {len(patients):,} images{whose}, by Platt's method. Each threshold has the "
            "best balanced accuracy there.",
            ["Finding", "Images", "Threshold"],
            ([name, cut.present, f"{cut.threshold:.3f}"] for name, cut in self.cuts.items()),
        )
