"""Telling slides from other images, for a model that can take either."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import openslide

from zoo.core.errors import ZooError
from zoo.core.folders.finding import files_under
from zoo.core.pictures.formats import SCANNER_SUFFIXES, UNREAD_SLIDES
from zoo.slides.reading.resolution import known_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.sources import (
    HEATMAP_SUFFIX,
    IMAGE_SUFFIXES,
    PREVIEW_SUFFIX,
    names_several,
)

_EITHER = (".tif", ".tiff", ".dcm")
_LARGEST_TILE = 1024  # pixels a side, of a tile that is itself stored in tiles
_SURELY_SLIDES = {*SCANNER_SUFFIXES, *UNREAD_SLIDES, ".h5", ".hdf5", ".pt"}


def are_slides(inputs: Any, needs_resolution: bool = True) -> bool:
    """Whether these files and folders hold mostly slides or their features, or are their table.

    Unless it `needs_resolution`, a large tiled picture that states none counts as a slide too.
    """
    if not isinstance(inputs, str | os.PathLike | list | tuple):
        return names_several(inputs)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if any(path.is_file() and names_several(path) for path in paths):
        return True
    files = [file for path in paths for file in (files_under(path) if path.is_dir() else [path])]
    files = [file for file in files if not file.name.endswith((PREVIEW_SUFFIX, HEATMAP_SUFFIX))]
    slides = sum(file.suffix.lower() in _SURELY_SLIDES for file in files)
    images = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in files)
    if either := sorted(file for file in files if file.suffix.lower() in _EITHER):
        if any(_is_scan(file, needs_resolution) for file in either[:3]):
            slides += len(either)
        else:
            images += len(either)
    return slides >= max(1, images)


def _is_scan(path: Path, needs_resolution: bool) -> bool:
    """Whether it is tiled, and has the resolution of a microscope or is too large for a tile."""
    if openslide.OpenSlide.detect_format(path):
        with suppress(ZooError), Slide(path) as slide:
            is_large = not needs_resolution and max(slide.dimensions) > _LARGEST_TILE
            return is_large or known_mpp(slide, None) is not None
    return False
