"""Random training crops, changed as another camera or another eye would change them."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy import ndimage

from zoo.core.settings.schema import Schema
from zoo.segmentation.images.rims import with_rim

_Share = Annotated[float, Field(ge=0, le=1)]
_TRIES = 20  # to find a crop's centre inside the field of view
_ANYWHERE = 0.2  # the share of crops that may also lie on the blank surround


class Crop(NamedTuple):
    pixels: np.ndarray  # (C, side, side)
    mask: np.ndarray  # the whole foreground
    region: np.ndarray
    classes: np.ndarray  # (classes, side, side), which divide the mask among them

    @classmethod
    def of(
        cls, pixels: np.ndarray, shares: np.ndarray, ignored: np.ndarray, lines: np.ndarray
    ) -> Self:
        """Make a crop from resampled planes, of which `shares` has one for each class.

        The centre `lines` mend the thin vessels that shrinking breaks.
        """
        inside = ignored < 0.5
        mask = ((shares.sum(axis=0) >= 0.5) | (lines > 0)) & inside
        is_largest = shares.argmax(axis=0) == np.arange(len(shares))[:, None, None]
        return cls(pixels, mask, inside, is_largest & mask)


class CropAugmentation(Schema):
    """The `augment` section of a recipe. Each change is drawn anew for each crop.

    Attributes:
        zoom: The least and greatest magnification, for cameras of other angles of view.
        turn: Whether crops are rotated by any angle, and mirrored.
        contrast: The contrast is multiplied or divided by up to 1 plus this.
        blur: The largest standard deviation of a blur, in pixels.
        noise: The largest standard deviation of added noise, as a share of the local contrast.
        spots: The share of crops that get bright and dark spots, as lesions and dust make.
        rims: The share of crops across which the rim of a field of view is drawn.
    """

    zoom: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.25)
    turn: bool = True
    contrast: NonNegativeFloat = 0.5
    blur: NonNegativeFloat = 1.0
    noise: NonNegativeFloat = 0.3
    spots: _Share = 0.3
    rims: _Share = 0.0

    def __call__(self, planes: np.ndarray, side: int, seed: int, classes: int = 1) -> Crop:
        """Draw a crop from the `planes` of an `Example` with this many `classes`."""
        rng = np.random.default_rng(seed)
        *layers, ignored, lines = self._warp(planes, side, rng)
        pixels, shares = np.stack(layers[:-classes]), np.stack(layers[-classes:])
        if self.rims and rng.random() < self.rims:
            pixels, seen = with_rim(pixels, rng)
            shares, lines = shares * seen, lines * seen
        return Crop.of(self.degrade(pixels, rng), shares, ignored, lines)

    def degrade(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Prepared (C, H, W) `pixels` with blur, spots, another contrast and noise."""
        lit, pixels = pixels.any(axis=0), pixels.copy()
        if rng.random() < 0.5:
            pixels = ndimage.gaussian_filter(pixels, rng.uniform(0, self.blur), axes=(1, 2))
        if rng.random() < self.spots:
            pixels += _spots(lit.shape, rng) * lit
        pixels *= (1 + self.contrast) ** rng.uniform(-1, 1)
        strength = self.noise * rng.random() ** 2
        pixels += strength * rng.standard_normal(pixels.shape, np.float32) * lit
        return pixels

    def _warp(self, planes: np.ndarray, side: int, rng: np.random.Generator) -> list[np.ndarray]:
        centres = rng.integers(planes.shape[1:], size=(_TRIES, 2))
        is_useful = (planes[0][tuple(centres.T)] != 0) & (planes[-2][tuple(centres.T)] < 0.5)
        centre = centres[0 if rng.random() < _ANYWHERE else is_useful.argmax()]
        matrix = np.eye(2) / math.exp(rng.uniform(*np.log(sorted(self.zoom))))
        if self.turn:
            angle = rng.uniform(0, 2 * math.pi)
            cos, sin = math.cos(angle), math.sin(angle)
            matrix = matrix @ [[cos, -sin], [sin, cos]] * [1, rng.choice([-1, 1])]
        # Only the part that the crop can reach is read, since the planes lie on disk.
        reach = math.ceil(np.abs(matrix).sum(axis=1).max() * side / 2) + 1
        (top, left), (bottom, right) = (centre - reach).clip(0), centre + reach + 1
        offset = centre - (top, left) - matrix @ [side // 2, side // 2]
        *sampled, lines = planes[:, top:bottom, left:right].astype(np.float32)
        warped = [
            ndimage.affine_transform(plane, matrix, offset, (side, side), order=1)
            for plane in sampled
        ]
        moved = (np.argwhere(lines) - offset) @ np.linalg.inv(matrix).T
        return [*warped, dotted(moved, (side, side))]


def dotted(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of `shape` that is True at the pixel nearest to each of the (N, 2) `points`."""
    nearest, mask = points.round().astype(int), np.zeros(shape, bool)
    mask[tuple(nearest[((nearest >= 0) & (nearest < shape)).all(axis=1)].T)] = True
    return mask


def _spots(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Blotches of one size with crisp edges. Dark ones are fewer and fainter than bright ones."""
    noise = rng.standard_normal(shape, np.float32)
    texture = ndimage.gaussian_filter(noise, rng.uniform(2, 8))
    texture /= texture.std()
    bright = (2 * (texture - rng.uniform(1, 2))).clip(0, 1) * rng.uniform(1, 4)
    dark = (2 * (-texture - rng.uniform(2, 3))).clip(0, 1) * rng.uniform(0.5, 2)
    return bright - dark
