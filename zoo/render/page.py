"""A report as one self-contained HTML file, in which users' text is never markup."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2
import matplotlib

from zoo.core.files import read_text, write_text
from zoo.core.results import Block, Plot
from zoo.core.tables import ResultTable
from zoo.render.drawing import save_figure


def write_page(out: Path, title: str, notes: Sequence[str], blocks: Sequence[Block]) -> None:
    """Write `report.html`, and each plot again as `figures/NAME.svg`."""
    shown = [
        block if isinstance(block, ResultTable) else [_embed(plot, out) for plot in block]
        for block in blocks
    ]
    template = read_text(Path(__file__).with_suffix(".html"))
    page = jinja2.Template(template, autoescape=True, trim_blocks=True)
    write_text(out / "report.html", page.render(title=title, notes=notes, blocks=shown))


def _embed(plot: Plot, out: Path) -> dict[str, str]:
    path = out / "figures" / f"{plot.name}.svg"
    if plot.figure:
        with matplotlib.rc_context({"svg.fonttype": "none"}):  # keeps the text editable
            save_figure(plot.figure, path)
    encoded = base64.b64encode(path.read_bytes()).decode()
    return {"source": f"data:image/svg+xml;base64,{encoded}", "caption": plot.caption}
