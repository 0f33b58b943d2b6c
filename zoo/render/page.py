"""A report as one self-contained HTML file, in which users' text is never markup."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import jinja2
import matplotlib

from zoo.core.files import read_text, write_text
from zoo.core.results import Block, Plot
from zoo.core.tables.table import ResultTable
from zoo.render.drawing import save_figure

_MOST_COLUMNS = 7  # as many as fit across A4 or Letter


def write_page(
    out: Path,
    title: str,
    notes: Sequence[str],
    blocks: Sequence[Block],
    meanings: Mapping[str, str] | None = None,
) -> None:
    """Write `report.html`, and each plot again as `figures/NAME.svg`.

    A plot whose name ends in `.jpg` is saved as that, since a photograph would make a large SVG.
    The `meanings` of the figures, by title, stand under the table that opens the `blocks`.
    """
    shown = [
        block if isinstance(block, ResultTable) else [_embed(plot, out) for plot in block]
        for block in blocks
    ]
    page = _template()
    text = page.render(title=title, notes=notes, blocks=shown, meanings=meanings, strips=_strips)
    write_text(out / "report.html", text)


def save_plot(plot: Plot, out: Path) -> Plot:
    """Save `plot` in `out` and return it without its figure, so that many need not be held."""
    if plot.figure:
        with matplotlib.rc_context({"svg.fonttype": "none"}):  # keeps the text editable
            save_figure(plot.figure, _file_of(plot, out))
    return plot._replace(figure=None)


@cache
def _template() -> jinja2.Template:
    text = read_text(Path(__file__).with_suffix(".html"))
    return jinja2.Template(text, autoescape=True, trim_blocks=True)


def _strips(table: ResultTable) -> Iterator[tuple[list[str], list[list[str]]]]:
    """The headings and rows of each part of a wide table. Every part repeats the first column."""
    step = _MOST_COLUMNS - 1
    for start in range(1, max(len(table.columns), 2), step):
        headings, *rows = (
            row[:1] + row[start : start + step] for row in (table.columns, *table.rows)
        )
        yield headings, rows


def _file_of(plot: Plot, out: Path) -> Path:
    return out / "figures" / (plot.name if plot.name.endswith(".jpg") else f"{plot.name}.svg")


def _embed(plot: Plot, out: Path) -> dict[str, str]:
    path = _file_of(save_plot(plot, out), out)
    kind = "jpeg" if path.suffix == ".jpg" else "svg+xml"
    encoded = base64.b64encode(path.read_bytes()).decode()
    return {"source": f"data:image/{kind};base64,{encoded}", "caption": plot.caption}
