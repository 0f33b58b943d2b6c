"""Parts that the pictures share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from PIL import Image

from zoo.core.errors import ZooError, listing
from zoo.core.files import atomic_write
from zoo.render.quick_pixels import QuickPngCanvas, add_photograph

DPI = 130
_SMALL_TILE = 4  # pixels. Such tiles are many, so they are painted a pixel of each at a time


def paint_tiles(
    shape: tuple[int, ...], corners: np.ndarray, side: float, values: np.ndarray
) -> np.ndarray:
    """An image that holds each tile's value over its square, and NaN where there is no tile."""
    image = np.full(shape[:2], np.nan, np.float32)
    starts = np.round(corners).astype(int)
    ends = np.maximum(np.round(corners + side).astype(int), starts + 1)
    starts, ends = starts.clip(0, None), np.minimum(ends, image.shape[::-1])
    seen = (starts < ends).all(axis=1)
    starts, ends, values = starts[seen], ends[seen], values[seen].astype(np.float32)
    if side <= _SMALL_TILE:
        for offset in np.ndindex((math.ceil(side) + 1,) * 2):
            columns, rows = np.minimum(starts + offset, ends - 1).T
            np.fmax.at(image.ravel(), rows * image.shape[1] + columns, values)
        return image
    for index in np.argsort(values):  # where tiles overlap, the highest shows
        (left, top), (right, bottom) = starts[index], ends[index]
        image[top:bottom, left:right] = values[index]
    return image


def show_image(axes: Axes, pixels: np.ndarray) -> None:
    """Show an image with its pixel edges on whole numbers, so that tile corners line up with it."""
    height, width = pixels.shape[:2]
    axes.imshow(pixels, extent=(0, width, height, 0))
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color("0.75")


def add_scale_bar(axes: Axes, mpp: float) -> None:
    """Add a scale bar of a round length, at most a quarter of the image's width."""
    longest = axes.get_xlim()[1] * mpp / 4
    decade = 10.0 ** math.floor(math.log10(longest))
    microns = max(step * decade for step in (1, 2, 5) if step * decade <= longest)
    label = f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm"
    thickness = axes.get_ylim()[0] / 150
    bar = AnchoredSizeBar(
        axes.transData, microns / mpp, label, "lower left", 0.4, 0.5, 3, size_vertical=thickness
    )
    bar.patch.set(alpha=0.85, linewidth=0)
    axes.add_artist(bar)


def fit_picture(pixels: np.ndarray, width: int, height: int) -> tuple[Image.Image, float]:
    """The RGB `pixels` as large as fits in `width` by `height`, and the factor that it took."""
    scale = min(width / pixels.shape[1], height / pixels.shape[0])
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    return Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5), scale


def axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add axes at a place that is given in the pixels of the saved figure."""
    across, up = figure.get_size_inches() * DPI
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def add_panel(figure: Figure, image: Image.Image, left: int, bottom: int) -> Axes:
    """Show an RGB `image` pixel for pixel in the saved figure, which spares resampling it."""
    axes = axes_at(figure, left, bottom, *image.size)
    add_photograph(axes, np.asarray(image), (0, *image.size, 0))
    axes.set(xlim=(0, image.width), ylim=(image.height, 0))
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
    axes.spines[:].set_color("0.75")
    return axes


def save_and_clear(figure: Figure, path: Path) -> None:
    """Save a figure and free its pixels, which a reference cycle would otherwise keep alive."""
    plain_canvas = figure.canvas
    figure.set_canvas(QuickPngCanvas(figure))
    save_figure(figure, path)
    figure.set_canvas(plain_canvas)  # the quick one holds the drawn pixels
    figure.clear()


def save_figure(figure: Figure, path: Path) -> None:
    kind, kinds = path.suffix[1:].lower(), ("png", "jpg", "jpeg", "pdf", "svg")
    if kind not in kinds:
        raise ZooError(f"{path} must end in one of: {listing(kinds)}.")
    # Tissue barely compresses, so a higher level would take several times as long for little.
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    with atomic_write(path) as temporary, _laid_out(figure):
        figure.savefig(temporary, format=kind, dpi=DPI, **options)


@contextmanager
def _laid_out(figure: Figure) -> Iterator[None]:
    """Lay the figure out now. `savefig` would draw it to do so, resampling each image twice."""
    engine, dpi = figure.get_layout_engine(), figure.get_dpi()
    figure.set_dpi(DPI)
    try:
        if engine:
            engine.execute(figure)
            figure.set_layout_engine(None)
        yield
    finally:
        figure.set_dpi(dpi)
        figure.set_layout_engine(engine)
