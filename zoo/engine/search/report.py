"""A search's part of the report: its progress, its best trials and what mattered."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zoo.core.results import Plot
from zoo.core.tables import ResultTable
from zoo.engine.search import study
from zoo.engine.search.ledger import Ledger, Trial
from zoo.engine.search.space import Space
from zoo.render import plots

_SHOWN = 10


@dataclass(frozen=True)
class SearchResults:
    """What the search that chose a recipe adds to its run."""

    summary: dict[str, Any]
    table: ResultTable
    plots: list[Plot]
    notes: list[str]  # for the card


def search_results(ledger: Ledger, space: Space, best: Trial) -> SearchResults:
    """Also notes in the ledger that `best` is now scored on the test."""
    if best.number not in ledger.tested:
        ledger.tested.append(best.number)
        ledger.save()
    mattered, title = study.importances(space, ledger), f"Validation {ledger.monitor.title}"
    summary = {
        "trials": len(ledger.trials),
        "seconds": ledger.seconds,
        "best": best.number,
        "tested": ledger.tested,
        "importances": mattered,
    }
    notes = [f"The recipe is the best of {len(ledger.trials)} on validation."]
    if len(ledger.tested) > 1:
        notes.append(
            f"The search was extended, and the test has now scored {len(ledger.tested)} "
            "winners. If the earlier figures led to extending it, these flatter."
        )
    return SearchResults(summary, _table(ledger, title), _plots(ledger, title, mattered), notes)


def _table(ledger: Ledger, title: str) -> ResultTable:
    counts = Counter(trial.status for trial in ledger.trials)
    method = (
        f"{len(ledger.trials)} trials in {ledger.seconds / 60:.1f} minutes: "
        f"{', '.join(f'{count} {status}' for status, count in counts.items())}. Those that ran to "
        "their end come first. The best of many validation figures flatters; the test's does not."
    )
    rows = [
        [trial.number, f"{trial.score:.3f}", trial.status, trial.epochs, trial.settings]
        for trial in ledger.ranked()[:_SHOWN]
    ]
    columns = ["Trial", title, "Status", "Epochs", "Settings"]
    return ResultTable.of("Best trials", method, columns, rows)


def _plots(ledger: Ledger, title: str, importances: Mapping[str, float]) -> list[Plot]:
    points: dict[str, list[tuple[int, float]]] = {}
    for trial in ledger.ranked():
        points.setdefault(trial.status.capitalize(), []).append((trial.number, trial.last))
    caption = "Each trial's figure. A stopped trial was lagging behind the others at its epoch."
    shown = [Plot("search", plots.search_plot(points, title, ledger.monitor.merit(1)), caption)]
    if importances:
        caption = (
            "Which settings tell the best trials from the rest, by PED-ANOVA. With a few dozen "
            "trials, take only large differences seriously."
        )
        shown.append(Plot("importance", plots.share_plot(importances, "Importance"), caption))
    return shown
