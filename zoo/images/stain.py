"""Random changes to a stained tile: what another laboratory, scanner or file format would do."""

import io
from typing import Annotated, Literal, Self

import numpy as np
from PIL import Image, ImageFilter
from pydantic import Field
from skimage.color import hed_from_rgb, rgb_from_hed

from zoo.core.settings.schema import Schema
from zoo.images.augment import Augmentation

_Share = Annotated[float, Field(ge=0, le=1)]
_USUAL_STAIN = 0.2
_OPTICAL_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
# Haematoxylin and eosin both absorb green, so it lies this far below red and blue in a section.
_GREEN_ABSORBED = 12


class TileAugmentation(Schema):
    """Changes the stains, turns and mirrors, jitters, blurs and compresses, in that order.

    "auto" stands for what suits the pictures: see `suited`.

    Attributes:
        stain: How far haematoxylin, eosin and DAB may each be scaled, as a share.
        flip: Whether a tile takes any of its eight turned and mirrored forms.
        jitter: Whether brightness, contrast, angle, scale and position change a little.
        blur: The share of tiles that are blurred, by a radius of up to 1.2 pixels.
        jpeg: The share of tiles that are compressed, at a quality between 40 and 95.
    """

    stain: _Share | Literal["auto"] = _USUAL_STAIN
    flip: bool | Literal["auto"] = True
    jitter: bool | Literal["auto"] = False
    blur: _Share = 0.2
    jpeg: _Share = 0.2

    def suited(self, is_stained: bool) -> Self:
        """A copy with a value for each "auto".

        Only a stained section is known to have stains, and no left or right. In any other picture,
        such as a radiograph, a flip or a change of colour may change the label.
        """
        usual = {
            "stain": _USUAL_STAIN if is_stained else 0.0,
            "flip": is_stained,
            "jitter": not is_stained,
        }
        return self.model_copy(update={key: usual[key] for key, value in self if value == "auto"})

    def __call__(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        """Change uint8 `pixels` (side, side, 3). One `seed` gives one result on every worker."""
        rng = np.random.default_rng(seed)
        if self.stain != "auto" and self.stain:
            pixels = restain(pixels, self.stain, rng)
        if self.flip is True:
            pixels = turned(pixels, int(rng.integers(8)))
        if self.jitter is True:
            pixels = Augmentation(flip=False)(
                np.ascontiguousarray(pixels), int(rng.integers(2**63))
            )
        image = Image.fromarray(pixels)
        if rng.random() < self.blur:
            image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.2)))
        if rng.random() < self.jpeg:
            image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 96)))
            image = Image.open(file)
        return np.array(image)


def looks_stained(pixels: np.ndarray) -> bool:
    """Whether uint8 `pixels` (H, W, 3) have the pinks and purples of an H&E section."""
    step = 1 + max(pixels.shape) // 64
    colours = pixels[::step, ::step].reshape(-1, 3).astype(int)
    if not len(tissue := colours[colours.min(axis=1) < 220]):
        return False
    red, green, blue = np.median(tissue, axis=0)
    return bool(min(red, blue) - green >= _GREEN_ABSORBED)


def restain(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Scale and shift each stain's amount in uint8 `pixels` (..., 3), as Tellez et al. 2018 do.

    All the pixels get the same change, so a stack of tiles gets the look of one slide.
    """
    scales, shifts = 1 + strength * rng.uniform(-1, 1, 3), strength / 4 * rng.uniform(-1, 1, 3)
    # The three steps are one matrix, so that amounts below zero are not clipped on the way.
    mixing = (hed_from_rgb * scales @ rgb_from_hed).astype(np.float32)
    density = _OPTICAL_DENSITY[pixels] @ mixing + (shifts @ rgb_from_hed).astype(np.float32)
    return (256 * np.exp(-density) - 1).round().clip(0, 255).astype(np.uint8)


def turned(pixels: np.ndarray, form: int) -> np.ndarray:
    """One of the eight turned and mirrored forms of (..., side, side, 3). Form 0 is unchanged."""
    mirrored = pixels[..., ::-1, :] if form >= 4 else pixels
    return np.rot90(mirrored, form % 4, axes=(-3, -2))
