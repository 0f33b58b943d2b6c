"""A search's part of the report: its progress, its best trials and what mattered."""

from collections import Counter
from collections.abc import Mapping

from zoo.core.tables import ResultTable
from zoo.engine.search.ledger import Ledger
from zoo.render import plots
from zoo.render.page import Plot

_SHOWN = 10


def trials_table(ledger: Ledger, score: str) -> ResultTable:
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


def search_plots(ledger: Ledger, score: str, importances: Mapping[str, float]) -> list[Plot]:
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
