"""The plots of a report. They take plain arrays, and know nothing of what was measured."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from zoo.core.numbers.intervals import Estimate

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_GRID = np.linspace(0, 1, 1001)
Curve = tuple[np.ndarray, np.ndarray]


class FollowUp(NamedTuple):
    """A group's patients in order of time, with the share that has had no event by then."""

    times: np.ndarray
    events: np.ndarray
    survival: np.ndarray


def roc_curve(is_true: np.ndarray, scores: np.ndarray) -> Curve:
    from sklearn import metrics  # imported here, so that loading a model is quick

    return metrics.roc_curve(is_true, scores)[:2]


def precision_curve(is_true: np.ndarray, scores: np.ndarray) -> Curve:
    """Precision at each recall of the grid: that of the first cut which reaches it."""
    from sklearn import metrics

    precision, recall = (row[-2::-1] for row in metrics.precision_recall_curve(is_true, scores)[:2])
    return _GRID, precision[np.searchsorted(recall, _GRID)]


def roc_plot(curves: Mapping[str, Sequence[Curve]], *, show_folds: bool) -> Figure:
    """Plot a ROC curve for each name, as the mean of its folds' curves."""
    figure, axes = _unit_square("1 - specificity", "Sensitivity")
    _legend(axes, _mean_curves(axes, curves, show_folds), "lower right")
    return figure


def precision_plot(curves: Mapping[str, Sequence[Curve]], chance: Mapping[str, float]) -> Figure:
    """For each name, the mean of its folds' curves, over a line at its precision by `chance`."""
    figure, axes = _unit_square("Recall", "Precision", diagonal=False)
    lines = _mean_curves(axes, curves, show_folds=True)
    for name, line in lines.items():
        axes.axhline(chance[name], color=line.get_color(), linestyle="--", linewidth=0.8)
    _legend(axes, lines, "best")
    return figure


def recall_plot(curves: Mapping[str, Curve]) -> Figure:
    """For each name, precision against recall, in the steps whose area is the average precision."""
    figure, axes = _unit_square("Recall", "Precision", diagonal=False)
    lines = {}
    for (name, (recall, precision)), colour in zip(curves.items(), cycle(_COLOURS), strict=False):
        (lines[name],) = axes.step(np.r_[0, recall], np.r_[precision[0], precision], color=colour)
    _legend(axes, lines, "best")
    return figure


def threshold_plot(
    thresholds: Sequence[float], values: Mapping[str, Sequence[float | None]], label: str
) -> Figure:
    """For each name, the `values` of the figure `label` at the `thresholds`. None leaves a gap."""
    figure, axes = _blank("Threshold", _short(label))
    lines = {}
    for (name, own), colour in zip(values.items(), cycle(_COLOURS), strict=False):
        (lines[name],) = axes.plot(thresholds, np.array(own, float), ".-", color=colour)
    axes.set(xlim=(0, 1))
    _legend(axes, lines, "best")
    return figure


def froc_plot(false_alarms: np.ndarray, found: np.ndarray, rates: Sequence[float]) -> Figure:
    """The share of lesions `found` against the `false_alarms` a slide, with a dot at each rate."""
    figure, axes = _blank("False alarms a slide", "Lesions found")
    grid = np.union1d(np.linspace(0, rates[-1], 801), rates)
    axes.plot(grid, np.interp(grid, false_alarms, found), color=_COLOURS[0])
    axes.plot(rates, np.interp(rates, false_alarms, found), "o", color=_COLOURS[0])
    axes.set(ylim=(-0.02, 1.02))
    return figure


def _mean_curves(
    axes: Axes, curves: Mapping[str, Sequence[Curve]], show_folds: bool
) -> dict[str, Line2D]:
    lines, styles = {}, cycle(product(["-", "--", ":"], _COLOURS))
    for (name, folds), (dashes, colour) in zip(curves.items(), styles, strict=False):
        if show_folds and len(folds) > 1:
            for x, y in folds:
                axes.plot(x, y, color=colour, alpha=0.25, linewidth=0.8)
        start = np.mean([y[0] for _, y in folds])
        mean = np.mean([np.interp(_GRID, *curve) for curve in folds], axis=0)
        (lines[name],) = axes.plot(np.r_[0, _GRID], np.r_[start, mean], dashes, color=colour)
    return lines


