"""The tables as CSV, Markdown and LaTeX."""

from collections.abc import Sequence
from pathlib import Path

from zoo.core.files import write_text
from zoo.core.tables.table import ResultTable, write_table
from zoo.render.latex import latex_document
from zoo.runs.benchmark.results.standings import Standings
from zoo.runs.benchmark.results.tables import result_rows, table_rows
from zoo.store.card import markdown_section, markdown_text

TABLE_FILES = ("results.csv", "table.csv", "table.md", "table.tex")


def write_table_files(
    out: Path, standings: Standings, tables: Sequence[ResultTable], notes: Sequence[str]
) -> None:
    """Write the `TABLE_FILES` into `out`. The `notes` say what failed, and what to beware."""
    write_table(out / "results.csv", *result_rows(standings))
    write_table(out / "table.csv", *table_rows(standings))
    blocks = [*map(markdown_section, tables), *map(markdown_text, notes)]
    write_text(out / "table.md", "\n\n".join(blocks) + "\n")
    write_text(out / "table.tex", latex_document(tables, notes))
