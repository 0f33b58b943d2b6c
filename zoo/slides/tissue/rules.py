"""Finding tissue by a named rule, and noticing a result that is hard to believe."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from zoo.slides.reading.slide import Overview
from zoo.slides.records import TissueRule
from zoo.slides.tissue.colour import coloured_tissue
from zoo.slides.tissue.texture import textured_tissue

_GRAIN_UM = 8  # detail finer than a cell only adds noise
_PAPER_SATURATION = 15  # of 255
_WHOLE_SLIDE_MM2 = 10  # a smaller image may well be a crop that is all tissue
_NEARLY_ALL, _NEARLY_NONE = 0.95, 0.005


@dataclass(frozen=True)
class FoundTissue:
    """What a `rule` takes for tissue, as a `mask` that is `reduction` times under the overview."""

    overview: Overview
    rule: TissueRule
    mask: np.ndarray
    reduction: int

    @property
    def downsample(self) -> int:
        """The level-0 pixels in one of the mask's."""
        return self.overview.downsample * self.reduction


def coverage(mask: np.ndarray, step: float, rows: int, columns: int) -> np.ndarray:
    """The mask's mean in each grid cell. A summed-area table makes it exact for any `step`."""
    summed = np.pad(mask, ((1, 0), (1, 0))).cumsum(0, np.int32).cumsum(1, np.int32)
    corners = np.mgrid[: rows + 1, : columns + 1] * step
    at_corners = ndimage.map_coordinates(summed, corners, np.float64, order=1, mode="nearest")
    return np.diff(np.diff(at_corners, axis=0), axis=1) / step**2


def tissue_mask(pixels: np.ndarray, mpp: float, rule: TissueRule) -> tuple[np.ndarray, int]:
    """Return a mask of the tissue, and the factor by which it is smaller than `pixels`.

    Args:
        pixels: An RGB overview of the slide.
        mpp: The overview's resolution.
        rule: How tissue is recognised.
    """
    reduction = max(1, int(_GRAIN_UM / mpp))
    image = Image.fromarray(pixels).reduce(reduction)
    if rule == "all":
        return np.ones((image.height, image.width), bool), reduction
    if rule == "saturation":
        return np.asarray(image.convert("HSV"))[..., 1] >= _PAPER_SATURATION, reduction
    find = coloured_tissue if rule == "colour" else textured_tissue
    return find(image, mpp * reduction), reduction


def doubt_about(kept: np.ndarray, tile_um: float) -> str:
    """Say why the tiles that were kept are implausible, or return "" if they are not.

    Args:
        kept: Whether each tile of the slide's grid was kept.
        tile_um: A tile's side in microns.
    """
    count = f"{kept.sum():,} of {kept.size:,} tiles"
    if kept.mean() >= _NEARLY_ALL and kept.size * (tile_um / 1000) ** 2 >= _WHOLE_SLIDE_MM2:
        return f"Nearly all of the slide was kept ({count}), so glass may have passed for tissue."
    if 0 < kept.mean() < _NEARLY_NONE:
        return f"Nearly none of the slide was kept ({count}), so tissue may have been missed."
    return ""
