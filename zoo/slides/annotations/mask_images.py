"""Annotations that are painted in a picture of the slide's shape, at any resolution."""

import math
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import Image

from zoo.core import limits
from zoo.core.errors import ZooError
from zoo.slides.annotations.shapes import UNNAMED, Annotation

Bounds = tuple[int, int, int, int]  # x, y, width and height in level-0 pixels

_WANTED_PIXELS = 2**25  # a level of this size has about 8 µm a pixel for a large slide
_MOST_CLASSES = 32  # more values than this are the soft edges of one class
_MOSTLY = 0.8  # the least share of a soft mask's pixels that are nearly black or nearly white
_EDGES = limits.Limit(2_000_000, "pixel edges in its outlines", "Save it at a lower resolution.")


def read_mask(path: Path, frames: list[Bounds]) -> list[Annotation]:
    """The areas of each value but 0 in the picture at `path`.

    Args:
        path: The mask.
        frames: The parts of level 0 that it may cover. Its shape says which one it does.
    """
    values, is_coloured = _classes(_pixels(path), path)
    left, top, scale = _placement(values.shape, frames, path)
    faces = _faces(values, path)
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    faces = shapely.transform(shapely.simplify(faces, 0), lambda xy: xy * scale + (left, top))
    painted = zip(faces, values[rows, columns].tolist(), strict=True)
    return [Annotation(_name(value, is_coloured), face) for face, value in painted if value]


def _name(value: int, is_coloured: bool) -> str:
    """A value keeps its name on every slide, whichever other values that slide has."""
    if is_coloured:
        return f"#{value:06x}"
    return UNNAMED if value == 255 else str(value)


def _pixels(path: Path) -> np.ndarray:
    """The picture or, of a pyramid, the finest level that is quick to outline."""
    if path.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as tiff:
            first = tiff.pages.first
            smaller = [frame.aspage() for frame in first.pages or tiff.pages]
            levels = [first, *(page for page in smaller if page.is_tiled or page.is_reduced)]
            sizes = [page.imagewidth * page.imagelength for page in levels]
            size = max((size for size in sizes if size <= _WANTED_PIXELS), default=min(sizes))
            limits.IMAGE_PIXELS.check(size, path)
            page = levels[sizes.index(size)]
            return np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray()
    with Image.open(path) as picture:
        return np.asarray(picture)  # of a palette picture, the indices


def _classes(pixels: np.ndarray, path: Path) -> tuple[np.ndarray, bool]:
    """A whole number for each pixel, and whether those numbers are colours."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        is_all_black = not pixels.any() and not alpha.all()  # so the shape is in the alpha alone
        pixels = alpha if is_all_black else pixels * (alpha > 0)
    pixels = np.atleast_3d(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    # PANDA's masks have their classes in the red channel alone.
    is_coloured = bool(pixels[..., 1:].any() and (pixels != pixels[..., :1]).any())
    values = pixels[..., 0]
    if is_coloured:
        values = values.astype(np.int32) << 16 | pixels[..., 1].astype(np.int32) << 8
        values |= pixels[..., 2]
        values[values == 0xFFFFFF] = 0  # colours are painted on white as often as on black
    found = np.unique(values[:, 1:][values[:, 1:] != values[:, :-1]])
    is_lossy = path.suffix.lower() in (".jpg", ".jpeg")
    if len(found) <= _MOST_CLASSES and not is_lossy and (found % 1 == 0).all():
        return values.astype(np.int32) if values.dtype.kind == "f" else values, is_coloured
    brightness = pixels.max(axis=2)
    dark, light = brightness <= 0.1 * brightness.max(), brightness >= 0.9 * brightness.max()
    if is_coloured or not dark.any() or (dark | light).mean() < _MOSTLY:
        raise ZooError(
            f"{path} has too many shades to be a mask. Save it as PNG or TIFF, with 0 for the "
            "background and one value or colour for each class."
        )
    return (brightness > brightness.max() / 2) * np.uint8(255), False


def _placement(
    shape: tuple[int, ...], frames: list[Bounds], path: Path
) -> tuple[int, int, np.ndarray]:
    """The mask's corner in level 0, and the width and height there of one of its pixels."""
    if not frames:
        raise ZooError(
            f"{path} is a mask, and these features do not record the size of their slide, so it "
            "cannot be placed. Give --slides too."
        )
    size = np.array(shape[::-1])
    for left, top, *sides in frames:
        scale = np.divide(sides, size)
        # A pyramid rounds its levels' sizes, and the power of two is then the true scale.
        power = 2.0 ** round(math.log2(scale.max()))
        if (np.abs(np.divide(sides, power) - size) < 1).all():
            return left, top, np.array([power, power])
        if abs(scale[0] / scale[1] - 1) <= 0.002 + (1 / size).sum():
            return left, top, scale
    raise ZooError(
        f"{path} is {size[0]} x {size[1]} pixels, which is not the shape of its slide, "
        f"{frames[0][2]} x {frames[0][3]}. A mask covers the whole slide, at any resolution."
    )


def _faces(values: np.ndarray, path: Path) -> np.ndarray:
    """A polygon for each connected area of one value, along the edges of its pixels."""
    padded = np.pad(values, 1)
    upright, level = padded[1:-1, 1:] != padded[1:-1, :-1], padded[1:, 1:-1] != padded[:-1, 1:-1]
    _EDGES.check(int(upright.sum() + level.sum()), path)
    edges = [
        np.argwhere(differs)[:, None, ::-1] + np.array([(0, 0), step])
        for differs, step in ((upright, (0, 1)), (level, (1, 0)))
    ]
    return shapely.get_parts(shapely.polygonize(shapely.linestrings(np.concatenate(edges))))
