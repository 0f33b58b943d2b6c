"""What a search gained: its model and the default recipe's, paired on the same test patients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zoo.core.numbers.intervals import estimate, format_estimate
from zoo.core.tables.table import ResultTable
from zoo.engine.monitor import Monitor
from zoo.engine.search.ledger import Trial
from zoo.runs.report.gaps import Gap, gap_in_words, paired_gap
from zoo.runs.results import Findings, Resampled

NO_DEFAULT = (
    "The default recipe failed or ran out of time, so the search is not compared with it. "
    "trials.csv says which."
)
_COLUMNS = ["Figure", "Search", "Default", "Difference", "Verdict"]


@dataclass(frozen=True)
class Difference:
    summary: dict[str, Any]  # `search.default` in metrics.json
    table: ResultTable
    verdict: str  # one sentence, for the card and the top of the report


def against_default(
    found: Findings, baseline: Findings | None, default: Trial, monitor: Monitor
) -> Difference:
    """Compare a search's model with the default recipe.

    Args:
        found: The findings of the search's model.
        baseline: Those of the default recipe, or None if the search's model is that recipe's.
        default: The trial of the default recipe.
        monitor: What chose the model. The verdict is on its figure, if the test has that one.
    """
    ours = found.resample()
    theirs = baseline.resample() if baseline else ours
    gaps = {name: paired_gap(ours[name], theirs[name]) for name in ours if name in theirs}
    metrics = (baseline or found).metrics
    summary = {"trial": default.number, monitor.key: metrics[monitor.key]}
    summary |= {"test": metrics.get("test"), "differences": gaps}

    searched, unsearched = found.metrics[monitor.key], metrics[monitor.key]
    cells = f"{searched:.3f}", f"{unsearched:.3f}", f"{searched - unsearched:+.3f}"
    rows = [[f"Validation {monitor.title}", *cells, "flatters the search"]]
    for name, gap in gaps.items():
        sides = (format_estimate(estimate(side[name].values)) for side in (ours, theirs))
        title = f"{ours[name].title} on the test"
        rows.append([title, *sides, format_estimate(gap, "+"), gap_in_words(gap)])
    verdict = "No trial beat the default recipe on validation, so the model is that recipe's."
    if baseline:
        verdict = _verdict(ours, gaps, monitor)
    method = f"{verdict} The default is trial {default.number} ({default.method})."
    if gaps:
        has_seeds = "seeds" in found.metrics or bool(found.held_out and found.held_out.seeds)
        method += (
            " Both are scored on the same resamples of the test. The 95% intervals "
            f"{'include' if has_seeds else 'leave out'} the luck of the training seed."
        )
    table = ResultTable.of("Against the default recipe", method, _COLUMNS, rows)
    return Difference(summary, table, verdict)


def _verdict(figures: Mapping[str, Resampled], gaps: Mapping[str, Gap], monitor: Monitor) -> str:
    defined = [name for name, gap in gaps.items() if gap["value"] is not None]
    if not defined:
        return "The test has no figure by patient, so a gain over the default recipe is unproven."
    name = monitor.figure if monitor.figure in defined else defined[0]
    title, gap = figures[name].title, format_estimate(gaps[name], "+")
    if gaps[name]["within_noise"]:
        return f"{title} on the test differs from the default recipe's by {gap}: within noise."
    return f"{title} on the test is {gap_in_words(gaps[name])} than the default recipe's: {gap}."
