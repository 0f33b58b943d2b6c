"""The levels of a TIFF, decoded by tifffile: for what OpenSlide cannot read, or misreads."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from zoo.core import limits
from zoo.slides.reading.jpeg_colour import (
    TIFF_COLOURS,
    Colours,
    decode_jpeg,
    from_ycbcr,
    likelier_colours,
    telling_tiles,
    true_colours,
)
from zoo.slides.reading.pyramid import Level, array_level, tiled_level
from zoo.slides.reading.stored_bytes import StoredBytes


def is_colour(page: TiffPage) -> bool:
    """Whether `page` holds red, green and blue together, in a form that `TiffLevel` reads."""
    return (
        page.photometric in TIFF_COLOURS
        and page.samplesperpixel in (3, 4)
        and page.dtype in (np.uint8, np.uint16)
        and page.imagedepth == 1
    )


def pyramid_pages(tiff: tifffile.TiffFile, planes: Sequence[TiffPage]) -> list[list[TiffPage]]:
    """The pages of each level, finest first, given those of level 0: one page, or one a colour."""
    first = planes[0]
    if first.subifds:
        below = [[frame.aspage() for frame in plane.pages or ()] for plane in planes]
        others = [list(pages) for pages in zip(*below, strict=False)]
    elif len(planes) == 1:
        pages = (frame.aspage() for frame in tiff.pages)
        others = [[page] for page in pages if page.is_tiled and (page.is_reduced or first.is_svs)]
    else:
        others = []
    levels = [
        pages
        for pages in others
        if pages[0].imagewidth < first.imagewidth
        and (pages[0].samplesperpixel, pages[0].dtype) == (first.samplesperpixel, first.dtype)
    ]
    return [list(planes), *sorted(levels, key=lambda pages: -pages[0].imagewidth)]


class TiffLevel:
    """One level.

    Args:
        pages: One colour page, or the red, the green and the blue one.
        files: Keeps the files open for reading.
        order: Where red, green and blue are among the pages or samples.
        bits: How many bits of a 16-bit sample are used.
    """

    def __init__(
        self,
        pages: Sequence[TiffPage],
        files: ExitStack,
        order: Sequence[int] = (0, 1, 2),
        bits: int | None = None,
    ) -> None:
        self._pages, self._order = pages, list(order)
        page = self._first = pages[0]
        self._shift = max(0, min(bits or 16, page.bitspersample) - 8)
        self._paths = [Path(page.parent.filehandle.path) for page in pages]
        self._files = [StoredBytes(path, files) for path in self._paths]
        for plane in pages:  # making a decoder reads the file, which tifffile may have closed
            plane.parent.filehandle.open()
        self._decoders = [plane.decode for plane in pages]
        self._shape = page.tilelength, page.tilewidth, 3
        self._is_whole_colour = is_colour(page) and page.axes == "YXS" and page.bitspersample == 8
        self._is_whole_colour &= page.samplesperpixel == 3
        self._is_jpeg = self._is_whole_colour and page.compression == COMPRESSION.JPEG
        if is_colour(page) and page.samplesperpixel == 4:
            self._order.append(3)

    def is_miscoloured(self) -> bool:
        """Whether its JPEG tiles are not what its colour tag says."""
        return self._is_jpeg and self._colours != TIFF_COLOURS[self._first.photometric]

    def level(self) -> Level:
        page = self._first
        size = page.imagewidth, page.imagelength
        if page.is_tiled:
            return tiled_level(size, (page.tilewidth, page.tilelength), self._tile)
        limits.UNTILED_PIXELS.check(size[0] * size[1], self._paths[0])
        # They are decoded to temporary files, rather than into memory.
        arrays = [page.asarray(out="memmap") for page in self._pages]
        planes = [np.atleast_3d(a) if page.axes != "SYX" else np.moveaxis(a, 0, 2) for a in arrays]
        return array_level(size, lambda *part: self._joined([plane[part] for plane in planes]))

    @cached_property
    def _colours(self) -> Colours:
        """What the tiles hold. For all but JPEG, that is what tifffile's decoder gives."""
        page, numbers = self._first, telling_tiles(self._first.databytecounts)
        if self._is_jpeg:
            tiles = [self._stored(0, number) for number in numbers]
            return true_colours(tiles, page.jpegtables, TIFF_COLOURS[page.photometric], self._shape)
        # Writers of JPEG 2000 use this compression's number for both.
        in_doubt = page.compression == COMPRESSION.APERIO_JP2000_YCBC
        if (
            self._is_whole_colour
            and numbers
            and (in_doubt or page.photometric == PHOTOMETRIC.YCBCR)
        ):
            return likelier_colours([self._decoded(0, number) for number in numbers], "RGB")
        return "RGB"

    def _tile(self, column: int, row: int) -> np.ndarray | None:
        page = self._first
        across, down = (
            math.ceil(page.imagewidth / page.tilewidth),
            math.ceil(page.imagelength / page.tilelength),
        )
        number = row * across + column
        separate = page.samplesperpixel if page.axes == "SYX" else 1
        parts = [
            (plane, number + sample * across * down)
            for plane in range(len(self._pages))
            for sample in range(separate)
        ]
        if not all(self._pages[plane].databytecounts[at] for plane, at in parts):
            return None
        if self._is_jpeg:
            return decode_jpeg(self._stored(0, number), page.jpegtables, self._colours, self._shape)
        pixels = self._joined([self._decoded(*part) for part in parts])
        return from_ycbcr(pixels) if self._colours == "YCbCr" else pixels

    def _joined(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        pixels = np.concatenate(planes, axis=2)[..., self._order]
        return np.minimum(pixels >> self._shift, 255).astype(np.uint8) if self._shift else pixels

    def _stored(self, plane: int, number: int) -> bytes:
        page = self._pages[plane]
        return self._files[plane].read(page.dataoffsets[number], page.databytecounts[number])

    def _decoded(self, plane: int, number: int) -> np.ndarray:
        tables = self._pages[plane].jpegtables
        pixels, *_ = self._decoders[plane](self._stored(plane, number), number, jpegtables=tables)
        return np.asarray(pixels)[0]
