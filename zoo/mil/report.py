"""`report.html` of one model: its figures, curves and worst mistakes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, roc_curve

from zoo.core.tables import ResultTable
from zoo.mil.held_out import HeldOut
from zoo.mil.metrics import calibration_bins, calibration_cases
from zoo.mil.results import breakdown_tables, results_table
from zoo.render import plots
from zoo.render.page import Block, Plot, write_page

_MISTAKES = 20


def write_report(
    out: Path,
    title: str,
    notes: Sequence[str],
    held_out: HeldOut,
    metrics: Mapping[str, Any],
    more: Sequence[Block] = (),
) -> None:
    learning = [_learning(metrics["folds"])] if "folds" in metrics else []
    if not held_out.rows:
        write_page(out, title, notes, [learning])
        return
    pictures = [*_roc(held_out), _confusion(held_out), _calibration(held_out), *learning]
    test = metrics["test"]
    details = [*breakdown_tables(test), _mistakes(held_out)]
    write_page(out, title, notes, [results_table(test), pictures, *more, *details])


def roc_curves(held_out: HeldOut) -> dict[str, list[plots.Curve]]:
    """The positive class's, or else each class's, in every fold that has it and another."""
    target, curves = held_out.target, {}
    for name in [target.positive] if target.positive else target.classes:
        index = target.classes.index(name)
        is_true, scores = held_out.truths == index, held_out.probabilities[:, index]
        usable = [rows for rows in held_out.folds.values() if 0 < is_true[rows].mean() < 1]
        if usable:
            curves[name] = [roc_curve(is_true[rows], scores[rows])[:2] for rows in usable]
    return curves


def _roc(held_out: HeldOut) -> list[Plot]:
    caption = "ROC per slide, each class shown against the rest."
    caption += " Faint lines are folds, and the bold one their mean." * (len(held_out.folds) > 1)
    curves = roc_curves(held_out)
    return [Plot("roc", plots.roc_plot(curves, show_folds=True), caption)] if curves else []


def _confusion(held_out: HeldOut) -> Plot:
    classes = held_out.target.classes
    counts = confusion_matrix(held_out.truths, held_out.answers, labels=range(len(classes)))
    caption = "Test slides by their true and predicted class, coloured by the share of the row."
    return Plot("confusion", plots.confusion_plot(counts, classes), caption)


def _calibration(held_out: HeldOut) -> Plot:
    target = held_out.target
    cases = calibration_cases(held_out.truths, held_out.probabilities, target.positive_index)
    _, bins, counts = np.unique(calibration_bins(cases[0]), return_inverse=True, return_counts=True)
    claimed, observed = (np.bincount(bins, each) / counts for each in cases)
    caption = (
        f"Calibration for {target.positive or 'the likeliest class'}. "
        "A dot is a tenth of the range, and larger with more slides."
    )
    return Plot("calibration", plots.calibration_plot(claimed, observed, counts), caption)


def _learning(folds: Sequence[Mapping[str, Any]]) -> Plot:
    losses = {
        name: [[epoch[key] for epoch in fold["history"]] for fold in folds]
        for name, key in (("Training", "train/loss"), ("Validation", "validation/loss"))
    }
    caption = "The training loss is the method's own. The validation loss is cross-entropy."
    return Plot("learning", plots.learning_plot(losses, [x["best_epoch"] for x in folds]), caption)


def _mistakes(held_out: HeldOut) -> ResultTable:
    classes = held_out.target.classes
    answered = zip(held_out.rows, held_out.answers, strict=True)
    wrong = [(row, answer) for row, answer in answered if answer != row.truth]
    wrong.sort(key=lambda each: each[0].probabilities[each[0].truth])
    return ResultTable(
        title="Worst mistakes",
        method=f"{len(wrong):,} of {len(held_out.rows):,} answers are wrong."
        + " These gave the true class the least probability: check their labels and tissue first."
        * bool(wrong),
        columns=["Slide", "Patient", "Fold", "True", "Predicted", "p(true)"],
        rows=[
            [
                *(row.label.slide_id, row.label.case_id, str(row.fold)),
                *(classes[row.truth], classes[answer], f"{row.probabilities[row.truth]:.3f}"),
            ]
            for row, answer in wrong[:_MISTAKES]
        ],
    )
