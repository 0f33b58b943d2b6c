"""The picture of what tissue detection kept, and of the tissue that is blurred or under ink."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage

from zoo.render.drawing import (
    DPI,
    add_panel,
    add_scale_bar,
    fit_picture,
    paint_tiles,
    save_and_clear,
)

# These are in the figure's pixels.
_WIDTH, _MARGIN, _TITLE_LINE = 910, 10, 27
_LOWEST_PANEL, _TALLEST_PANEL = 260, 1000
_GREYED = (np.arange(256) * 0.7 + 30).astype(np.uint8)  # for each level of a channel
_ORANGE, _CYAN, _STRIPE = (255, 150, 0), (0, 220, 255), 4


@dataclass(frozen=True)
class Faults:
    """The `blurred` squares' corners and `side`, a mask of the ink, and words for both."""

    blurred: np.ndarray
    side: float
    marked: np.ndarray
    caption: str


def save_preview(
    path: Path,
    overview: np.ndarray,
    corners: np.ndarray,
    side: float,
    mpp: float,
    title: str,
    faults: Faults,
) -> None:
    """Outline the kept tiles and grey the rest. Lengths and `mpp` are in the overview's pixels."""
    image, scale = fit_picture(overview, _WIDTH - 2 * _MARGIN, _TALLEST_PANEL)
    pixels = np.asarray(image)
    kept = paint_tiles(pixels.shape, corners * scale, side * scale, np.ones(len(corners))) == 1
    pixels = np.where(kept[..., None], pixels, _GREYED[pixels])
    # The faults are striped, so that they can be checked against the tissue beneath.
    rows, columns = np.ogrid[: image.height, : image.width]
    stripes = (rows + columns) // _STRIPE % 3 == 0
    count = len(faults.blurred)
    blurred = paint_tiles(pixels.shape, faults.blurred * scale, faults.side * scale, np.ones(count))
    pixels[stripes & (blurred == 1)] = _ORANGE
    marked = Image.fromarray(faults.marked).resize(image.size, Image.Resampling.NEAREST)
    pixels[stripes & np.asarray(marked)] = _CYAN
    pixels[kept & ~ndimage.binary_erosion(kept, iterations=2)] = (0, 150, 60)

    result = f"{len(corners):,} tiles of {side * mpp:.0f} µm kept, outlined in green"
    lines = [title, result, faults.caption] if len(corners) else [title, "No tissue"]
    row_height = max(image.height, _LOWEST_PANEL)
    height = row_height + _TITLE_LINE * len(lines) + 3 * _MARGIN
    figure = Figure(figsize=(_WIDTH / DPI, height / DPI))
    figure.set_layout_engine("none")
    figure.suptitle("\n".join(lines), y=1 - _MARGIN / height, parse_math=False)
    left, bottom = (_WIDTH - image.width) // 2, _MARGIN + (row_height - image.height) // 2
    add_scale_bar(add_panel(figure, Image.fromarray(pixels), left, bottom), mpp / scale)
    save_and_clear(figure, path)
