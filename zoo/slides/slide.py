"""A slide, read in one frame: pixels of level 0."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import openslide
from PIL import Image

from zoo.core.errors import ZooError, first_line
from zoo.slides.backends import open_backend

_OVERVIEW_PIXELS = 9_000_000
_BLOCK = 2048  # the side of the largest region read at once for an overview
_LEVEL_TOLERANCE = 1.02  # a level of downsample 4.0003 serves a request for 4


@dataclass(frozen=True)
class Overview:
    """The scanned area, small enough to hold whole."""

    pixels: np.ndarray  # uint8 (H, W, 3)
    downsample: int


class Slide:
    """Safe to read from several threads. Transparent and unscanned areas read as white."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise ZooError(f"{path} does not exist.")
        with self._explain_failure():
            self._backend = open_backend(path)
        properties = self._backend.properties
        width, height = self._backend.dimensions
        whole = {"x": 0, "y": 0, "width": width, "height": height}
        x, y, width, height = (
            int(properties.get(f"openslide.bounds-{key}", default))
            for key, default in whole.items()
        )
        self.bounds = x, y, width, height  # the scanned area
        sizes = [properties.get(f"openslide.mpp-{axis}") for axis in "xy"]
        self.stated_mpp = tuple(float(size) for size in sizes if size)  # unchecked; may be empty

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._backend.close()

    def read(self, x: int, y: int, extent: int, size: int) -> np.ndarray:
        """The square of side `extent` at (x, y), as uint8 (size, size, 3)."""
        level, downsample = self._level_for(extent / size)
        side = extent / downsample
        with self._explain_failure():
            region = self._backend.read_region((x, y), level, (math.ceil(side),) * 2)
        image = Image.new("RGB", region.size, "white")
        image.paste(region, mask=region)
        if side != size:
            image = image.resize((size, size), Image.Resampling.LANCZOS, (0, 0, side, side), 2.0)
        return np.asarray(image)

    def overview(self) -> Overview:
        """Built block by block, so that a slide with a single level needs no more memory."""
        left, top, width, height = self.bounds
        # A power of two, because pyramids have their levels there.
        downsample = 2 ** max(0, math.ceil(math.log2(width * height / _OVERVIEW_PIXELS) / 2))
        rows, columns = math.ceil(height / downsample), math.ceil(width / downsample)
        block = max(1, round(_BLOCK * self._level_for(downsample)[1] / downsample))
        block = min(block, max(rows, columns))
        pixels = np.empty((rows, columns, 3), np.uint8)
        for row in range(0, rows, block):
            for column in range(0, columns, block):
                x, y = left + column * downsample, top + row * downsample
                part = self.read(x, y, block * downsample, block)[: rows - row, : columns - column]
                pixels[row : row + block, column : column + block] = part
        return Overview(pixels, downsample)

    def _level_for(self, downsample: float) -> tuple[int, float]:
        """The coarsest level that has the detail asked for, and its downsample."""
        levels = self._backend.level_downsamples
        level = max(0, sum(each <= downsample * _LEVEL_TOLERANCE for each in levels) - 1)
        return level, levels[level]

    @contextmanager
    def _explain_failure(self) -> Iterator[None]:
        try:
            yield
        # Decoders meet a damaged file with errors of many kinds.
        except (openslide.OpenSlideError, OSError, ValueError, RuntimeError, LookupError) as error:
            raise ZooError(
                f"{self.path} cannot be read as a slide: {first_line(error)}. "
                "If it was copied or downloaded, check that it is complete."
            ) from error
