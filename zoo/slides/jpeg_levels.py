"""Which levels of a slide can be decoded directly, with no change to a pixel."""

from pathlib import Path
from typing import Any

import numpy as np
import openslide
import tifffile

from zoo.slides.backends import on_white
from zoo.slides.jpeg_tiles import JpegLevel, Squares

_VENDORS = ("aperio", "generic-tiff")


def open_jpeg_level(path: Path, backend: Any, number: int) -> JpegLevel | None:
    """None leaves the level to OpenSlide, which also has the last word on a damaged file."""
    vendor = backend.properties.get(openslide.PROPERTY_NAME_VENDOR)
    # At any other downsample OpenSlide interpolates.
    if vendor not in _VENDORS or backend.level_downsamples[number] % 1:
        return None
    level = None
    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [_page_of_size(tiff, size) for size in backend.level_dimensions[: number + 1]]
            # OpenSlide paints over Aperio's missing tiles, in coarser levels, from finer ones.
            is_repainted = (
                vendor == "aperio" and number and any(0 in x.databytecounts for x in pages)
            )
            if is_repainted or not JpegLevel.can_decode(pages[-1]):
                return None
            level = JpegLevel(path, pages[-1])
        if _agrees(level, backend, number):
            return level
    except (ValueError, LookupError, openslide.OpenSlideError):
        pass
    if level:
        level.close()
    return None


def _page_of_size(tiff: tifffile.TiffFile, size: tuple[int, int]) -> tifffile.TiffPage:
    pages = (each.aspage() for each in tiff.pages)
    [page] = [x for x in pages if x.is_tiled and (x.imagewidth, x.imagelength) == size]
    return page


def _agrees(level: JpegLevel, backend: Any, number: int) -> bool:
    """On the tile with the most detail. Scanners bend the format in more ways than are known."""
    x, y = level.corner(int(level.lengths.argmax()))
    side, downsample = min(level.tile_shape[:2]), int(backend.level_downsamples[number])
    ours = Squares(level, [], side).read(x, y)  # first, as OpenSlide never recovers from an error
    expected = backend.read_region((x * downsample, y * downsample), number, (side, side))
    return np.array_equal(ours, np.asarray(on_white(expected)))
