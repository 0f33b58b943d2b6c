"""Two skeletons over each other, with what only one of them has and where they part."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

_LARGEST_PHOTOGRAPH = 1600  # pixels. The figure shows no more than this
_BRIGHTNESS = 0.7  # a dimmed photograph keeps the marks visible on the optic disc


class Skeletons(NamedTuple):
    """What is drawn of a case. All but `shape` are (N, 2) rows and columns."""

    shape: np.ndarray
    found: np.ndarray  # the reference's centerline where the prediction has it too
    right: np.ndarray  # the prediction's centerline where the reference has it too
    missed: np.ndarray
    extra: np.ndarray
    reference_nodes: np.ndarray
    predicted_nodes: np.ndarray
    breaks: np.ndarray
    joins: np.ndarray


class _Style(NamedTuple):
    """Each mark is the field of `Skeletons` that it shows, its name and how it looks."""

    width: float  # inches
    paper: str
    ink: str
    lines: list[tuple[str, str, str, float]]  # with a colour, and a width in points
    rings: list[tuple[str, str, str, str, float, float]]  # a marker, colour, size and line width


# The skeletons are grey where they agree, and bright where they differ.
_ON_PAPER = _Style(
    6.4,
    "white",
    "black",
    [
        ("found", "Reference", "0.85", 2.0),
        ("right", "Prediction", "0.35", 0.6),
        ("missed", "Missed", "#0072b2", 1.3),
        ("extra", "Extra", "#d55e00", 1.3),
    ],
    [
        ("reference_nodes", "Reference's nodes", "o", "#009e73", 4.5, 0.5),
        ("predicted_nodes", "Prediction's nodes", "+", "black", 3.5, 0.5),
        ("breaks", "Broken", "D", "#c0007a", 9, 1.2),
        ("joins", "Falsely joined", "s", "black", 9, 1.2),
    ],
)
# These colours show on a red fundus. Nodes are left out, as they would hide the vessels.
_ON_PHOTOGRAPH = _Style(
    8.0,
    "black",
    "white",
    [
        ("right", "In both", "0.9", 0.5),
        ("missed", "Missed", "#38b6ff", 1.0),
        ("extra", "Extra", "#2bf07a", 1.0),
    ],
    [
        ("breaks", "Broken", "D", "#fff020", 10, 1.2),
        ("joins", "Falsely joined", "s", "#ff8cff", 11, 1.2),
    ],
)


def skeleton_plot(skeletons: Skeletons, photograph: Image.Image | None = None) -> Figure:
    """Plot `skeletons` with a legend, over the `photograph` if there is one."""
    style, (rows, columns) = _ON_PAPER if photograph is None else _ON_PHOTOGRAPH, skeletons.shape
    height = float(np.clip(style.width * rows / columns, 2, 1.25 * style.width))
    figure = Figure((style.width, height + 0.6), layout="constrained", facecolor=style.paper)
    axes, handles = figure.add_subplot(facecolor=style.paper), {}
    if photograph is not None:
        _show_photograph(axes, photograph, rows, columns)
    pixel = 72 * min(style.width / columns, height / rows)  # in points; smaller marks leave gaps
    for part, name, colour, width in style.lines:
        size = max(width, pixel * (1 if part == "right" else 1.3))
        points = getattr(skeletons, part).T[::-1]
        axes.plot(*points, "s", color=colour, ms=size, mew=0, rasterized=True)
        handles[name] = Line2D([], [], color=colour, linewidth=1.5 * width)
    for part, name, marker, colour, size, width in style.rings:
        look: dict[str, Any] = {"ms": size, "mew": width, "mfc": "none", "color": colour}
        points = getattr(skeletons, part).T[::-1]
        (handles[name],) = axes.plot(*points, marker, rasterized=True, **look)
    axes.set(xlim=(-1, columns), ylim=(rows, -1), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_color("0.8" if photograph is None else style.paper)
    figure.legend(
        handles.values(),
        handles.keys(),
        loc="outside lower center",
        ncols=4 if photograph is None else len(handles),
        frameon=False,
        labelcolor=style.ink,
        columnspacing=1.2,
    )
    return figure


def _show_photograph(axes: Axes, photograph: Image.Image, rows: float, columns: float) -> None:
    shown = photograph.convert("RGB")
    shown.thumbnail((_LARGEST_PHOTOGRAPH, _LARGEST_PHOTOGRAPH))
    dimmed = (np.asarray(shown) * _BRIGHTNESS).astype(np.uint8)
    axes.imshow(dimmed, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5))
