"""ROC and precision-recall curves, for any target that scores findings."""

from collections.abc import Callable, Mapping

import numpy as np

from zoo.contracts.target import HeldOut
from zoo.core.results import Plot
from zoo.render import plots

# For each finding: whether each case has it (NaN where that is not known), and each case's score.
Scored = Mapping[str, tuple[np.ndarray, np.ndarray]]


def ranking_plots(held_out: HeldOut, scored: Scored) -> list[Plot]:
    """Both kinds of curve for the findings that are `scored`, if the cases allow any."""
    if not (roc := fold_curves(held_out, scored)):
        return []
    about = f"per {held_out.unit}, each shown against the rest."
    if any(len(curves) > 1 for curves in roc.values()):
        about += " Faint lines are folds, and the bold one their mean."
    elif len(held_out.folds) > 1:
        about += " The folds are pooled."
    shares = {name: float(np.nanmean(scored[name][0])) for name in roc}
    precision = plots.precision_plot(fold_curves(held_out, scored, plots.precision_curve), shares)
    return [
        Plot("roc", plots.roc_plot(roc, show_folds=True), f"ROC {about}"),
        Plot("precision-recall", precision, f"Precision and recall {about} Dashes mark chance."),
    ]


def fold_curves(
    held_out: HeldOut,
    scored: Scored,
    curve: Callable[[np.ndarray, np.ndarray], plots.Curve] = plots.roc_curve,
) -> dict[str, list[plots.Curve]]:
    """Each finding's `curve` in the folds that allow one or, if under two do, in all together."""
    curves = {}
    for name, (labels, scores) in scored.items():
        known = np.flatnonzero(np.isfinite(labels))
        folds = [np.intersect1d(rows, known) for rows in held_out.folds.values()]
        usable = [rows for rows in folds if len(set(labels[rows])) == 2]
        if len(set(labels[known])) == 2:
            parts = usable if len(usable) > 1 else [known]
            curves[name] = [curve(labels[rows] == 1, scores[rows]) for rows in parts]
    return curves