def agreement_plot(true: np.ndarray, predicted: np.ndarray, name: str, mean: float) -> Figure:
    """Predictions of `name` against the truth. A long tail gets a logarithmic scale."""
    figure, axes = _blank(f"True {_short(name)}", f"Predicted {_short(name)}")
    axes.plot(true, predicted, "o", color=_COLOURS[0], markersize=3, alpha=0.5)
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    axes.plot(ends, ends, color="0.5", linestyle="--", linewidth=1)
    axes.axhline(mean, color=_COLOURS[1], linestyle=":", linewidth=1.2)
    if ends[0] > 0 and ends[1] > 8 * np.median(true):
        axes.set(xscale="log", yscale="log")
    return figure


def group_plot(groups: Mapping[str, Sequence[float]], label: str) -> Figure:
    """A dot for each value of each of the `groups`, with a line at the group's mean."""
    figure, axes = _blank("", _short(label))
    figure.set_size_inches(5.4, 3.2)
    for place, (values, colour) in enumerate(zip(groups.values(), cycle(_COLOURS), strict=False)):
        if values:
            spread = np.random.default_rng(0).uniform(-0.15, 0.15, len(values))
            axes.plot(place + spread, values, "o", color=colour, markersize=4, alpha=0.7)
            axes.hlines(float(np.mean(values)), place - 0.25, place + 0.25, color="black")
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(groups) > 4 else {}
    axes.set_xticks(range(len(groups)), list(map(_short, groups)), parse_math=False, **slant)
    axes.set(xlim=(-0.5, len(groups) - 0.5))
    return figure


def survival_plot(groups: Mapping[str, FollowUp], time_label: str) -> Figure:
    """Kaplan-Meier curves, with the numbers at risk under the axis."""
    figure, axes = _blank(time_label, "Share with no event")
    last = max(group.times[-1] for group in groups.values()) or 1
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, last) if tick <= last]
    lines, under = {}, axes.get_xaxis_transform()
    axes.text(-0.06, -0.24, "At risk", transform=axes.transAxes, ha="right", fontsize=9)
    for row, ((name, group), colour) in enumerate(zip(groups.items(), _COLOURS, strict=False)):
        times, shares = np.r_[0, group.times], np.r_[1, group.survival]
        (lines[name],) = axes.step(times, shares, color=colour, where="post")
        censored = ~group.events
        axes.plot(group.times[censored], group.survival[censored], "|", color=colour, ms=4, mew=0.5)
        height, style = -0.31 - 0.07 * row, dict[str, Any](color=colour, fontsize=9)
        axes.annotate(name, (-0.06, height), xycoords="axes fraction", ha="right", **style)
        for tick in ticks:
            count = (group.times >= tick).sum()
            axes.text(tick, height, f"{count:,}", transform=under, ha="center", **style)
    axes.set(xlim=(0, 1.02 * last), ylim=(0, 1.02), xticks=ticks)
    _legend(axes, lines, "best")
    return figure


