"""Annotations that are painted in a picture of the slide's shape, at any resolution."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from zoo.core import limits
from zoo.core.errors import ZooError
from zoo.core.folders.finding import files_under
from zoo.core.folders.fingerprints import strict_stamp
from zoo.core.numbers.units import Bounds
from zoo.core.pictures.reading import explained, read_page
from zoo.slides.annotations.shapes import UNNAMED, Annotation

_Ground = Literal["black", "white"]

_WANTED_PIXELS = 2**25  # a level of this size has about 8 µm a pixel for a large slide
_MOST_CLASSES = 32  # more values than this are the soft edges of one class
_MOSTLY = 0.8  # the least share of a soft mask's pixels that are nearly black or nearly white
_WHITE_BORDER = 0.9  # with this share of its border white, a grey mask may be painted on white
_BLACK_PAINT = -1  # stands for black on a white ground, since 0 always means unmarked
_EDGES = limits.Limit(2_000_000, "pixel edges in its outlines", "Save it at a lower resolution.")


def read_mask(path: Path, frames: list[Bounds]) -> list[Annotation]:
    """The areas of each colour but the background's in the picture at `path`.

    Args:
        path: The mask.
        frames: The parts of level 0 that it may cover. Its shape says which one it does.
    """
    values, is_coloured = _painted(path)
    left, top, scale = _placement(values.shape, frames, path)
    faces = _faces(values, path)
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    faces = shapely.transform(shapely.simplify(faces, 0), lambda xy: xy * scale + (left, top))
    painted = zip(faces, values[rows, columns].tolist(), strict=True)
    return [Annotation(_name(value, is_coloured), face) for face, value in painted if value]


def mask_classes(path: Path) -> set[str]:
    """The names of the classes in the mask at `path`."""
    values, is_coloured = _painted(path)
    return {_name(value, is_coloured) for value in _distinct(values).tolist() if value}


def _name(value: int, is_coloured: bool) -> str:
    """A colour keeps its name on every slide, whichever other colours that slide has."""
    if value == _BLACK_PAINT:
        return "#000000"
    if is_coloured:
        red, green, blue = value.to_bytes(3)
        # PANDA's masks have their classes as small numbers in the red channel alone.
        is_number = red <= _MOST_CLASSES and green == blue == 0
        if not (is_number or red == green == blue):
            return f"#{value:06x}"
        value = red
    return UNNAMED if value == 255 else str(value)


def _painted(path: Path) -> tuple[np.ndarray, bool]:
    """As `_classes`, with 0 for the background whether that is black or white."""
    values, is_coloured = _classes(_pixels(path), path)
    if (_own_ground(values, is_coloured) or _ground_of_neighbours(path)) == "black":
        return values, is_coloured
    painted = values.astype(np.int32)
    painted[values == 0] = _BLACK_PAINT
    painted[values == _white(is_coloured)] = 0
    return painted, is_coloured


def _white(is_coloured: bool) -> int:
    return 0xFFFFFF if is_coloured else 255


def _own_ground(values: np.ndarray, is_coloured: bool) -> _Ground | None:
    """What a mask is painted on, unless its white could be the background or the marked area."""
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    white = (border == _white(is_coloured)).mean()
    if not is_coloured:
        return "black" if white < _WHITE_BORDER else None
    return "white" if values.all() or white > (border == 0).mean() else "black"


def _ground_of_neighbours(path: Path) -> _Ground:
    """What the other masks in the folder of `path` are painted on."""
    for file in files_under(path.parent, passes_over=lambda folder: True):
        is_like = file.suffix.lower() == path.suffix.lower() and file.is_file()
        if is_like and (ground := _shown_ground(file, strict_stamp(file))):
            return ground
    raise ZooError(
        f"{path} is white all round, and no mask beside it shows whether white is the background "
        "or the marked area. Save it with 0 for the background and 1 for the marked area."
    )


@lru_cache(maxsize=4096)
def _shown_ground(path: Path, stamp: str) -> _Ground | None:
    """A mask's ground, if the mask shows what white means. The `stamp` keeps the cache fresh."""
    try:
        values, is_coloured = _classes(_pixels(path), path)
    except ZooError:  # it is no mask, or its own slide reports the fault
        return None
    return _own_ground(values, is_coloured) if (values == _white(is_coloured)).any() else None


def _pixels(path: Path) -> np.ndarray:
    """The picture's greys or colours. Of a pyramid, the finest level that is quick to outline."""
    with explained(path, "annotations"):
        picture = read_page(path, as_mask=True, wanted_pixels=_WANTED_PIXELS)
    if picture.mode not in ("P", "PA", "CMYK", "YCbCr"):
        return np.asarray(picture)
    stored, colours = np.asarray(picture), np.asarray(picture.convert("RGBA"))
    if (stored != stored[0, 0]).any() and (colours == colours[0, 0]).all():
        raise ZooError(
            f"{path} holds several values, and its palette shows them all in one colour. Save it "
            "in greys, or give each value its own colour."
        )
    return colours


def _distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, and much faster on a picture of large even areas."""
    return np.union1d(values[:, 0], values[:, 1:][values[:, 1:] != values[:, :-1]])


def _classes(pixels: np.ndarray, path: Path) -> tuple[np.ndarray, bool]:
    """A whole number for each pixel, and whether those numbers are colours."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        is_all_black = not pixels.any() and not alpha.all()  # so the shape is in the alpha alone
        pixels = alpha if is_all_black else pixels * (alpha > 0)
    pixels = np.atleast_3d(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    is_coloured = bool((pixels != pixels[..., :1]).any())
    values = pixels[..., 0]
    if is_coloured:
        red, green, blue = np.moveaxis(pixels, 2, 0)
        values = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    found = _distinct(values)
    is_lossy = path.suffix.lower() in (".jpg", ".jpeg", ".jpe", ".jfif")
    is_exact = len(found) == 1 or (len(found) <= _MOST_CLASSES and not is_lossy)
    if is_exact and (found % 1 == 0).all():
        return values.astype(np.int32) if values.dtype.kind == "f" else values, is_coloured
    brightness = pixels.max(axis=2)
    dark, light = brightness <= 0.1 * brightness.max(), brightness >= 0.9 * brightness.max()
    has_several_hues = is_coloured and pixels.any(axis=(0, 1)).sum() > 1
    if has_several_hues or not dark.any() or (dark | light).mean() < _MOSTLY:
        raise ZooError(
            f"{path} has too many shades to be a mask. Save it as PNG or TIFF, with 0 for the "
            "background and one value or colour for each class."
        )
    paint = found[-1] if is_coloured else np.uint8(255)
    return (brightness > brightness.max() / 2) * paint, is_coloured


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
