"""Results on stdout, messages on stderr. Users' text is never read as markup."""

import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from zoo.core.progress import console, messages_to

if TYPE_CHECKING:
    from zoo.core.tables.table import ResultTable


def messages_on_stderr() -> AbstractContextManager[None]:
    def show(level: int, text: str) -> None:
        console.print(text, style="yellow" if level >= logging.WARNING else None, soft_wrap=True)

    return messages_to(show)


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


def print_awaited(count: int) -> None:
    """Say why a shard has no results to show."""
    print(f"This shard is done. Left to the others: {count:,}. The last to end writes the results.")


def exit_for(statuses: Sequence[str], *, fine: Sequence[str]) -> None:
    """Exit with 2 if every input failed, and with 1 if some of their `statuses` are not `fine`."""
    if set(statuses) - set(fine):
        raise typer.Exit(2 if set(statuses) == {"failed"} else 1)
