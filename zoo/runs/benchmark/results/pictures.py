"""The pictures of the standings: ranks, and each task's means, differences and curves."""

from collections.abc import Iterable

import numpy as np

from zoo.core.results import Plot
from zoo.render.plots import critical_difference_plot, curves_plot, efficiency_plot, interval_plot
from zoo.runs.benchmark.entry import Outcome
from zoo.runs.benchmark.results.standings import Standings


def plot_names(prefixes: Iterable[str]) -> list[str]:
    """The name of every plot that tasks with these `prefixes` may have, and that of the ranks."""
    kinds = ("means", "differences", "learning", "efficiency")
    return ["ranks", *(f"{prefix}{kind}" for prefix in prefixes for kind in kinds)]


def rank_plots(standings: Standings) -> list[Plot]:
    if not (ranking := standings.ranking):
        return []
    caption = (
        f"Mean ranks over {ranking.tasks} tasks. A bar joins methods that are closer than the "
        "critical difference, and so are not shown to differ."
    )
    figure = critical_difference_plot(ranking.means, ranking.critical_difference)
    return [Plot("ranks", figure, caption)]


def task_plots(standings: Standings, name: str, prefix: str = "") -> list[Plot]:
    """Those of the task `name`. Their files' names start with `prefix`."""
    task, whole = standings.tasks[name], standings.fractions[-1]
    title, places = task.titles[task.main], {one: (name, one, whole) for one in standings.methods}
    means = {
        method: mean
        for method, place in places.items()
        if (mean := standings.mean(place, task.main))
    }
    if not means:
        return []
    caption = f"Test {title}, with 95% intervals."
    plots = [Plot(f"{prefix}means", interval_plot(means, title), caption)]
    figure = task.main if task.main in task.shown else task.shown[0]
    if gaps := {
        method: difference.estimate
        for method, place in places.items()
        if (difference := standings.differences.get((place, figure)))
    }:
        label = f"{task.titles[figure]} minus that of {standings.reference}"
        caption = "Paired differences, with 95% intervals."
        plots.append(Plot(f"{prefix}differences", interval_plot(gaps, label, zero=True), caption))
    curves = {
        one: _mean_curve(standings.outcomes[places[one]], task.monitor.figure) for one in means
    }
    if curves := {method: curve for method, curve in curves.items() if len(curve)}:
        caption = (
            "Learning curves, as the mean over folds and seeds. A training that stopped early "
            "keeps its last value."
        )
        drawn = curves_plot(curves, f"Validation {task.monitor.title}")
        plots.append(Plot(f"{prefix}learning", drawn, caption))
    if len(standings.fractions) > 1:
        by_share = {
            method: {
                share: mean
                for share in standings.fractions
                if (mean := standings.mean((name, method, share), task.main))
            }
            for method in means
        }
        caption = "Data efficiency, with 95% intervals. Validation and test patients stay the same."
        plots.append(Plot(f"{prefix}efficiency", efficiency_plot(by_share, title), caption))
    return plots


def _mean_curve(outcome: Outcome, figure: str) -> np.ndarray:
    curves = [
        np.array([epoch.get(figure) for epoch in fold], float)
        for seed in outcome.scores
        for fold in seed.curves
    ]
    if not (curves := [curve for curve in curves if np.isfinite(curve).any()]):
        return np.empty(0)
    longest = max(map(len, curves))
    return np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)
