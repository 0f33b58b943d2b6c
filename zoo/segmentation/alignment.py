"""Laying a mask over its photograph, which an orientation tag may have turned."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from zoo.core.errors import ZooError
from zoo.core.folders.output import holds_our_pictures
from zoo.core.pictures.samples import stated_orientation, upright
from zoo.masks.reading.binary import region_of
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.raster import Raster

_AS_STORED = (None, 1)  # the orientations that turn nothing
_CLEARLY_BETTER = 1.25  # how many times stronger the edges under one outline must be


def laid_over(picture: Image.Image, mask: np.ndarray, raster: Raster, source: object) -> np.ndarray:
    """The `mask`, the same way up as `picture`.

    Some tools show a photograph as its tag says, and others show its stored pixels. A mask that
    was drawn in either is saved with no tag, so only its size and its outline can tell which
    it was.

    Args:
        picture: The photograph, as it was read.
        mask: The foreground of `raster`, or its labels as uint8.
        raster: The mask or region, as it was read.
        source: The file, Pillow image or array that it was read from.
    """
    fits, orientation = mask.shape[::-1] == picture.size, stated_orientation(picture)
    if orientation not in _AS_STORED and raster.orientation in _AS_STORED and mask.ndim == 2:
        turned = np.asarray(upright(Image.fromarray(mask.astype(np.uint8)), orientation))
        turned = turned.astype(mask.dtype)
        if turned.shape[::-1] == picture.size:
            if not fits:
                return turned
            if not (np.array_equal(turned, mask) or _is_upright(raster, source)):
                return _following_edges(picture, mask, turned, raster.name)
    if not fits:
        own, wanted = (" × ".join(map(str, sides)) for sides in (mask.shape[::-1], picture.size))
        raise ZooError(
            f"{raster.name} is {own} pixels, and its image is {wanted}. They must be equal."
        )
    return mask


def _following_edges(
    picture: Image.Image, mask: np.ndarray, turned: np.ndarray, name: str
) -> np.ndarray:
    """Whichever of `mask` and `turned` clearly has its outline on the edges in `picture`."""
    edges = ndimage.gaussian_gradient_magnitude(np.asarray(picture.convert("F")), 1)
    as_given, as_turned = (
        edges[ndimage.morphological_gradient(one.astype(np.uint8), size=3) > 0].mean()
        for one in (mask, turned)
    )
    if as_given > _CLEARLY_BETTER * as_turned:
        return mask
    if as_turned > _CLEARLY_BETTER * as_given:
        return turned
    orientation = stated_orientation(picture)
    raise ZooError(
        f"{name} has no orientation tag, and its photograph has one that turns or mirrors it "
        f"({orientation}), so it may have been drawn either way up. Save it as a PNG or TIFF with "
        "a tag: `exiftool -n -Orientation=1 MASK` if it matches the photograph as a viewer shows "
        f"it, or `-Orientation={orientation}` if it matches the stored pixels."
    )


def _is_upright(raster: Raster, source: object) -> bool:
    """Whether its tag says so. A segmenter's own files are upright too, and so are arrays."""
    if raster.orientation:
        return True
    if isinstance(source, str | os.PathLike):
        return any(map(holds_our_pictures, Path(source).absolute().parents))
    return not isinstance(source, Image.Image)


def read_region(region: Any, picture: Image.Image) -> np.ndarray | None:
    """A field of view for `picture`, from a file or an array."""
    if region is None:
        return None
    raster = read_raster(region, "region")
    return laid_over(picture, region_of(raster), raster, region)
