"""What the public functions return, and the pieces that their reports are made of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zoo.core.tables.table import ResultTable

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Plot(NamedTuple):
    """A picture in a report. It is also saved as `figures/<name>.svg`."""

    name: str
    figure: "Figure | None"  # None: it is already saved
    caption: str


Block = ResultTable | Sequence[Plot]  # a table of a report, or a row of its pictures


class Rows(NamedTuple):
    """The contents of a CSV file. The columns are named apart, since there may be no rows."""

    columns: Sequence[str] = ()
    rows: Sequence[Mapping[str, Any]] = ()


def as_frame(rows: Rows) -> "DataFrame":
    from pandas import DataFrame  # which is slow to import

    return DataFrame(rows.rows, columns=rows.columns)


def columns_of(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """The columns that any of `rows` has, in the order in which they appear."""
    return list(dict.fromkeys(name for row in rows for name in row))


@dataclass(frozen=True)
class Result:
    """What a command wrote into the folder `path`."""

    path: Path
    rows: Rows = field(default=Rows(), repr=False, kw_only=True)

    @property
    def predictions(self) -> "DataFrame":
        """The rows of `predictions.csv` or, for masks, of `scores.csv`. Ids stay text."""
        return as_frame(self.rows)


@dataclass(frozen=True)
class Evaluation(Result):
    """The result of `zoo.evaluate` or `zoo.score_files`.

    Attributes:
        metrics: Every figure, as `metrics.json` or `summary.json` holds them.
        tables: The main figures, formatted for reading.
        failed: The inputs that got no answer and were left out.
        awaited: For a shard that ends before others, how many cases those have yet to answer. It
            then has no figures: the last shard to end writes them.
    """

    metrics: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)
    failed: list[str]
    awaited: int = field(default=0, repr=False, kw_only=True)


@dataclass(frozen=True)
class Predictions(Result):
    """The result of `zoo.predict`.

    Attributes:
        outcomes: What became of each input. Each has a `status` and a `message`.
        table: The answers, formatted for reading.
        failed: The inputs that got no answer.
        withheld: Those that are unfamiliar, and so got scores but no label or mask.
        skipped: Those whose answers the folder already had.
        notes: Sentences on the inputs as a batch, such as how they differ from the training data.
        by_model: For several models, each one's result by the name of its folder. The other
            attributes are then of them all, and `predictions` is the joined table.
    """

    outcomes: list[dict[str, Any]] = field(repr=False)
    table: ResultTable = field(repr=False)
    failed: list[str]
    withheld: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    by_model: "dict[str, Predictions]" = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Embeddings(Result):
    """The result of `zoo.embed`. Its `predictions` are the rows of `embeddings.csv`.

    Attributes:
        vectors: One for each of those rows, as (N, D).
        failed: The inputs that got no vector.
        awaited: For a shard that ends before others, how many cases those have yet to embed. It
            then has only its own vectors: the last shard to end writes the files.
    """

    vectors: "np.ndarray" = field(repr=False)
    failed: list[str]
    awaited: int = field(default=0, repr=False, kw_only=True)


@dataclass(frozen=True)
class Matches(Result):
    """The result of `zoo.search`. Its `predictions` are the rows of `matches.csv`.

    Attributes:
        table: The matches, formatted for reading.
        failed: The slides whose features could not be searched.
    """

    table: ResultTable = field(repr=False)
    failed: list[str]
