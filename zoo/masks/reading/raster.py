"""The numbers that a mask holds, before anything is called foreground."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from zoo.core import limits
from zoo.core.errors import ZooError


@dataclass(frozen=True)
class Raster:
    name: str  # what error messages call it
    values: np.ndarray  # 2-D or 3-D; for a colour picture, each pixel's brightest channel
    classes: np.ndarray  # the palette indices if there is a palette, otherwise `values` itself
    # The number of pixels of each visible colour. Arrays and greyscale pictures have none.
    colours: Mapping[tuple[int, ...], int] = field(default_factory=dict)
    affine: np.ndarray | None = None  # from indices to millimetres in RAS axes, for volume files
    is_placed: bool = False  # false if the affine is just what a writer uses when it is given none
    is_x_first: bool = False  # whether the axes are (x, y, z), the reverse of a picture's
    unit: float | None = None  # in millimetres, if the file states the unit of its affine
    is_ras: bool | None = None  # of a softmax: whether nnU-Net turned it to RAS, if that is known
    softmax: np.ndarray | None = None  # (class, ...) from nnU-Net; `values` is the likeliest class
    paint: np.ndarray | None = None  # each pixel's colour as 0xRRGGBB, if any is not a grey
    orientation: int | None = None  # the EXIF or TIFF tag by which it was turned, if it had one
    is_jpeg: bool = False  # JPEG changes the values along every edge

    @property
    def is_tinted(self) -> bool:
        """Whether any of its colours is not a grey."""
        return any(len(set(colour)) > 1 for colour in self.colours)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        if self.affine is None or self.values.ndim == 2:
            return None
        steps = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        # A microscope's voxel is a thousandth of a millimetre, and must keep four digits too.
        return tuple(round(step, max(4, 3 - math.floor(math.log10(step)))) for step in steps)


def from_array(name: str, values: np.ndarray) -> Raster:
    """The mask in `values`, without axes for one sample or one channel. Errors call it `name`."""
    shape = values.shape
    limits.MASK_VOXELS.check(values.size, name)
    while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):
        values = values[0] if values.shape[0] == 1 else values[..., 0]
    if values.ndim == 3 and values.shape[2] == 3 and (values == values[..., :1]).all():
        values = values[..., 0]  # grey, held as RGB
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise not_a_mask(name, values.dtype, shape)
    return Raster(name, values, values)


def not_a_mask(name: object, kind: np.dtype, shape: tuple[int, ...]) -> ZooError:
    """The error for the array `name`, whose `kind` of value or `shape` no mask has."""
    return ZooError(
        f"{name} is {kind} of shape {shape}. A mask is one 2-D or 3-D array of "
        "numbers: score a batch's samples, or a model's channels, one at a time."
    )
