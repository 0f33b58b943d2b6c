"""Two skeletons over each other, with what only one of them has."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_WIDTH = 6.4  # inches
# Colours and widths in points: grey where the skeletons agree, and bright where they differ.
_LINES = [("0.85", 2.0), ("0.35", 0.6), ("#0072b2", 1.3), ("#d55e00", 1.3)]
_NODES = [("o", 5.5, "#009e73"), ("+", 3.5, "black")]


def skeleton_plot(
    lines: Mapping[str, np.ndarray], nodes: Mapping[str, np.ndarray], shape: np.ndarray
) -> Figure:
    """Plot two skeletons and their nodes, given as named groups of (row, column) points.

    `lines` has four groups, in this order: the matched parts of the reference and of the
    prediction, the missed parts, and the extra parts. `nodes` has the reference's nodes and then
    the prediction's.
    """
    height = float(np.clip(_WIDTH * shape[0] / shape[1], 2, 8))
    figure = Figure(figsize=(_WIDTH, height + 0.6), layout="constrained")
    axes, handles = figure.add_subplot(), []
    pixel = 72 * min(_WIDTH / shape[1], height / shape[0])  # in points; smaller marks leave gaps
    for at, (points, (colour, width)) in enumerate(zip(lines.values(), _LINES, strict=True)):
        size = max(width, pixel * (1 if at == 1 else 1.3))
        axes.plot(*points.T[::-1], "s", color=colour, ms=size, mew=0, rasterized=True)
        handles.append(Line2D([], [], color=colour, linewidth=1.5 * width))
    for points, (marker, size, colour) in zip(nodes.values(), _NODES, strict=True):
        style = {"ms": size, "mew": 0.6, "mfc": "none", "color": colour}
        handles += axes.plot(*points.T[::-1], marker, rasterized=True, **style)  # type: ignore[arg-type]
    axes.set(xlim=(-1, shape[1]), ylim=(shape[0], -1), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_color("0.8")
    figure.legend(handles, [*lines, *nodes], loc="outside lower center", ncols=3, frameon=False)
    return figure
