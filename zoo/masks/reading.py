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

_SUFFIXES = (
    "png",
    "gif",
    "tif",
    "tiff",
    "bmp",
    "jpg",
    "jpeg",
    "ppm",
    "pgm",
    "pbm",
    "npy",
    "npz",
    "nii",
)


@dataclass(frozen=True)
class Raster:
    name: str  # for a message
    values: np.ndarray  # 2-D or 3-D; of a picture in colour, its brightest channel
    classes: np.ndarray  # the same, or a palette's indices
    colours: int = 0  # how many show, in a picture that is not stored as grey
    is_tinted: bool = False  # whether any of them is not a grey
    affine: np.ndarray | None = None  # a NIfTI file's

    @property
    def spacing(self) -> tuple[float, ...] | None:
        if self.affine is None or self.values.ndim == 2:
            return None
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0).round(4).tolist())


def mask_stem(name: str) -> str | None:
    """A mask file's name without its extensions; None if it is no mask."""
    stem, _, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return stem if suffix.lower() in _SUFFIXES else None


def read_raster(given: Any, role: str) -> Raster:
    """From a file, an array, a tensor or a Pillow image."""
    if isinstance(given, str | os.PathLike):
        try:
            return _from_file(Path(given))
        except ZooError:
            raise
        except Exception as error:  # decoders meet a damaged file with errors of many kinds
            cause = getattr(error, "strerror", None) or first_line(error)
            raise ZooError(f"{given} cannot be read as a mask: {cause}.") from error
    if isinstance(given, Image.Image):
        return _from_picture(f"The {role}", given)
    if hasattr(given, "detach"):  # NumPy has no bfloat16
        given = (given.float() if given.is_floating_point() else given).detach().cpu()
    return _from_array(f"The {role}", np.asarray(given))


def oriented_like(raster: Raster, other: Raster) -> Raster:
    """Two NIfTI files may store the same volume with their axes flipped or swapped."""
    if raster.affine is None or other.affine is None or raster.values.ndim == 2:
        return raster
    from nibabel import orientations

    turn = orientations.ornt_transform(
        *map(orientations.io_orientation, (raster.affine, other.affine))
    )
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
    """Several pages are a volume."""
    limits.MASK_VOXELS.check(getattr(picture, "n_frames", 1) * math.prod(picture.size), name)
    values, classes, colours = [], [], set()
    for page in ImageSequence.Iterator(picture):
        if page.mode == "P" or len(page.getbands()) > 1 or "transparency" in page.info:
            rgba = page.convert("RGBA")
            values.append(_brightness(np.asarray(rgba)))
            used: Any = rgba.getcolors(min(page.width * page.height, 2**24)) or []
            colours |= {each[:3] if each[3] else (0, 0, 0) for _, each in used}
        else:
            values.append(np.asarray(page))
        classes.append(np.asarray(page) if page.mode == "P" else values[-1])
    whole = values[0] if len(values) == 1 else np.stack(values)
    indices = whole if classes[0] is values[0] else np.reshape(classes, whole.shape)
    return Raster(name, whole, indices, len(colours), any(len(set(x)) > 1 for x in colours))


def _brightness(rgba: np.ndarray) -> np.ndarray:
    """What is transparent is background, and a drawing in one colour on it is all foreground."""
    brightest, alpha = (
        np.maximum(np.maximum(rgba[..., 0], rgba[..., 1]), rgba[..., 2]),
        rgba[..., 3],
    )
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