def confusion_plot(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    figure, axes = _blank("Predicted", "True")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white", linewidth=2)
    size = min(12, 70 / len(classes))
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        x, y = column + 0.5, row + 0.5
        axes.text(x, y, f"{count:,}", ha="center", va="center", color=colour, fontsize=size)
    centres, names = np.arange(len(classes)) + 0.5, [_short(name) for name in classes]
    crowded = len(classes) * max(map(len, names)) > 36
    axes.set_xticks(centres, names, parse_math=False, rotation=90 * crowded)
    axes.set_yticks(centres, names, parse_math=False)
    axes.set(ylim=(len(classes), 0), aspect="equal")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def calibration_plot(claimed: np.ndarray, observed: np.ndarray, counts: np.ndarray) -> Figure:
    figure, axes = _unit_square("Predicted probability", "Observed share")
    axes.plot(claimed, observed, color=_COLOURS[0], linewidth=1)
    sizes = 12 + 200 * counts / counts.max()
    axes.scatter(claimed, observed, sizes, _COLOURS[0], clip_on=False, zorder=3)
    return figure


def learning_plot(
    histories: Sequence[Sequence[Mapping[str, float]]], kept: Sequence[int], name: str = "loss"
) -> Figure:
    """The figure `name` by epoch, for each fold's history, with a dot at its `kept` epoch."""
    figure, axes = _blank("Epoch", "Loss")
    lines = {}
    for history, best in zip(histories, kept, strict=True):
        for title, side, colour in zip(
            ("Training", "Validation"), ("train", "validation"), _COLOURS, strict=False
        ):
            losses = [epoch[f"{side}/{name}"] for epoch in history]
            (lines[title],) = axes.plot(range(1, len(losses) + 1), losses, color=colour, lw=1.2)
        (lines["Kept"],) = axes.plot(best, losses[best - 1], "ko", markersize=5, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_ylim(bottom=0)
    _legend(axes, lines, "best")
    return figure


def interval_plot(estimates: Mapping[str, Estimate], label: str, *, zero: bool = False) -> Figure:
    figure, axes = _blank(label, "")
    for row, value in enumerate(estimates.values()):
        if value["value"] is not None:
            axes.plot(np.array([value["low"], value["high"]]), [row, row], color=_COLOURS[0])
            axes.plot(value["value"], row, "o", color=_COLOURS[0])
    if zero:
        axes.axvline(0, color="0.6", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(estimates)), map(_short, estimates), parse_math=False)
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="x", color="0.92")
    return figure


def curves_plot(curves: Mapping[str, np.ndarray], label: str) -> Figure:
    """Each name's values of the figure `label`, by epoch."""
    figure, axes = _blank("Epoch", label)
    lines, styles = {}, cycle(product(["-", "--", ":"], _COLOURS))
    for (name, values), (dashes, colour) in zip(curves.items(), styles, strict=False):
        epochs, marker = range(1, len(values) + 1), "o" if len(values) == 1 else ""
        (lines[name],) = axes.plot(epochs, values, dashes, marker=marker, color=colour)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend_below(figure, lines)
    return figure


def efficiency_plot(estimates: Mapping[str, Mapping[float, Estimate]], label: str) -> Figure:
    """For each name, the figure `label` and its interval by the share of the training patients."""
    figure, axes = _blank("Share of the training patients", label)
    lines, styles = {}, cycle(product(["-", "--", ":"], _COLOURS))
    # The names stand a little apart, so that their intervals do not hide each other.
    shifts = 1.025 ** (np.arange(len(estimates)) - (len(estimates) - 1) / 2)
    for (name, own), shift, (dashes, colour) in zip(
        estimates.items(), shifts, styles, strict=False
    ):
        shares = np.array(list(own)) * shift
        figures = [[one["value"], one["low"], one["high"]] for one in own.values()]
        value, low, high = np.array(figures, float).T
        axes.vlines(shares, low, high, color=colour, linewidth=0.8, alpha=0.6)
        (lines[name],) = axes.plot(shares, value, f"o{dashes}", color=colour, markersize=4)
    ticks = sorted({share for own in estimates.values() for share in own})
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{share * 100:g}%" for share in ticks])
    axes.minorticks_off()
    _legend_below(figure, lines)
    return figure


