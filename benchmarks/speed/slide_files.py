"""Slides of any size, made by repeating a square of tissue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from zoo.demo.drawing import draw_slide
from zoo.slides.reading.slide import Slide

_SIDE = 1024


@dataclass(frozen=True)
class Layout:
    name: str
    tile: int
    is_aperio: bool = False  # Aperio's JPEGs are RGB, and the others are YCbCr 4:2:0


APERIO = Layout("Aperio, RGB, 240 px tiles", 240, is_aperio=True)
LAYOUTS = (
    APERIO,
    Layout("TIFF, YCbCr, 256 px tiles", 256),
    Layout("TIFF, YCbCr, 512 px tiles", 512),
)


@cache
def tissue(slide: Path | None) -> np.ndarray:
    """The darkest square of a slide, or else a drawn one."""
    if slide is None:
        pixels, _ = draw_slide(np.random.default_rng(0), lesion=True, size=2 * _SIDE)
        return pixels[_SIDE // 2 : -_SIDE // 2, _SIDE // 2 : -_SIDE // 2]
    with Slide(slide) as opened:
        overview = opened.overview()
        side, (height, width, _) = max(1, _SIDE // overview.downsample), overview.pixels.shape
        step = max(1, side // 4)
        rows, columns = (range(0, max(1, length - side), step) for length in (height, width))
        _, y, x = min(
            (overview.pixels[y : y + side, x : x + side].mean(), y, x)
            for y in rows
            for x in columns
        )
        left, top = (at * overview.downsample for at in (x, y))
        return opened.read(opened.bounds[0] + left, opened.bounds[1] + top, _SIDE, _SIDE)


def write_slide(
    path: Path,
    source: Path | None,
    layout: Layout,
    side: int,
    mpp: float,
    downsamples: Sequence[int] = (1,),
) -> Path:
    """Write a slide full of tissue. Every level repeats the same tiles, so the file is small."""
    path.unlink(missing_ok=True)
    for downsample in downsamples:
        _add_level(path, source, layout, side // downsample, mpp * downsample)
    return path


def _add_level(path: Path, source: Path | None, layout: Layout, side: int, mpp: float) -> None:
    size, period, across = layout.tile, _SIDE // layout.tile, math.ceil(side / layout.tile)
    period = min(period, across)
    coding = {"outcolorspace": "rgb", "subsampling": "444"} if layout.is_aperio else {}
    distinct = [
        bytes(imagecodecs.jpeg8_encode(tissue(source)[y : y + size, x : x + size], 70, **coding))  # type: ignore[arg-type]
        for y, x in np.array(list(np.ndindex(period, period))) * size
    ]
    tifffile.imwrite(
        path,
        chain(distinct, repeat(b"", across**2 - period**2)),
        shape=(side, side, 3),
        dtype="uint8",
        tile=(size, size),
        compression="jpeg",
        compressionargs=coding,
        subsampling=(1, 1) if layout.is_aperio else (2, 2),
        photometric="rgb",
        description=f"Aperio Image Library\n|MPP = {mpp}" if layout.is_aperio else None,
        resolution=(1e4 / mpp,) * 2,
        resolutionunit="centimeter",
        metadata=None,
        append=True,
    )
    rows, columns = np.indices((across, across)) % period
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in (
            tiff.pages[-1].aspage().tags[name] for name in ("TileOffsets", "TileByteCounts")
        ):
            values = np.array(tag.value)[rows * period + columns]
            tag.overwrite(tuple(values.ravel().tolist()), dtype="I")
