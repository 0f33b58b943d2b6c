"""A slide that we read ourselves, level by level, behind the interface of an OpenSlide."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import openslide
from PIL import Image, ImageCms

_CACHED_PIXELS = 2**24  # of each level: about a row of tiles, which neighbouring squares share

Size = tuple[int, int]  # width and height


@dataclass(frozen=True)
class Level:
    """The slide at one resolution."""

    size: Size
    # Takes x, y, width and height in this level's pixels. What lies outside is transparent.
    read: Callable[[int, int, int, int], Image.Image]
    tile: Size | None = None


@dataclass
class Pyramid:
    """Has the members of an `openslide.OpenSlide` that `Slide` uses."""

    levels: Sequence[Level]
    level_downsamples: Sequence[float] = (1.0,)
    properties: Mapping[str, str | float] = field(default_factory=dict)
    icc_profile: bytes | None = None
    files: ExitStack = field(default_factory=ExitStack)
    # For a file that may hold several scanned areas, of which this is one: their names by number.
    areas: Mapping[int, str] = field(default_factory=dict)

    @property
    def dimensions(self) -> Size:
        return self.levels[0].size

    @property
    def color_profile(self) -> ImageCms.ImageCmsProfile | None:
        return ImageCms.getOpenProfile(io.BytesIO(self.icc_profile)) if self.icc_profile else None

    def read_region(self, corner: tuple[int, int], level: int, size: Size) -> Image.Image:
        downsample, (width, height) = self.level_downsamples[level], size
        x, y = (round(position / downsample) for position in corner)
        # A level's padding, which is often black, is no part of the slide.
        right, bottom = (round(side / downsample) for side in self.dimensions)
        across, down = min(width, right - x), min(height, bottom - y)
        if across <= 0 or down <= 0:
            return Image.new("RGBA", size)
        region = self.levels[level].read(x, y, across, down)
        return region if (across, down) == size else region.crop((0, 0, width, height))

    def close(self) -> None:
        self.files.close()
        self.levels = ()


def resolution_properties(pixel_size: tuple[float, float] | None) -> dict[str, str | float]:
    """OpenSlide's properties for a `pixel_size` of (x, y) microns, if one is known."""
    names = (openslide.PROPERTY_NAME_MPP_X, openslide.PROPERTY_NAME_MPP_Y)
    return dict(zip(names, pixel_size, strict=True)) if pixel_size else {}


def on_white(region: Image.Image) -> Image.Image:
    """An RGBA `region` as RGB, with white where it is transparent."""
    image = Image.new("RGB", region.size, "white")
    image.paste(region, mask=region)
    return image


def tiled_level(size: Size, tile: Size, decode: Callable[[int, int], np.ndarray | None]) -> Level:
    """A level whose tile at (column, row) is `decode`d to RGB or RGBA, or None if it is absent."""

    @lru_cache(max(4, _CACHED_PIXELS // (tile[0] * tile[1])))
    def image_of(column: int, row: int) -> Image.Image | None:
        if (pixels := decode(column, row)) is None:
            return None
        inside = pixels[: size[1] - row * tile[1], : size[0] - column * tile[0]]
        return Image.fromarray(inside).convert("RGBA")

    def spanned(start: int, length: int, axis: int) -> range:
        end = min(start + length, size[axis])
        return range(max(0, start) // tile[axis], math.ceil(end / tile[axis]))

    def read(x: int, y: int, width: int, height: int) -> Image.Image:
        region = Image.new("RGBA", (width, height))
        for row in spanned(y, height, 1):
            for column in spanned(x, width, 0):
                if image := image_of(column, row):
                    region.paste(image, (column * tile[0] - x, row * tile[1] - y))
        return region

    return Level(size, read, tile)


def array_level(size: Size, crop: Callable[[slice, slice], np.ndarray]) -> Level:
    """A level that is held whole. `crop` takes rows and columns, and gives RGB or RGBA."""

    def read(x: int, y: int, width: int, height: int) -> Image.Image:
        # A negative index would count from the far edge.
        left, top, right, bottom = (max(0, edge) for edge in (x, y, x + width, y + height))
        inside = Image.fromarray(np.array(crop(slice(top, bottom), slice(left, right))))
        return inside.convert("RGBA").crop((x - left, y - top, x - left + width, y - top + height))

    return Level(size, read)


def openslide_level(slide: openslide.OpenSlide, number: int) -> Level:
    """Level `number` of `slide`, addressed in its own pixels whatever its stated downsample."""
    stated = slide.level_downsamples[number]
    sides = [
        slide.properties.get(f"openslide.level[{number}].tile-{s}") for s in ("width", "height")
    ]

    def read(x: int, y: int, width: int, height: int) -> Image.Image:
        return slide.read_region((round(x * stated), round(y * stated)), number, (width, height))

    tile = (int(sides[0]), int(sides[1])) if sides[0] and sides[1] else None
    return Level(slide.level_dimensions[number], read, tile)
