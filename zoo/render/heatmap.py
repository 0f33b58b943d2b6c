"""The heatmap: the slide, its tile scores and its top tiles.

One is drawn for every slide and model, so its parts have fixed places. Matplotlib's own layout, and
an `Axes` for each top tile, would take longer than answering for a small slide.
"""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from zoo.render.drawing import DPI, add_panel, add_scale_bar, axes_at, fit_picture, paint_tiles
from zoo.render.quick_pixels import add_photograph
from zoo.render.scales import COLOURS, TOP_TILES, TileHeat

_TISSUE_GREY = 0.82
# These are in the figure's pixels.
_WIDTH, _MARGIN, _GAP = 1560, 10, 16
_BAR, _BAR_LABELS = 32, 120
_LOWEST_PANEL, _TALLEST_PANEL = 260, 940
_TITLE_LINE, _NOTE_LINE = 32, 22
_TILE, _TILE_STEP, _TILE_LABEL = 178, 189, 42


def draw_heatmap(
    backdrop: np.ndarray,
    corners: np.ndarray,
    side: float,
    heat: TileHeat,
    *,
    mpp: float | None,
    top_tiles: Mapping[int, np.ndarray],
    title: str,
    caveat: str,
) -> Figure:
    """Draw the slide, the map of its tile scores and its top tiles.

    `corners`, `side` and `mpp` refer to the backdrop's pixels. `top_tiles` maps a tile's index to
    its pixels, best tile first. It is empty when the slide is not available, and then only the map
    is drawn.
    """
    panels = 2 if top_tiles else 1
    room = (_WIDTH - _MARGIN - _BAR - _BAR_LABELS) // panels - _GAP
    image, scale = fit_picture(backdrop, room, _TALLEST_PANEL)
    corners, side = corners * scale, side * scale
    # textwrap is used because matplotlib's own wrapping reads a name with two $ as a formula.
    heading, note = textwrap.wrap(title, 100), textwrap.wrap(f"{caveat} {heat.meaning}", 150)
    tiles_bottom = _MARGIN + _NOTE_LINE * len(note) + _GAP
    row_bottom = tiles_bottom + _TILE + _TILE_LABEL if top_tiles else tiles_bottom
    row_height = max(image.height, _LOWEST_PANEL)
    height = row_bottom + row_height + _TITLE_LINE * len(heading) + 2 * _MARGIN
    figure = Figure(figsize=(_WIDTH / DPI, height / DPI))
    figure.set_layout_engine("none")
    figure.suptitle("\n".join(heading), y=1 - _MARGIN / height, fontsize=14, parse_math=False)
    figure.supxlabel("\n".join(note), y=_MARGIN / height, fontsize=9.5, parse_math=False)

    left = _MARGIN + panels * (room - image.width) // 2
    bottom = row_bottom + (row_height - image.height) // 2
    if top_tiles:
        _mark_tiles(add_panel(figure, image, left, bottom), corners[list(top_tiles)], side)
        left += image.width + _GAP
    levels = paint_tiles((image.height, image.width), corners, side, heat.levels)
    map_axes = add_panel(figure, _overlay(image, levels, bool(top_tiles)), left, bottom)
    if mpp:
        add_scale_bar(map_axes, mpp / scale)
    bar_bottom, bar_height = row_bottom + 0.1 * row_height, 0.8 * row_height
    _show_scale(axes_at(figure, left + image.width + _GAP, bar_bottom, _BAR, bar_height), heat)
    if top_tiles:
        strip = TOP_TILES * _TILE_STEP
        _show_top_tiles(
            axes_at(figure, _WIDTH - strip, tiles_bottom, strip, _TILE), top_tiles, heat
        )
    return figure


def _overlay(image: Image.Image, levels: np.ndarray, has_slide: bool) -> Image.Image:
    # The slide turns light grey, since pink and purple would read as heat.
    grey = np.array(image.convert("L").point(lambda level: round(0.3 * 255 + 0.7 * level)))
    if not has_slide:
        grey[np.isfinite(levels)] = round(255 * _TISSUE_GREY)
    pixels, is_warm = np.stack([grey] * 3, axis=2), levels > 0
    pixels[is_warm] = np.round(255 * _tint(grey[is_warm][:, None] / 255, levels[is_warm]))
    return Image.fromarray(pixels)


def _tint(grey: np.ndarray | float, levels: np.ndarray) -> np.ndarray:
    colours = COLOURS(levels)
    alpha = colours[..., 3:]
    return grey * (1 - alpha) + colours[..., :3] * alpha


def _show_scale(axes: Axes, heat: TileHeat) -> None:
    on_tissue = ListedColormap(_tint(_TISSUE_GREY, np.linspace(0, 1, 256)))
    bar = axes.figure.colorbar(ScalarMappable(cmap=on_tissue), cax=axes)
    bar.set_ticks(list(heat.ticks), labels=list(heat.ticks.values()))
    bar.set_label(heat.title, parse_math=False)


def _mark_tiles(axes: Axes, corners: np.ndarray, side: float) -> None:
    for rank, (x, y) in enumerate(corners, 1):
        axes.add_artist(Rectangle((x, y), side, side, fill=False, edgecolor="black", linewidth=1))
        label_box = {"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
        axes.text(x, y, str(rank), fontsize=7, va="top", bbox=label_box)


def _show_top_tiles(axes: Axes, tiles: Mapping[int, np.ndarray], heat: TileHeat) -> None:
    """Fill a strip whose units are the figure's pixels."""
    axes.set_axis_off()
    axes.text(-12, _TILE / 2, "Top tiles", fontsize=10, rotation=90, ha="right", va="center")
    for rank, (index, pixels) in enumerate(tiles.items()):
        left = rank * _TILE_STEP
        add_photograph(axes, pixels, (left, left + _TILE, 0, _TILE))
        label = f"{rank + 1}: {heat.value_format.format(heat.values[index])}"
        axes.text(left + _TILE / 2, _TILE + 8, label, fontsize=9, ha="center")
    axes.set(xlim=(0, TOP_TILES * _TILE_STEP), ylim=(0, _TILE))
