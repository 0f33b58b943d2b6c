"""Making images of different cameras look alike, before a network sees them."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import Field
from scipy import ndimage

from zoo.core import limits
from zoo.core.settings.schema import Schema
from zoo.segmentation.images.field import FieldRule, field_width, find_field

_RIM = 3  # pixels at the field's edge, whose steep fall in brightness would pass for a vessel
_BACKGROUND, _CONTRAST = 41, 121  # pixels across which the brightness and its spread are measured
_MOST_SPREADS = 8.0


@dataclass(frozen=True)
class Prepared:
    pixels: np.ndarray  # (C, H, W) at the working size, and 0 outside the camera's field
    lit: np.ndarray  # the camera's field, at the image's own size
    field: np.ndarray  # the user's region, or else the same
    scale: float  # working pixels for each of the image's own

    def within_lit(self, plane: np.ndarray) -> np.ndarray:
        """The values inside the camera's field, of a `plane` at the working size."""
        return plane[np.asarray(Image.fromarray(self.lit).resize(plane.shape[::-1]))]


class Preparation(Schema):
    """The `image` section of a recipe, which the model keeps.

    Attributes:
        colour: The channels that the network sees. Vessels of the retina are clearest in green.
        find_field: Whether to look for the camera's field of view. Otherwise it is the frame.
        field_rule: How it is found: by its round rim where it has one, or by brightness alone.
        rescale: Whether to bring every field of view to one width. Otherwise pixels are kept.
        width: That width. By default the median of the training images, and at most 1,024.
    """

    colour: Literal["green", "grey", "rgb"] = "green"
    find_field: bool = True
    field_rule: FieldRule = "aperture"
    rescale: bool = True
    width: Annotated[int, Field(ge=16, le=8192)] | None = None

    @property
    def channels(self) -> int:
        return 3 if self.colour == "rgb" else 1

    def lit_area(self, picture: Image.Image) -> np.ndarray:
        """The camera's field of view."""
        if self.find_field:
            return find_field(picture, self.field_rule)
        return np.ones(picture.size[::-1], bool)

    def scale_of(self, lit: np.ndarray) -> float:
        """The camera's field sets the scale, since a user's region may be any part of it."""
        return self.width / field_width(lit) if self.rescale and self.width else 1.0

    def __call__(self, picture: Image.Image, region: np.ndarray | None = None) -> Prepared:
        """Rescale an RGB `picture`, and even out its lighting and contrast."""
        lit = self.lit_area(picture)
        field, scale = lit if region is None else region, self.scale_of(lit)
        height, width = (max(1, round(side * scale)) for side in field.shape)
        limits.IMAGE_PIXELS.check(height * width, "The rescaled image")
        inside = resized(lit, (height, width)) > 0.5
        inside = ndimage.minimum_filter(inside, 2 * _RIM + 1, mode="nearest")
        planes = {"green": picture.split()[1:2], "grey": [picture.convert("L")]}
        pixels = [
            even_out(resized(np.asarray(plane), (height, width)), inside)
            for plane in planes.get(self.colour, picture.split())
        ]
        return Prepared(np.stack(pixels), lit, field, scale)

    def describe(self) -> str:
        channels = {"green": "The green channel", "grey": "Grey", "rgb": "Colour"}[self.colour]
        size = f"rescaled to a field of view {self.width} px wide"
        return f"{channels}, {size if self.rescale else 'at its own size'}, with even contrast"


def resized(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A 2-D array as float32 of `shape`. Shrinking averages, so thin vessels are not skipped."""
    picture = Image.fromarray(plane.astype(np.float32))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def even_out(plane: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each pixel's difference from its surroundings, in units of the spread around it."""
    if not inside.any():
        return np.zeros_like(plane)
    detail = (plane - _local_mean(plane, inside, _BACKGROUND)) * inside
    # The floor keeps the noise of a blank area from being raised to the contrast of vessels.
    floor = 0.25 * np.mean(detail[inside] ** 2) + 0.01
    spread = np.sqrt(_local_mean(detail**2, inside, _CONTRAST).clip(0) + floor)
    return (detail / spread).clip(-_MOST_SPREADS, _MOST_SPREADS).astype(np.float32)


def _local_mean(plane: np.ndarray, inside: np.ndarray, size: int) -> np.ndarray:
    """The mean of the pixels `inside`. Two box filters are nearly a Gaussian, and far faster."""
    sums, weights = (
        ndimage.uniform_filter(ndimage.uniform_filter(values, size), size)
        for values in (plane * inside, inside.astype(np.float32))
    )
    return sums / weights.clip(1e-4)
