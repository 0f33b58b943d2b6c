"""The `colour` rule: fixed colour limits, made for clean H&E.

Stored features and models name this rule, so what it keeps must not change.
"""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import morphology

_CLOSING_UM = 16  # gaps between fibres
_SPECK_UM2 = 80**2  # dust
_HOLE_UM2 = 150**2  # fat cells and lumina
_MIN_CHROMA = 7  # of 255: above JPEG noise on glass, below the palest eosin


def coloured_tissue(image: Image.Image, mpp: float) -> np.ndarray:
    """The mask of what has the colours of H&E in `image`, whose resolution is `mpp`."""
    rgb = np.asarray(image).astype(np.int16)
    # A pixel is stained if its colour differs from white (unscanned areas) and from tinted glass.
    stained = np.minimum(_chroma(rgb), _chroma(rgb - _glass_colour(rgb))) >= _MIN_CHROMA
    ink = _ink(image, stained)
    mask = morphology.closing(stained & ~ink, morphology.disk(max(1, round(_CLOSING_UM / mpp))))
    # In a small image, a hole or a speck may be most of what there is.
    hole, speck = (min(int(area / mpp**2), mask.size // 10) for area in (_HOLE_UM2, _SPECK_UM2))
    mask = morphology.remove_small_holes(mask, max_size=hole)
    return morphology.remove_small_objects(mask, max_size=speck)


def _glass_colour(rgb: np.ndarray) -> np.ndarray:
    """The usual colour of what is bright, featureless and not pink; white if there is none."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    flat = ndimage.maximum_filter(green, 3) - ndimage.minimum_filter(green, 3) <= 5
    darkest = np.minimum(np.minimum(red, green), blue)
    glass = flat & (darkest > 170) & (darkest < 254) & (_chroma(rgb) <= 30)
    glass &= red + blue - 2 * green <= 16
    if glass.mean() < 0.02:
        return np.full(3, 255, np.int16)
    return np.median(rgb[glass], axis=0).astype(np.int16)


def ink_colours(
    image: Image.Image, stained: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that have the colour of a green, blue or black marker, and those of a red one."""
    hue, saturation, value = np.moveaxis(np.asarray(image.convert("HSV")), -1, 0)
    # Haematoxylin and eosin lie between 250° and 345°. Alone, haematoxylin is a dull blue.
    green = stained & _within(hue, 70, 195) & (saturation > 40)
    blue = _within(hue, 195, 243) & (saturation > 125)
    red = ~_within(hue, 12, 350) & (saturation > 165)
    black = (value < 60) | ((value < 140) & (saturation < 50))
    return green | blue | black, red


def ink_over_tissue(image: Image.Image) -> np.ndarray:
    """What eosin makes of blue or black ink. It is ink only where a stroke leads into it."""
    hue, saturation, value = np.moveaxis(np.asarray(image.convert("HSV")), -1, 0)
    violet = _within(hue, 225, 254) & (saturation > 95)
    return violet | ((value < 100) & (saturation < 110))


def _within(hue: np.ndarray, low: int, high: int) -> np.ndarray:
    """Whether each of Pillow's hues lies between these angles, in degrees."""
    return (hue >= low * 255 // 360) & (hue <= high * 255 // 360)


def _ink(image: Image.Image, stained: np.ndarray) -> np.ndarray:
    """Strokes of green, blue, red or black marker, with their faint edges."""
    # A stroke is wider than a nucleus or a red cell.
    strokes = morphology.opening(np.logical_or(*ink_colours(image, stained)), np.ones((3, 3), bool))
    if not strokes.any():
        return strokes
    # Grow each stroke into its faint edges, which have the ink's hue but little saturation.
    hue = np.asarray(image.convert("HSV"))[..., 0]
    thin = stained & (_within(hue, 70, 243) | ~_within(hue, 12, 350))
    strokes = ndimage.binary_dilation(strokes, mask=strokes | thin, iterations=12)
    return ndimage.binary_dilation(strokes, iterations=2)


def _chroma(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
