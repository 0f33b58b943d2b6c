"""Which levels of a slide can be decoded directly, with no change to a pixel."""

from pathlib import Path
from typing import Any

import numpy as np
import openslide
import tifffile

from zoo.slides.reading.jpeg_tiles import JpegLevel, SquareReader
from zoo.slides.reading.pyramid import on_white

_VENDORS = ("aperio", "generic-tiff")


def open_jpeg_level(path: Path, backend: Any, number: int) -> JpegLevel | None:
    """Open level `number` of the slide at `path` for direct decoding, if that is safe.

    Returns None if the level must be read by `backend`, the OpenSlide of the same file. That
    includes damaged files, so that the error comes from OpenSlide.
    """
    if not isinstance(backend, openslide.OpenSlide):
        return None
    vendor = backend.properties.get(openslide.PROPERTY_NAME_VENDOR)
    # OpenSlide interpolates if the downsample is not a whole number.
    if vendor not in _VENDORS or backend.level_downsamples[number] % 1:
        return None
    level = None
    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [_page_of_size(tiff, size) for size in backend.level_dimensions[: number + 1]]
            # Where an Aperio slide lacks tiles, OpenSlide fills the coarser levels from finer ones.
            refilled = number and any(0 in page.databytecounts for page in pages)
            if (vendor == "aperio" and refilled) or not JpegLevel.can_decode(pages[-1]):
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
    pages = (frame.aspage() for frame in tiff.pages)
    [match] = [
        page for page in pages if page.is_tiled and (page.imagewidth, page.imagelength) == size
    ]
    return match


def _agrees(level: JpegLevel, backend: Any, number: int) -> bool:
    """Compare the most detailed tile with OpenSlide's, as scanners bend the format in many ways."""
    x, y = level.corner(int(level.lengths.argmax()))
    side, downsample = min(level.tile_shape[:2]), int(backend.level_downsamples[number])
    # Ours is read first, as OpenSlide never recovers from an error.
    ours = SquareReader(level, [], side).read(x, y)
    expected = backend.read_region((x * downsample, y * downsample), number, (side, side))
    return np.array_equal(ours, np.asarray(on_white(expected)))
