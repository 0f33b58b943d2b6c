"""Results on stdout, messages on stderr. Users' text is never read as markup."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from zoo.core.progress import console, log

if TYPE_CHECKING:
    from zoo.core.tables import ResultTable
    from zoo.slides.outcomes import Outcome


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        console.print(record.getMessage(), style=style, soft_wrap=True)


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    handler, level = _Handler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def stdout() -> Console:
    out = Console(markup=False, emoji=False, highlight=False)
    if not out.is_terminal:
        out.width = 160  # in a pipe or a log, keep a row on one line
    return out


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(
        *(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    stdout().print(table)


def print_tables(tables: "Iterable[ResultTable]", out: Path) -> None:
    for table in tables:
        stdout().print(f"\n{table.title}. {table.method}\n")
        print_table(table.columns, table.rows)
    print(f"\nThe report is {out / 'report.html'}")


def finish(outcomes: Sequence["Outcome"], *, fine: Sequence[str], as_json: bool) -> None:
    """Print what became of each slide, and exit with 1 if some are not `fine`, 2 if all failed."""
    if as_json:
        print_json([asdict(outcome) for outcome in outcomes])
    else:
        classes = next((list(each.probabilities) for each in outcomes if each.probabilities), [])
        answer = ["Prediction", *(f"p({name})" for name in classes)] if classes else []
        print_table(["Slide", "Status", "Tiles", *answer], map(_row, outcomes))
    if outcomes and all(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(2)
    if any(outcome.status not in fine for outcome in outcomes):
        raise typer.Exit(1)


def _row(outcome: "Outcome") -> list[object]:
    row: list[object] = [outcome.slide_id, outcome.status, f"{outcome.tiles:,}"]
    if outcome.probabilities:
        row += [outcome.prediction, *(f"{p:.3f}" for p in outcome.probabilities.values())]
    return row
