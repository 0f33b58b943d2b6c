"""Decoding the JPEG tiles of a TIFF as they are stored, to the pixels that OpenSlide gives."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tifffile

from zoo.slides.reading.jpeg_colour import TIFF_COLOURS, decode_jpeg
from zoo.slides.reading.stored_bytes import StoredBytes


class JpegLevel:
    """One level of a slide. Tiles are numbered row by row."""

    def __init__(self, path: Path, page: tifffile.TiffPage) -> None:
        self.width, self.height = page.imagewidth, page.imagelength
        self.tile_shape = page.tilelength, page.tilewidth, 3
        self.across = math.ceil(self.width / page.tilewidth)
        self.offsets, self.lengths = np.array(page.dataoffsets), np.array(page.databytecounts)
        self._tables, self._colours = page.jpegtables, TIFF_COLOURS[page.photometric]
        self._files = ExitStack()
        self._stored = StoredBytes(path, self._files)

    @staticmethod
    def can_decode(page: tifffile.TiffPage) -> bool:
        return (
            page.is_tiled
            and page.compression == tifffile.COMPRESSION.JPEG
            and page.photometric in TIFF_COLOURS
            and (page.axes, page.samplesperpixel, page.bitspersample) == ("YXS", 3, 8)
            and len(page.dataoffsets) == len(page.databytecounts) == np.prod(page.chunked)
        )

    def close(self) -> None:
        self._files.close()

    def corner(self, tile: int) -> tuple[int, int]:
        row, column = divmod(tile, self.across)
        return column * self.tile_shape[1], row * self.tile_shape[0]

    def tiles_under(self, x: int, y: int, side: int) -> Iterator[int]:
        """The stored tiles that the square of `side` at (x, y) touches. Some may be absent."""
        right, bottom = min(x + side, self.width), min(y + side, self.height)
        if x >= right or y >= bottom:
            return
        height, width, _ = self.tile_shape
        for row in range(y // height, math.ceil(bottom / height)):
            for column in range(x // width, math.ceil(right / width)):
                if self.lengths[tile := row * self.across + column]:
                    yield tile

    def decode(self, tile: int) -> np.ndarray:
        """Decode tile number `tile`. Damage raises ValueError, rather than silently giving grey."""
        stored = self._stored.read(self.offsets[tile], self.lengths[tile])
        return decode_jpeg(stored, self._tables, self._colours, self.tile_shape)


@dataclass
class _Held:
    decoding: threading.Lock = field(default_factory=threading.Lock)
    pixels: np.ndarray | None = None


class SquareReader:
    """Reads the squares at `corners`, from any threads, and decodes each tile under them once.

    A tile is held until the last square that needs it has been read: in row order, that is at
    most about one row of tiles.
    """

    def __init__(self, level: JpegLevel, corners: Iterable[tuple[int, int]], side: int) -> None:
        self._level, self._side = level, side
        self._uses_left = Counter(
            tile for x, y in corners for tile in level.tiles_under(x, y, side)
        )
        self._held: dict[int, _Held] = defaultdict(_Held)
        self._counting = threading.Lock()

    def read(self, x: int, y: int, out: np.ndarray | None = None) -> np.ndarray:
        """The square at (x, y) as uint8 (side, side, 3), in `out` if given. Gaps are white."""
        level, side = self._level, self._side
        # Tiles at the right and bottom edges are padded beyond the image.
        right, bottom = min(x + side, level.width), min(y + side, level.height)
        parts = []
        for tile in level.tiles_under(x, y, side):
            left, top = level.corner(tile)
            part = self._take(tile)[max(0, y - top) : bottom - top, max(0, x - left) : right - left]
            parts.append((max(0, top - y), max(0, left - x), part))
        square = np.empty((side, side, 3), np.uint8) if out is None else out
        if sum(part.size for *_, part in parts) < square.size:
            square.fill(255)
        for row, column, part in parts:
            square[row : row + part.shape[0], column : column + part.shape[1]] = part
        return square

    def _take(self, tile: int) -> np.ndarray:
        with self._counting:
            held = self._held[tile]
            self._uses_left[tile] -= 1
            if self._uses_left[tile] <= 0:
                del self._held[tile], self._uses_left[tile]
        with held.decoding:
            if held.pixels is None:
                held.pixels = self._level.decode(tile)
            return held.pixels
