"""What training, a search and an evaluation hand back, in any family."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.core.tables import ResultTable
from zoo.render.page import Plot
from zoo.store.publication import Publication


@dataclass(frozen=True)
class Run:
    """A finished run. For a comparison, `model` is that of the best aggregator on validation."""

    path: Path
    model: Any  # a SlideModel or an ImageTextModel
    metrics: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)  # the main results, as a person reads them
    failed: list[str]  # the slides or images that could not be read, and were left out
    runs: dict[str, "Run"] = field(default_factory=dict, repr=False)  # those compared
    published: Publication | None = None


@dataclass(frozen=True)
class Evaluation:
    path: Path
    metrics: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)
    failed: list[str]  # what got no answer, and was left out


@dataclass(frozen=True)
class SearchResults:
    """What the search that chose a recipe adds to its run."""

    summary: dict[str, Any]
    table: ResultTable
    plots: list[Plot]
    notes: list[str]  # for the card
