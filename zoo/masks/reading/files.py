"""Mask files and arrays, as the numbers that they hold."""

import gzip
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.core.errors import ZooError
from zoo.core.pictures.formats import PICTURE_SUFFIXES, VOLUME_SUFFIXES, format_of
from zoo.core.pictures.pillow_pages import frames
from zoo.core.pictures.reading import explained, read_pages
from zoo.core.pictures.samples import stated_orientation
from zoo.masks.reading.binary import NEARLY
from zoo.masks.reading.nnunet import from_probabilities
from zoo.masks.reading.raster import Raster, from_array
from zoo.masks.reading.volumes import ITK_READERS, read_itk, read_nifti

_SUFFIXES = (*PICTURE_SUFFIXES, ".npy", ".npz", *VOLUME_SUFFIXES)
_JPEG_START = b"\xff\xd8\xff"


def mask_stem(name: str) -> str | None:
    """A mask's file `name` without its extensions, or None if it is not a mask's name."""
    stem, _, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return stem if f".{suffix.lower()}" in _SUFFIXES else None


def read_raster(given: Any, role: str) -> Raster:
    """Read `given`: a file, array, tensor or Pillow image. `role` names a non-file in errors."""
    if isinstance(given, str | os.PathLike):
        with explained(given, "a mask"):
            return _from_file(Path(given))
    if isinstance(given, Image.Image):
        name = f"The {role}"
        return _from_pages(name, [page() for page in frames(given, name, as_mask=True)])
    if hasattr(given, "detach"):  # NumPy has no bfloat16
        given = (given.float() if given.is_floating_point() else given).detach().cpu()
    return from_array(f"The {role}", np.asarray(given))


def _from_file(path: Path) -> Raster:
    kind = format_of(path).removeprefix(".")
    if kind == "nii":
        return read_nifti(path)
    if kind in ITK_READERS:
        return read_itk(path, kind)
    if kind not in ("npy", "npz"):
        raster = _from_pages(str(path), read_pages(path, as_mask=True))
        with path.open("rb") as picture:
            return replace(raster, is_jpeg=picture.read(len(_JPEG_START)) == _JPEG_START)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        loaded = np.load(file)
        arrays = {"": loaded} if kind == "npy" else dict(loaded)
    if len(arrays) != 1:
        raise ZooError(f"{path} holds {len(arrays)} arrays. Save the mask alone.")
    [(key, array)] = arrays.items()
    return from_probabilities(path, key, array) or from_array(str(path), array)


def _from_pages(name: str, pages: list[Image.Image]) -> Raster:
    """A picture with several pages is read as a volume."""
    values, classes, colours = [], [], Counter[tuple[int, ...]]()
    for page in pages:
        if page.mode == "P" or len(page.getbands()) > 1 or "transparency" in page.info:
            rgba = page.convert("RGBA")
            values.append(_brightness(np.asarray(rgba)))
            used: Any = rgba.getcolors(min(page.width * page.height, 2**24)) or []
            for count, colour in used:
                colours[colour[:3] if colour[3] else (0, 0, 0)] += count
        else:
            values.append(np.asarray(page))
        classes.append(np.asarray(page) if page.mode == "P" else values[-1])
    whole = values[0] if len(values) == 1 else np.stack(values)
    indices = whole if classes[0] is values[0] else np.reshape(classes, whole.shape)
    raster = Raster(name, whole, indices, colours, orientation=stated_orientation(pages[0]))
    if not raster.is_tinted:
        return replace(raster, classes=whole) if _greys_are_classes(raster) else raster
    paint = [_colour_codes(page) for page in pages]
    return replace(raster, paint=np.reshape(paint, whole.shape))


def _colour_codes(page: Image.Image) -> np.ndarray:
    """Each pixel's colour as 0xRRGGBB, where transparent is black."""
    red, green, blue, alpha = np.moveaxis(np.asarray(page.convert("RGBA"), np.uint32), -1, 0)
    return (red << 16 | green << 8 | blue) * (alpha > 0)


def _greys_are_classes(raster: Raster) -> bool:
    """Whether its palette lists class numbers. A GIF of the greys 0 and 2 has indices 0 and 1."""
    greys = [colour[0] for colour in raster.colours]
    if raster.classes is raster.values or min(greys, default=1) > 0 or max(greys) > NEARLY:
        return False
    return len(greys) == len(np.unique(raster.classes))


def _brightness(rgba: np.ndarray) -> np.ndarray:
    """Transparent pixels are background. If the rest have one brightness, alpha is the mask."""
    red, green, blue, alpha = np.moveaxis(rgba, -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    if alpha.min() == 255:
        return brightest
    drawn = brightest[alpha > 0]
    return alpha if not len(drawn) or drawn.min() == drawn.max() else np.minimum(brightest, alpha)