def critical_difference_plot(ranks: Mapping[str, float], difference: float) -> Figure:
    """Mean `ranks`, with a bar for each largest group that lies within the `difference`."""
    figure, axes = _blank("Mean rank", "")
    names = sorted(ranks, key=ranks.__getitem__)
    means = np.array([ranks[name] for name in names])
    axes.plot(means, range(len(names)), "o", color=_COLOURS[0], zorder=3)
    lasts = np.searchsorted(means, means + difference, "right") - 1
    firsts = [at for at in np.unique(lasts, return_index=True)[1] if lasts[at] > at]
    for row, first in enumerate(firsts):
        ends, height = means[[first, lasts[first]]], len(names) + 0.4 * row
        axes.plot(ends, [height, height], color="black", linewidth=3, solid_capstyle="round")
    floor = len(names) + 0.4 * len(firsts)
    axes.vlines(means, range(len(names)), floor, color="0.8", linewidth=0.8, zorder=1)
    axes.plot([1, 1 + difference], [-0.9, -0.9], "|-", color=_COLOURS[1])
    axes.text(1, -1.1, f"Critical difference: {difference:.2f}", color=_COLOURS[1], fontsize=9)
    axes.set_yticks(range(len(names)), map(_short, names), parse_math=False)
    axes.set(xlim=(0.8, max(len(names), 1 + difference) + 0.2), ylim=(floor + 0.2, -1.7))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def search_plot(points: Mapping[str, Sequence[tuple[int, float]]], label: str, up: float) -> Figure:
    """Scores by trial, in groups. A line follows the best of the first group.

    `up` is 1 if a higher score is better, and -1 if a lower one is.
    """
    figure, axes = _blank("Trial", label)
    lines = {}
    for (name, group), colour in zip(points.items(), _COLOURS, strict=False):
        (lines[name],) = axes.plot(*np.transpose(group), "o", color=colour, markersize=5)
    trials, scores = np.transpose(sorted(next(iter(points.values()))))
    last = max(trial for group in points.values() for trial, _ in group)
    best = up * np.maximum.accumulate(up * np.r_[scores, scores[-1]])
    (lines["Best so far"],) = axes.step(np.r_[trials, last], best, "0.4", where="post", zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _legend(axes, lines, "best")
    return figure


def share_plot(shares: Mapping[str, float], label: str) -> Figure:
    figure, axes = _blank(label, "")
    axes.barh(range(len(shares)), list(shares.values()), 0.6, color=_COLOURS[0])
    axes.set_yticks(range(len(shares)), map(_short, shares), parse_math=False)
    axes.set_ylim(len(shares) - 0.5, -0.5)
    return figure


def scatter_plot(groups: Mapping[str, np.ndarray], rest: np.ndarray) -> Figure:
    """(N, 2) points in named groups, over the rest in grey. The axes have no units."""
    figure, axes = _blank("", "")
    axes.plot(*rest.T, "o", color="0.85", markersize=3)
    lines, styles = {}, cycle(product("o^s", _COLOURS))
    for (name, points), (marker, colour) in zip(groups.items(), styles, strict=False):
        (lines[name],) = axes.plot(*points.T, marker, color=colour, markersize=4, alpha=0.8)
    axes.set_axis_off()
    if lines:
        _legend(axes, lines, "upper left").set_bbox_to_anchor((1, 1))
    return figure


def _blank(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 4.2), layout="constrained")
    axes = figure.add_subplot()
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _unit_square(x_label: str, y_label: str, diagonal: bool = True) -> tuple[Figure, Axes]:
    figure, axes = _blank(x_label, y_label)
    if diagonal:
        axes.plot([0, 1], [0, 1], color="0.75", linestyle="--", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return figure, axes


def _legend(
    axes: Axes, lines: Mapping[str, Line2D], place: Literal["best", "lower right", "upper left"]
) -> Legend:
    legend = axes.legend(list(lines.values()), ["name"] * len(lines), loc=place, frameon=False)
    return _name_entries(legend, lines)


def _legend_below(figure: Figure, lines: Mapping[str, Line2D]) -> None:
    """For curves that may fill the axes. The figure grows by the legend's height."""
    longest = max(len(_short(name)) for name in lines)
    columns = min(len(lines), max(1, 64 // (longest + 8)))
    legend = figure.legend(
        list(lines.values()),
        ["name"] * len(lines),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
    )
    _name_entries(legend, lines)
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(lines) / columns))


def _name_entries(legend: Legend, lines: Mapping[str, Line2D]) -> Legend:
    # Named afterwards: matplotlib drops a label that starts with _, and reads $...$ as a formula.
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=_short(name), parse_math=False, fontsize=9 if len(lines) < 8 else 7)
    return legend


def _short(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}"
