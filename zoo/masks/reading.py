"""Mask files and arrays, as the numbers that they hold."""

import gzip
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from zoo.core import limits
from zoo.core.errors import ZooError, first_line

_PICTURE_SUFFIXES = ("png", "gif", "tif", "tiff", "bmp", "jpg", "jpeg", "ppm", "pgm", "pbm")
_SUFFIXES = (*_PICTURE_SUFFIXES, "npy", "npz", "nii")


@dataclass(frozen=True)
class Raster:
    name: str  # what error messages call it
    values: np.ndarray  # 2-D or 3-D; for a colour picture, each pixel's brightest channel
    classes: np.ndarray  # the palette indices if there is a palette, otherwise `values` itself
    colours: int = 0  # the number of visible colours; 0 for arrays and greyscale pictures
    is_tinted: bool = False  # whether any of those colours is not a grey
    affine: np.ndarray | None = None  # only for NIfTI files

    @property
    def spacing(self) -> tuple[float, ...] | None:
        if self.affine is None or self.values.ndim == 2:
            return None
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0).round(4).tolist())


def mask_stem(name: str) -> str | None:
    """A mask's file `name` without its extensions, or None if it is not a mask's name."""
    stem, _, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return stem if suffix.lower() in _SUFFIXES else None


def read_raster(given: Any, role: str) -> Raster:
    """Read `given`: a file, array, tensor or Pillow image. `role` names a non-file in errors."""
    if isinstance(given, str | os.PathLike):
        try:
            return _from_file(Path(given))
        except ZooError:
            raise
        except Exception as error:  # decoders raise many kinds of error for a damaged file
            cause = getattr(error, "strerror", None) or first_line(error)
            raise ZooError(f"{given} cannot be read as a mask: {cause}.") from error
    if isinstance(given, Image.Image):
        return _from_picture(f"The {role}", given)
    if hasattr(given, "detach"):  # NumPy has no bfloat16
        given = (given.float() if given.is_floating_point() else given).detach().cpu()
    return _from_array(f"The {role}", np.asarray(given))


def oriented_like(raster: Raster, other: Raster) -> Raster:
    """Flip and swap the axes of `raster` to match `other`, if both are NIfTI volumes."""
    if raster.affine is None or other.affine is None or raster.values.ndim == 2:
        return raster
    from nibabel import orientations

    own, wanted = map(orientations.io_orientation, (raster.affine, other.affine))
    turn = orientations.ornt_transform(own, wanted)
    values = np.asarray(orientations.apply_orientation(raster.values, turn))
    affine = raster.affine @ orientations.inv_ornt_aff(turn, raster.values.shape)
    return replace(raster, values=values, classes=values, affine=affine)


def _from_file(path: Path) -> Raster:
    name = path.name.lower()
    kind = name.removesuffix(".gz").rpartition(".")[2]
    if kind == "nii":
        from nibabel.loadsave import load

        volume: Any = load(path)
        limits.MASK_VOXELS.check(math.prod(map(int, volume.shape)), path)
        raster = _from_array(str(path), np.asanyarray(volume.dataobj))
        # With neither code set, the header says nothing of where the voxels are.
        is_placed = volume.header["sform_code"] or volume.header["qform_code"]
        return replace(raster, affine=volume.affine if is_placed else np.abs(volume.affine))
    with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
        if kind not in ("npy", "npz"):
            return _from_picture(str(path), Image.open(file))  # type: ignore[arg-type]
        loaded = np.load(file)
        arrays = [loaded] if kind == "npy" else list(loaded.values())
    if len(arrays) != 1:
        raise ZooError(f"{path} holds {len(arrays)} arrays. Save the mask alone.")
    return _from_array(str(path), arrays[0])


def _from_picture(name: str, picture: Image.Image) -> Raster:
    """A picture with several pages is read as a volume."""
    limits.MASK_VOXELS.check(getattr(picture, "n_frames", 1) * math.prod(picture.size), name)
    values, classes, colours = [], [], set()
    for page in ImageSequence.Iterator(picture):
        if page.mode == "P" or len(page.getbands()) > 1 or "transparency" in page.info:
            rgba = page.convert("RGBA")
            values.append(_brightness(np.asarray(rgba)))
            used: Any = rgba.getcolors(min(page.width * page.height, 2**24)) or []
            colours |= {colour[:3] if colour[3] else (0, 0, 0) for _, colour in used}
        else:
            values.append(np.asarray(page))
        classes.append(np.asarray(page) if page.mode == "P" else values[-1])
    whole = values[0] if len(values) == 1 else np.stack(values)
    indices = whole if classes[0] is values[0] else np.reshape(classes, whole.shape)
    return Raster(name, whole, indices, len(colours), any(len(set(rgb)) > 1 for rgb in colours))


def _brightness(rgba: np.ndarray) -> np.ndarray:
    """Transparent pixels are background. If the rest have one brightness, alpha is the mask."""
    red, green, blue, alpha = np.moveaxis(rgba, -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    if alpha.min() == 255:
        return brightest
    drawn = brightest[alpha > 0]
    return alpha if not len(drawn) or drawn.min() == drawn.max() else np.minimum(brightest, alpha)


def _from_array(name: str, values: np.ndarray) -> Raster:
    shape = values.shape
    limits.MASK_VOXELS.check(values.size, name)
    while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):  # one sample, one channel
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim == 3 and values.shape[2] == 3 and (values == values[..., :1]).all():
        values = values[..., 0]  # grey, held as RGB
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise ZooError(
            f"{name} is {values.dtype} of shape {shape}. A mask is one 2-D or 3-D array of "
            "numbers: score a batch's samples, or a model's channels, one at a time."
        )
    return Raster(name, values, values)
