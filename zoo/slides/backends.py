"""Opening a file as something that reads regions the way OpenSlide does."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import openslide
import tifffile
from PIL import Image

from zoo.core import limits
from zoo.core.errors import ZooError

_MICRONS_PER_TIFF_UNIT = {2: 25_400, 3: 10_000}  # inch, centimetre


class PlainImage:
    """A PNG, JPEG or untiled TIFF: one level, held as an RGB or RGBA array."""

    level_downsamples: ClassVar = (1.0,)

    def __init__(self, pixels: np.ndarray, pixel_size: tuple[float, float] | None) -> None:
        self.pixels = pixels
        self.dimensions = pixels.shape[1], pixels.shape[0]
        names = (openslide.PROPERTY_NAME_MPP_X, openslide.PROPERTY_NAME_MPP_Y)
        self.properties = dict(zip(names, pixel_size, strict=True)) if pixel_size else {}

    def read_region(
        self, corner: tuple[int, int], level: int, size: tuple[int, int]
    ) -> Image.Image:
        (x, y), (width, height) = corner, size
        inside = np.array(self.pixels[y : y + height, x : x + width])
        return Image.fromarray(inside).convert("RGBA").crop((0, 0, width, height))

    def close(self) -> None:
        del self.pixels


def on_white(region: Image.Image) -> Image.Image:
    """An RGBA `region` as RGB, with white where it is transparent."""
    image = Image.new("RGB", region.size, "white")
    image.paste(region, mask=region)
    return image


def open_backend(path: Path) -> Any:
    """Open `path` with OpenSlide if it knows the format, and otherwise as a `PlainImage`."""
    if openslide.OpenSlide.detect_format(path):
        return openslide.OpenSlide(path)
    if path.suffix.lower() in (".tif", ".tiff") and (image := _map_tiff(path)):
        return image
    return _load_image(path)


def _map_tiff(path: Path) -> PlainImage | None:
    """An 8-bit RGB TIFF, decoded to a temporary file rather than into memory."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB and page.axes == "YXS"
        if not (is_rgb and page.dtype == np.uint8 and page.samplesperpixel <= 4):
            return None
        limits.UNTILED_PIXELS.check(page.imagewidth * page.imagelength, path)
        unit = _MICRONS_PER_TIFF_UNIT.get(page.resolutionunit)
        if (tiff.imagej_metadata or {}).get("unit") in ("micron", "um", r"\u00B5m"):
            unit = 1  # ImageJ keeps its unit outside the TIFF tags
        x, y = page.resolution
        stated = "XResolution" in page.tags and x and y
        pixel_size = (unit / x, unit / y) if unit and stated else None
        return PlainImage(page.asarray(out="memmap"), pixel_size)


def _load_image(path: Path) -> PlainImage:
    try:
        with Image.open(path, formats=["PNG", "JPEG", "TIFF"]) as image:
            if Image.getmodebase(image.mode) == "L" and image.mode != "P":
                raise ZooError(f"{path} is greyscale. Slides must be brightfield colour images.")
            x, y = image.info.get("dpi", (0, 0))
            pixel_size = (25_400 / float(x), 25_400 / float(y)) if x and y else None
            return PlainImage(np.asarray(image.convert("RGBA")), pixel_size)
    except Image.DecompressionBombError as error:
        raise ZooError(
            f"{path} is over the limit of {limits.IMAGE_PIXELS.most:,} pixels in an image that is "
            f"decoded whole. {limits.UNTILED_PIXELS.remedy}"
        ) from error
