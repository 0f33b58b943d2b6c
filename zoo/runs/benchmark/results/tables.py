"""The standings as tables for reading, and as the rows of the two CSV files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median
from typing import Any

import numpy as np

from zoo.core.errors import counted
from zoo.core.numbers.intervals import format_estimate, if_defined
from zoo.core.results import Rows
from zoo.core.tables.table import ResultTable
from zoo.runs.benchmark.costs import Cost
from zoo.runs.benchmark.results.standings import Place, Standings
from zoo.runs.benchmark.results.statistics import LEVEL
from zoo.runs.benchmark.scores import SeedScores

FAILED, NOT_RUN = "failed", "not run"
_KEYS = ("task", "method", "fraction")
_RESULT_COLUMNS = (*_KEYS, "seed", "fold", "metric", "value", "parameters", "seconds", "peak_mb")
_TABLE_COLUMNS = (
    *(*_KEYS, "metric", "value", "low", "high"),
    *("difference", "difference_low", "difference_high", "p_holm", "mean_rank", "message"),
)

Column = tuple[str, Mapping[str, str]]  # a heading, and a cell for each method


def results_table(
    standings: Standings, heading: str, about: str = "", leading: Sequence[Column] = ()
) -> ResultTable:
    """The means. The `leading` columns stand before them, and `about` ends the caption."""

    def cell(place: Place, figure: str) -> str:
        mean = standings.mean(place, figure)
        return format_estimate(mean) if mean else _absence(standings, place)

    patients = ", ".join(
        f"{task.patients:,} in {name}" if name else f"{task.patients:,}"
        for name, task in standings.tasks.items()
    )
    caption = (
        f"Means over {standings.seeds} seeds, with 95% intervals over both patients and seeds."
        if standings.seeds > 1
        else "One seed, so the 95% intervals are over patients, and leave out the luck of training."
    )
    caption += f" Test patients, or cases where patients are not known: {patients}. {about}"
    columns, rows = _grid(standings, heading, standings.methods, cell, leading)
    if ranking := standings.ranking:
        caption += (
            f" Rank 1 is the best. Over {ranking.tasks} tasks, mean ranks must be "
            f"{ranking.critical_difference:.2f} apart to differ, by Nemenyi's test."
        )
        columns.append("Mean rank")
        for (method, fraction), row in rows.items():
            is_ranked = method in ranking.means and fraction == standings.fractions[-1]
            row.append(f"{ranking.means[method]:.2f}" if is_ranked else "")
    return ResultTable.of("Results", " ".join(caption.split()), columns, rows.values())


def differences_table(standings: Standings, heading: str) -> ResultTable:
    def cell(place: Place, figure: str) -> str:
        if not (difference := standings.differences.get((place, figure))):
            is_own = standings.values(place, figure) is None
            return _absence(standings, place) if is_own else "no reference"
        text, p = format_estimate(difference.estimate, "+"), difference.p_holm
        if p is None:
            return text
        return f"{text}, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'}{' *' if p < LEVEL else ''}"

    tests = sum(one.p_holm is not None for one in standings.differences.values())
    caption = f"Each method less {standings.reference}, paired by patient"
    if standings.seeds > 1:
        caption += (
            f" and by seed. The p-values have Holm's correction for {counted(tests, 'test')}, and "
            f"* marks those under {LEVEL}. The 95% intervals are not corrected."
        )
    else:
        caption += (
            ". One seed cannot tell a better method from a luckier run, so nothing is tested, "
            "even where an interval leaves out 0. Train three seeds or more for p-values."
        )
    others = [method for method in standings.methods if method != standings.reference]
    columns, rows = _grid(standings, heading, others, cell)
    return ResultTable.of(
        f"Differences from {standings.reference}", caption, columns, rows.values()
    )


def costs_table(standings: Standings, heading: str) -> ResultTable:
    rows, has_tasks = [], any(standings.tasks)
    for (task, method, fraction), outcome in standings.outcomes.items():
        if fraction == standings.fractions[-1] and (scores := outcome.scores):
            costs = [cost for seed in scores for cost in seed.costs]
            seconds = _median([cost.seconds for cost in costs], ",.1f")
            peak = _median([cost.peak_mb for cost in costs], ",.0f")
            names = [method, task] if has_tasks else [method]
            rows.append([*names, f"{scores[0].parameters:,}", seconds, peak])
    caption = (
        "The trained parameters of one network, and the median over folds and seeds of the time "
        "that it took to train and the memory that this added: the GPU's on CUDA, and otherwise "
        "the process's. Time and memory vary from run to run."
    )
    headings = [heading, "Task"] if has_tasks else [heading]
    return ResultTable.of("Costs", caption, [*headings, "Parameters", "Seconds", "Peak MB"], rows)


def failure_notes(standings: Standings) -> list[str]:
    failed = (outcome for outcome in standings.outcomes.values() if outcome.failure)
    return [f"{outcome.entry.name} failed. {outcome.failure}" for outcome in failed]


def result_rows(standings: Standings) -> Rows:
    """The contents of results.csv: every figure of every seed and fold."""
    rows = []
    for place, outcome in standings.outcomes.items():
        names = dict(zip(_KEYS, place, strict=True))
        if outcome.failure:
            rows.append(names | {"metric": FAILED})
        rows += [names | row for seed in outcome.scores for row in _seed_rows(seed)]
    return Rows(_RESULT_COLUMNS, rows)


def table_rows(standings: Standings) -> Rows:
    """The contents of table.csv: the numbers of the tables, and the means of all other figures."""
    rows: list[dict[str, Any]] = []
    ranks = standings.ranking.means if standings.ranking else {}
    for place, outcome in standings.outcomes.items():
        names, task = dict(zip(_KEYS, place, strict=True)), standings.tasks[place[0]]
        if outcome.failure:
            rows.append(names | {"metric": FAILED, "message": outcome.failure})
        for figure in task.titles:
            if not (mean := standings.mean(place, figure)):
                continue
            rows.append(row := {**names, "metric": figure, **mean})
            if difference := standings.differences.get((place, figure)):
                gap = difference.estimate
                row |= {"difference": gap["value"], "p_holm": difference.p_holm}
                row |= {"difference_low": gap["low"], "difference_high": gap["high"]}
            if figure == task.main and place[2] == standings.fractions[-1]:
                row["mean_rank"] = ranks.get(place[1])
    return Rows(_TABLE_COLUMNS, rows)


def _seed_rows(scores: SeedScores) -> Iterator[dict[str, Any]]:
    """A figure that is scored over all folds together has one row, with no fold."""
    shared = {"seed": scores.seed, "parameters": scores.parameters}
    for name, figure in scores.figures.items():
        parts: list[tuple[int | None, float, Cost]]
        if len(figure.folds) == len(scores.costs) and np.isfinite(figure.folds).any():
            parts = [(at, figure.folds[at], cost) for at, cost in enumerate(scores.costs)]
        else:
            parts = [
                (0 if len(scores.costs) == 1 else None, figure.values[0], _total(scores.costs))
            ]
        for fold, value, cost in parts:
            measured = {"metric": name, "value": if_defined(value)}
            yield shared | {"fold": fold} | measured | vars(cost)


def _total(costs: Sequence[Cost]) -> Cost:
    if any(cost.seconds is None for cost in costs):
        return Cost()
    seconds = round(sum(cost.seconds or 0 for cost in costs), 3)
    return Cost(seconds, max(cost.peak_mb or 0 for cost in costs))


def _grid(
    standings: Standings,
    heading: str,
    methods: Sequence[str],
    cell: Callable[[Place, str], str],
    leading: Sequence[Column] = (),
) -> tuple[list[str], dict[tuple[str, float], list[str]]]:
    """A row for each method and share, and a column for each task and figure."""
    shown = [(name, figure) for name, task in standings.tasks.items() for figure in task.shown]
    columns = [heading, *(title for title, _ in leading)]
    for name, figure in shown:
        title = standings.tasks[name].titles[figure]
        columns.append(f"{name}: {title}" if len(standings.tasks) > 1 else title)
    rows = {}
    for fraction in reversed(standings.fractions):
        for method in methods:
            label = method if standings.fractions == [1] else f"{method}, {fraction * 100:g}%"
            figures = [cell((task, method, fraction), figure) for task, figure in shown]
            rows[method, fraction] = [label, *(cells[method] for _, cells in leading), *figures]
    return columns, rows


def _absence(standings: Standings, place: Place) -> str:
    if place not in standings.outcomes:
        return NOT_RUN
    return FAILED if standings.outcomes[place].failure else "not measured"


def _median(values: Sequence[float | None], style: str) -> str:
    known = [value for value in values if value is not None]
    return format(median(known), style) if known else "not measured"
