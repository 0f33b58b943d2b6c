"""Rows of small pictures, each row under a title."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from zoo.render.drawing import show_image

_WIDTH = 7  # inches
Captioned = tuple[np.ndarray, str]


def contact_sheet(rows: Sequence[tuple[str, Sequence[Captioned]]], columns: int) -> Figure:
    """Draw `rows`, each of which is a title and up to `columns` pictures with their captions."""
    figure = Figure(figsize=(_WIDTH, len(rows) * (_WIDTH / columns + 0.5)), layout="constrained")
    parts = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for part, (title, pictures) in zip(parts, rows, strict=True):
        part.suptitle(title, x=0.005, ha="left", fontsize=10, parse_math=False)
        grid = part.add_gridspec(1, columns)
        for column, (pixels, caption) in enumerate(pictures):
            show_image(axes := part.add_subplot(grid[column]), pixels)
            axes.set_xlabel(caption, fontsize=8, labelpad=2, parse_math=False)
    return figure
