"""An image, once for each finding, under that finding's saliency."""

import math
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from PIL import Image

from zoo.render.drawing import show_image
from zoo.render.scales import COLOURS, TileHeat

_PANEL, _MOST_COLUMNS = 2.7, 4  # inches, and panels


def saliency_plot(
    picture: Image.Image,
    panels: Mapping[str, TileHeat],
    shape: tuple[int, ...],
    title: str,
    caveat: str,
) -> Figure:
    """Each of `panels` has a level for each square cell of a grid of this `shape`."""
    columns = min(len(panels), _MOST_COLUMNS)
    rows, heat = math.ceil(len(panels) / columns), next(iter(panels.values()))
    width = max(columns, 2) * _PANEL + 1
    note = textwrap.fill(f"{caveat} {heat.meaning}", round(14 * width))
    height = rows * (_PANEL * min(1.5, picture.height / picture.width) + 0.3) + 0.6
    figure = Figure(figsize=(width, height + 0.17 * note.count("\n")), layout="constrained")
    figure.suptitle(textwrap.fill(title, round(9 * width)), parse_math=False)
    figure.supxlabel(note, fontsize=9, parse_math=False)
    cell = max(picture.size) / max(shape)
    grey = np.asarray(picture.convert("L").convert("RGB"))  # a retina's red would read as heat
    for number, (name, own) in enumerate(panels.items(), 1):
        show_image(axes := figure.add_subplot(rows, columns, number), grey)
        extent = 0, cell * shape[1], cell * shape[0], 0
        axes.imshow(
            own.levels.reshape(shape),
            COLOURS,
            vmin=0,
            vmax=1,
            extent=extent,
            alpha=0.75,
            interpolation="bilinear",
            interpolation_stage="data",
        )
        axes.set(xlim=(0, picture.width), ylim=(picture.height, 0))
        axes.set_title(textwrap.fill(name, 36), fontsize=9, parse_math=False)
    scale = ScalarMappable(cmap=COLOURS)
    bar = figure.colorbar(scale, ax=figure.axes, shrink=0.7 / rows**0.5, panchor=False)
    bar.set_ticks(list(heat.ticks), labels=list(heat.ticks.values()))
    bar.set_label("Fall in log-odds")
    return figure
