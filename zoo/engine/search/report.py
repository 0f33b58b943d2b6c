"""A search's part of the report: its progress, its best trials and what mattered."""

from collections import Counter
from collections.abc import Mapping

from zoo.core.tables import ResultTable
from zoo.engine.results import SearchResults
from zoo.engine.search import study
from zoo.engine.search.ledger import Ledger, Trial
from zoo.engine.search.space import Space
from zoo.render import plots
from zoo.render.page import Plot

_SHOWN = 10


def search_results(ledger: Ledger, space: Space, best: Trial, score: str) -> SearchResults:
    """Also notes in the ledger that `best` is now scored on the test."""
    if best.number not in ledger.tested:
        ledger.tested.append(best.number)
        ledger.save()
    mattered = study.importances(space, ledger.trials, ledger.method)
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
    plotted = _plots(ledger, score, mattered)
    return SearchResults(summary, _trials_table(ledger, score), plotted, notes)


def _trials_table(ledger: Ledger, score: str) -> ResultTable:
    counts = Counter(each.status for each in ledger.trials)
    return ResultTable(
        title="Best trials",
        method=f"{len(ledger.trials)} trials in {ledger.seconds / 60:.1f} minutes: "
        f"{', '.join(f'{count} {status}' for status, count in counts.items())}. Those that ran to "
        "their end come first. The best of many validation figures flatters; the test's does not.",
        columns=["Trial", score, "Status", "Epochs", "Settings"],
        rows=[
            [str(x.number), f"{x.score:.3f}", x.status, str(x.epochs), x.settings]
            for x in ledger.ranked()[:_SHOWN]
        ],
    )


def _plots(ledger: Ledger, score: str, importances: Mapping[str, float]) -> list[Plot]:
    ranked = ledger.ranked()
    points = {
        status.capitalize(): [(x.number, x.score or 0) for x in ranked if x.status == status]
        for status in dict.fromkeys(each.status for each in ranked)
    }
    caption = "Each trial's figure. A stopped trial was lagging behind the others at its epoch."
    shown = [Plot("search", plots.search_plot(points, score), caption)]
    if importances:
        caption = (
            "Which settings tell the best trials from the rest, by PED-ANOVA. With a few dozen "
            "trials, take only large differences seriously."
        )
        shown.append(Plot("importance", plots.share_plot(importances, "Importance"), caption))
    return shown
