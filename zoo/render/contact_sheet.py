"""Rows of small pictures, each row under a title."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from zoo.render.drawing import show_image

_WIDTH = 7  # inches


def contact_sheet(rows: Mapping[str, Sequence[tuple[np.ndarray, str]]], columns: int) -> Figure:
    """Draw `rows`, each of up to `columns` pictures with their captions, under its title."""
    figure = Figure(figsize=(_WIDTH, len(rows) * (_WIDTH / columns + 0.4)), layout="constrained")
    for part, title in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        part.suptitle(title, x=0.005, ha="left", fontsize=10, parse_math=False)
        grid = part.add_gridspec(1, columns)
        for column, (pixels, caption) in enumerate(rows[title]):
            show_image(axes := part.add_subplot(grid[column]), pixels)
            axes.set_xlabel(caption, fontsize=8, labelpad=2, parse_math=False)
    return figure
