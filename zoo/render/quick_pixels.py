"""Quicker ways through matplotlib, for the pictures that are drawn for every slide and model."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image


def add_photograph(
    axes: Axes, pixels: np.ndarray, extent: tuple[float, float, float, float]
) -> None:
    """Show uint8 RGB `pixels` at `extent`, as `imshow` does. The caller sets the axes' limits."""
    image = _Photograph(axes, interpolation="none", origin="upper", extent=extent)
    image.set_data(pixels)
    image.set_clip_path(axes.patch)
    axes.add_image(image)


class _Photograph(AxesImage):
    """Pillow resizes it, since matplotlib takes several times as long even to leave it as it is."""

    def make_image(
        self, renderer: RendererBase, magnification: float = 1.0, unsampled: bool = False
    ) -> Any:
        left, right, bottom, top = self.get_extent()
        box = Bbox(self.get_transform().transform([(left, bottom), (right, top)]).round())
        width, height = round(box.width), round(box.height)
        across, up = renderer.get_canvas_width_height()
        # Vector files, and axes that someone has flipped or zoomed into, are left to matplotlib.
        if unsampled or magnification != 1 or not (0 < width <= across and 0 < height <= up):
            return super().make_image(renderer, magnification, unsampled)
        image = Image.fromarray(np.asarray(self.get_array())[::-1])  # renderers start at the bottom
        resized = image.resize((width, height), Image.Resampling.BICUBIC).convert("RGBA")
        return np.array(resized), box.x0, box.y0, Affine2D()


class QuickPngCanvas(FigureCanvasAgg):
    """Writes an opaque PNG with one filter, in half the time of Pillow, which tries them all."""

    def print_png(self, filename_or_obj: Any, **_: Any) -> None:
        self.draw()
        drawn = np.asarray(self.buffer_rgba())
        pixels = np.asarray(Image.fromarray(drawn).convert("RGB"))
        encoded = imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.UP)
        Path(filename_or_obj).write_bytes(encoded)
