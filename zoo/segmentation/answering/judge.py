"""Choosing by any evaluator's column: the threshold, the specks to remove, and so the epoch."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.contracts.masks import Mask, MaskPair
from zoo.core.errors import ZooError, suggest
from zoo.engine.monitor import Monitor
from zoo.engine.workers import Workers
from zoo.masks.scoring.scorer import scorer_for
from zoo.registry.plugins import working_plugins
from zoo.segmentation.answering.cut import Cut, ScoreMap
from zoo.segmentation.references import Reference

DICE = "dice"
_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_SPECKS, _USUAL_SPECK = (0, 16, 64, 256), 16


def class_column(column: str, name: str) -> str:
    """What tables call a figure of the one class `name`, such as `dice_artery`."""
    return f"{column}_{name}"


def choose_monitor(asked: str) -> Monitor:
    """The monitor for an evaluator's column, or for the loss."""
    if asked == "loss":
        return Monitor(chooses_epoch=True)
    ideals = {
        column: ideal
        for entry in working_plugins("evaluator")
        if 2 in entry.load().dimensions
        for column, ideal in entry.load().ideals.items()
    }
    column = asked if asked in ideals else asked.casefold()
    if column not in ideals:
        hint = suggest(asked, [*ideals, "loss"])
        raise ZooError(f"'{asked}' cannot be monitored: no 2-D evaluator has that column. {hint}")
    return Monitor(column, column, "max" if ideals[column] > 0 else "min", chooses_epoch=True)


@dataclass(frozen=True)
class Sample:
    """A validation image's probabilities, with a way to read its reference."""

    scores: ScoreMap
    truth: Callable[[], Reference]


class Judge:
    """Ranks cuts by the mean distance of one `column` from its ideal. Dice breaks a tie.

    A figure past its ideal, such as a node ratio of 1.2, counts as one that is as far short of it.
    With several `classes`, which are given by name, an image's distance is the mean of theirs.
    """

    def __init__(
        self, column: str, options: Mapping[str, Any], classes: Sequence[str] = ()
    ) -> None:
        self._classes = classes
        self.column, self.scorer = column, scorer_for({"metrics": [column]})
        if own := {
            one.name: options[one.name] for one in self.scorer.plugins if one.name in options
        }:
            self.scorer = scorer_for({"metrics": [column], "options": own})
        self.ideal = float(self.scorer.ideals[column])

    def choose(self, samples: Sequence[Sample], workers: Workers) -> tuple[Cut, dict[str, float]]:
        """The best cut and its figures. Each worker gives its own share of the `samples`.

        The threshold is chosen first, and then the size of specks, which needs a third of the
        scoring that every combination would.
        """
        cuts = [Cut(threshold=threshold, speck=_USUAL_SPECK) for threshold in _THRESHOLDS]
        cut, _ = self._best(cuts, samples, workers)
        cuts = [Cut(threshold=cut.threshold, speck=speck) for speck in _SPECKS]
        return self._best(cuts, samples, workers)

    def applies_to(self, reference: Reference) -> bool:
        """Whether a perfect prediction of `reference` has a figure, for any class."""
        return any(
            self._has_figure(reference.labels == label, reference.scored)
            for label in range(1, max(1, len(self._classes)) + 1)
        )

    def _has_figure(self, mask: np.ndarray, region: np.ndarray | None) -> bool:
        perfect = MaskPair.of(mask, mask, region, scores=mask.astype(np.float32))
        return math.isfinite(self._figure(perfect))

    def _best(
        self, cuts: Sequence[Cut], samples: Sequence[Sample], workers: Workers
    ) -> tuple[Cut, dict[str, float]]:
        measured = np.array(workers.join([self._measure(cuts, sample) for sample in samples]))
        distances, dices = _defined_mean(_defined_mean(measured, axis=1), axis=0).T
        best = np.lexsort((-dices, distances))[0]
        figures = {DICE: dices[best], self.column: self._figure_at(distances[best])}
        if self._classes:
            by_class = _defined_mean(measured[:, :, best, 0], axis=0)
            for name, distance in zip(self._classes, by_class, strict=True):
                if math.isfinite(distance):
                    figures[class_column(self.column, name)] = self._figure_at(distance)
        return cuts[best], figures

    def _figure_at(self, distance: float) -> float:
        return self.ideal - distance if self.ideal > 0 else self.ideal + distance

    def _measure(self, cuts: Sequence[Cut], sample: Sample) -> np.ndarray:
        """For each class and cut, the distance from the ideal and Dice. NaN leaves one out."""
        reference, predictions = sample.truth(), [cut.labels(sample.scores) for cut in cuts]
        region, measured, is_absent = reference.scored, [], []
        for label, scores in enumerate(sample.scores.class_probabilities, 1):
            real = reference.labels == label
            shared = MaskPair.of(real, real, region, scores=scores)
            masks = (labels == label for labels in predictions)
            inside = (mask if region is None else mask & region for mask in masks)
            # The reference stays one object, so that its skeleton is worked out once.
            pairs = [
                replace(shared, prediction=Mask(one, shared.reference.scale)) for one in inside
            ]
            measured.append(self._measure_class(pairs))
            is_absent.append([pair.if_empty == 1 for pair in pairs])
        # A class that neither mask has is left out, unless they have none at all.
        is_left_out = np.array(is_absent) & ~np.all(is_absent, axis=0)
        return np.where(is_left_out[..., None], np.nan, measured)

    def _measure_class(self, pairs: Sequence[MaskPair]) -> np.ndarray:
        rows: list[list[float]] = []
        is_fixed = not self.scorer.evaluators[0].needs_threshold
        for pair in pairs:
            both = np.count_nonzero(pair.prediction.pixels & pair.reference.pixels)
            areas = pair.prediction.area + pair.reference.area
            distance = rows[0][0] if rows and is_fixed else abs(self._figure(pair) - self.ideal)
            rows.append([distance, 2 * both / areas if areas else 1])
        measured, reference = np.array(rows), pairs[0].reference.pixels
        if (undefined := ~np.isfinite(measured[:, 0])).any():
            # A prediction must not gain by having no figure, as an empty one has no distance.
            worst = self.ideal if self.ideal > 0 else math.hypot(*reference.shape)
            is_judged = self._has_figure(reference, pairs[0].region)
            measured[undefined if is_judged else slice(None), 0] = worst if is_judged else np.nan
        return measured

    def _figure(self, pair: MaskPair) -> float:
        return float(self.scorer.score_pair(pair).figures.get(self.column, math.nan))


def _defined_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """As `np.nanmean`, without its warning where no value is defined."""
    return np.ma.masked_invalid(values).mean(axis=axis).filled(np.nan)
