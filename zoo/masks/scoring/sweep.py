"""Scoring a score map at many thresholds, and pooling the cases into curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.contracts.masks import Mask, MaskPair
from zoo.core.numbers.intervals import if_defined, mean_of_defined
from zoo.core.results import Rows, columns_of
from zoo.masks.scoring.scorer import Scorer
from zoo.masks.scoring.worst import score_for_mean

THRESHOLDS = tuple(step / 20 for step in range(1, 20))
_STEPS = 1020  # of the curves. Every 8-bit score and every one of THRESHOLDS falls on a step
_ROUNDING = 1e-3  # of a step; float32 may hold a score just under the step that it means


@dataclass(frozen=True)
class Sweep:
    """One case at every threshold."""

    figures: list[dict[str, float]]  # for each of THRESHOLDS
    counts: np.ndarray  # (2, steps + 1): the background and foreground pixels at each score


@dataclass(frozen=True)
class Curves:
    """The ROC and precision-recall curves of pooled pixels, from the highest threshold down."""

    threshold: np.ndarray
    sensitivity: np.ndarray
    specificity: np.ndarray
    precision: np.ndarray

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(np.r_[0, self.sensitivity], np.r_[0, 1 - self.specificity]))

    @property
    def pr_auc(self) -> float:
        return float(np.diff(self.sensitivity, prepend=0) @ self.precision)


def sweep_pair(scorer: Scorer, pair: MaskPair) -> Sweep | str:
    """Score `pair` with `scorer` at every threshold, or say why it cannot be swept."""
    if pair.scores is None:
        return "the prediction has no score map"
    if pair.scores.min() < 0 or pair.scores.max() > 1:
        return "its scores are not between 0 and 1"
    inside = np.ones(pair.scores.shape, bool) if pair.region is None else pair.region
    figures = []
    for threshold in THRESHOLDS:
        # The reference stays one object, so that its skeleton is worked out once.
        mask = Mask((pair.scores >= threshold) & inside, pair.reference.scale)
        scored = score_for_mean(scorer, replace(pair, prediction=mask), only_thresholded=True)
        figures.append(scored.figures)
    steps, real = (pair.scores * _STEPS + _ROUNDING).astype(np.int16), pair.reference.pixels
    counts = [np.bincount(steps[side], minlength=_STEPS + 1) for side in (inside & ~real, real)]
    return Sweep(figures, np.array(counts))


def pooled_curves(sweeps: Sequence[Sweep]) -> Curves | None:
    """The curves of all the pixels of `sweeps`, or None if the references are all of one kind."""
    counts = np.sum([sweep.counts for sweep in sweeps], axis=0)
    if not counts.any(axis=1).all():
        return None
    steps = np.flatnonzero(counts.any(axis=0))[::-1]
    false, true = counts[:, steps].cumsum(axis=1)
    return Curves(steps / _STEPS, true / true[-1], 1 - false / false[-1], true / (true + false))


def sweep_summary(
    sweeps: Mapping[str, Sequence[Sweep]], curves: Mapping[str, Curves], columns: Sequence[str]
) -> dict[str, Any]:
    """What `summary.json` holds of a sweep.

    Args:
        sweeps: The swept cases of each method.
        curves: The pooled curves of each method that has them.
        columns: The columns to average, of which those that a threshold changes are kept.
    """
    methods = {}
    for method, cases in sweeps.items():
        own = curves.get(method)
        methods[method] = {
            "cases": len(cases),
            "pooled_roc_auc": own.roc_auc if own else None,
            "pooled_pr_auc": own.pr_auc if own else None,
            "means": {
                column: _means(cases, column)
                for column in columns
                if any(column in case.figures[0] for case in cases)
            },
        }
    return {"thresholds": list(THRESHOLDS), "methods": methods}


def sweep_rows(summary: Mapping[str, Any]) -> Rows:
    """The rows of `sweep.csv`, from a `summary` that `sweep_summary` made."""
    rows = [
        {"method": method, "threshold": threshold, "cases": swept["cases"]}
        | {column: means[at] for column, means in swept["means"].items()}
        for method, swept in summary["methods"].items()
        for at, threshold in enumerate(summary["thresholds"])
    ]
    return Rows(columns_of(rows), rows)


def curve_rows(curves: Mapping[str, Curves]) -> Rows:
    """The rows of `curves.csv`, from each method's `curves`."""
    columns = ["threshold", "sensitivity", "specificity", "precision"]
    rows = [
        {"method": method, **dict(zip(columns, point, strict=True))}
        for method, own in curves.items()
        for point in np.transpose([getattr(own, column) for column in columns]).tolist()
    ]
    return Rows(["method", *columns], rows)


def _means(cases: Sequence[Sweep], column: str) -> list[float | None]:
    values = np.array([[row.get(column, np.nan) for row in case.figures] for case in cases])
    return list(map(if_defined, mean_of_defined(values).tolist()))
