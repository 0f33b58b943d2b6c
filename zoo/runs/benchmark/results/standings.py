"""The outcomes as numbers: means, differences from the reference, and ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.numbers.holm import holm
from zoo.core.numbers.intervals import Estimate
from zoo.core.progress import log
from zoo.engine.monitor import Monitor
from zoo.runs.benchmark.entry import Outcome, count_test_patients
from zoo.runs.benchmark.results.statistics import (
    Ranking,
    estimate_over_seeds,
    p_value,
    rank_methods,
)
from zoo.runs.recipe import Recipe

Place = tuple[str, str, float]  # a task, a method, and a share of the training patients


@dataclass(frozen=True)
class TaskFigures:
    """How a task is judged.

    Attributes:
        titles: That of every figure, by its name.
        shown: The names of those in the tables.
        main: The name of the one that ranks the methods.
        monitor: Says which way that one is better, and what the learning curves show.
        patients: How many are tested.
    """

    titles: Mapping[str, str]
    shown: Sequence[str]
    main: str
    monitor: Monitor
    patients: int


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p_holm: float | None


class Standings:
    """Compares `outcomes`.

    Args:
        outcomes: In the order of the tables' rows.
        reference: The method from which differences are taken.
        figures: Those to show, where a task has them. By default, each task's main one.
    """

    def __init__(
        self, outcomes: Sequence[Outcome], reference: str, figures: Sequence[str] = ()
    ) -> None:
        self.outcomes: dict[Place, Outcome] = {
            (one.entry.task, one.entry.method, one.entry.fraction): one for one in outcomes
        }
        self.reference = reference
        self.methods = list(dict.fromkeys(one.entry.method for one in outcomes))
        self.fractions = sorted({one.entry.fraction for one in outcomes})
        self.seeds = outcomes[0].entry.recipes[0].seeds
        self.tasks = {
            task: self._judge([one for one in outcomes if one.entry.task == task], figures)
            for task in dict.fromkeys(one.entry.task for one in outcomes)
        }
        titles = [task.titles for task in self.tasks.values()]
        if unknown := [one for one in figures if not any(named_figure(one, own) for own in titles)]:
            log.warning(
                "No task has the figure %s. They have: %s. Changing 'figures' trains nothing anew.",
                listing(unknown),
                listing({name: None for own in titles for name in own}, 50),
            )

    def values(self, place: Place, figure: str) -> np.ndarray | None:
        """The `figure` as (seeds, 1 + resamples). None if it failed, or was not run or measured."""
        scores = self.outcomes[place].scores if place in self.outcomes else []
        if not scores or any(figure not in seed.figures for seed in scores):
            return None
        return np.array([seed.figures[figure].values for seed in scores])

    def mean(self, place: Place, figure: str) -> Estimate | None:
        if (values := self.values(place, figure)) is None:
            return None
        mean = estimate_over_seeds(values, self.tasks[place[0]].patients)
        return _within(mean, *self._limits(place, figure))

    def gap(self, place: Place, other: str, figure: str) -> np.ndarray | None:
        """The `values` at `place` less those of the `other` method, seed by seed."""
        ours, theirs = self.values(place, figure), self.values((place[0], other, place[2]), figure)
        return None if ours is None or theirs is None else ours - theirs

    @cached_property
    def differences(self) -> dict[tuple[Place, str], Difference]:
        """Each shown figure less the reference's. Holm's correction is over all of them."""
        gaps = {
            (place, figure): (gap, self.tasks[place[0]].patients)
            for place in self.outcomes
            if place[1] != self.reference
            for figure in self.tasks[place[0]].shown
            if (gap := self.gap(place, self.reference, figure)) is not None
        }
        corrected = holm([p_value(*gap) for gap in gaps.values()])
        return {
            key: Difference(_within(estimate_over_seeds(*gap), *self._gap_limits(*key)), p)
            for (key, gap), p in zip(gaps.items(), corrected, strict=True)
        }

    @cached_property
    def ranking(self) -> Ranking | None:
        """Of the methods that have every task's main figure, with the largest share."""
        merits: dict[str, list[float]] = {method: [] for method in self.methods}
        for name, task in self.tasks.items():
            for method in self.methods:
                values = self.values((name, method, self.fractions[-1]), task.main)
                mean = np.nan if values is None else values[:, 0].mean()
                merits[method].append(task.monitor.merit(mean))
        return rank_methods({name: own for name, own in merits.items() if np.isfinite(own).all()})

    def _limits(self, place: Place, figure: str) -> tuple[float, float]:
        """The least and the most that the `figure` can be, to judge by its values."""
        if (values := self.values(place, figure)) is None or (values < 0).any():
            return -np.inf, np.inf
        is_error = _monitor_of(self.outcomes[place].entry.recipes[0], figure).mode == "min"
        return 0.0, np.inf if is_error or (values > 1).any() else 1.0

    def _gap_limits(self, place: Place, figure: str) -> tuple[float, float]:
        least, most = self._limits(place, figure)
        their_least, their_most = self._limits((place[0], self.reference, place[2]), figure)
        return least - their_most, most - their_least

    def _judge(self, outcomes: Sequence[Outcome], figures: Sequence[str]) -> TaskFigures:
        leading = sorted(outcomes, key=lambda one: one.entry.method != self.reference)
        titles = {
            name: figure.title
            for one in leading
            for seed in one.scores
            for name, figure in seed.figures.items()
        }
        entry = leading[0].entry
        monitor = entry.recipes[0].make_monitor()
        if monitor.figure not in titles:  # such as the loss, which no test reports
            monitor = _monitor_of(entry.recipes[0], None)
        titles = titles or {monitor.figure: monitor.title}
        main = monitor.figure if monitor.figure in titles else next(iter(titles))
        named = (name for figure in figures if (name := named_figure(figure, titles)))
        shown = list(dict.fromkeys(named)) or [main]
        return TaskFigures(titles, shown, main, monitor, count_test_patients(entry.experiment))


def _within(estimate: Estimate, least: float, most: float) -> Estimate:
    """A margin may reach past what a figure can be, such as an AUC above 1."""
    if estimate["low"] is None or estimate["high"] is None:
        return estimate
    return {**estimate, "low": max(estimate["low"], least), "high": min(estimate["high"], most)}


def named_figure(figure: str, titles: Mapping[str, str]) -> str | None:
    """The name of a `figure` that is given by its name or its title, in any letter case."""
    if figure in titles:
        return figure
    spellings = {title.casefold(): name for name, title in titles.items()}
    return (spellings | {name.casefold(): name for name in titles}).get(figure.casefold())


def _monitor_of(recipe: Recipe, figure: str | None) -> Monitor:
    """The monitor of a `figure`, or the default one for None. One that has none is a score."""
    try:
        return recipe.model_copy(update={"monitor": figure}).make_monitor()
    except ZooError:
        return Monitor(str(figure), str(figure), "max")
