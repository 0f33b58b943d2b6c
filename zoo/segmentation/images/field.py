"""Finding a photograph's field of view."""

from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import convex_hull_image

from zoo.segmentation.images.aperture import find_aperture

FieldRule = Literal["aperture", "brightness"]

_THUMBNAIL = 384
_DARK, _WHITE = 60, 245  # a camera's surround is darker than the first, or brighter than the second
_LEAST_STEP = 6  # of brightness, between the surround and the field
_LEAST_SHARE, _LEAST_FILLED = 0.25, 0.9  # of the frame, and of the field's own convex hull
_CLEAR_OF_RIM = 3  # pixels of the thumbnail, beyond which the field's glow has faded
_MOST_BEYOND = 0.05  # the share of a round field that may lie beyond its aperture, as a notch does
_SURROUND_TERMS = [(down, across) for down in range(3) for across in range(3)]


def find_field(picture: Image.Image, rule: FieldRule = "aperture") -> np.ndarray:
    """The convex lit area inside a black or white surround, or the whole frame if there is none.

    Bright vessels on black are not a field: they do not fill their hull.

    Args:
        picture: An RGB image.
        rule: "brightness" takes whatever differs from the corners. "aperture" also looks for a
            round rim, and leaves out all that lies beyond it: a notch, or an uneven surround.
    """
    small = picture.copy()
    small.thumbnail((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BOX)
    pixels = np.asarray(small).astype(np.int16)
    whole, corner = np.ones(picture.size[::-1], bool), max(1, min(small.size) // 16)
    ends = np.r_[:corner, -corner:0]
    surround = np.median(pixels[np.ix_(ends, ends)], axis=(0, 1))
    if surround.max() > _DARK and surround.min() < _WHITE:
        return whole
    step = np.abs(pixels - surround).max(axis=2)
    lit = _lit_piece(step)
    if rule == "aperture" and lit.any():
        lit = _within_aperture(pixels, step, lit)
    if not lit.any():
        return whole
    hull = convex_hull_image(lit)
    if hull.mean() < _LEAST_SHARE or lit.sum() < _LEAST_FILLED * hull.sum():
        return whole
    smooth = Image.fromarray(hull).convert("L").resize(picture.size, Image.Resampling.BILINEAR)
    return np.asarray(smooth) > 127


def field_width(field: np.ndarray) -> int:
    """The longer side of the box around `field`: its diameter, even if its top is cut off."""
    return max(int(np.ptp(np.flatnonzero(field.any(axis=axis)))) + 1 for axis in (0, 1))


def _lit_piece(step: np.ndarray) -> np.ndarray:
    """The largest piece whose `step` in brightness from the surround is clear. It may be empty."""
    # The opening cuts off the text that some cameras print beside the field.
    lit = ndimage.binary_opening(step > max(_LEAST_STEP, 0.15 * np.median(step)), iterations=2)
    labels, count = ndimage.label(lit)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else lit


def _within_aperture(pixels: np.ndarray, step: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """The field inside a round rim, or `lit` as it is if the field has another shape."""
    aperture = find_aperture(step, lit)
    if aperture is None:
        return lit
    outside = ~ndimage.binary_dilation(aperture, iterations=_CLEAR_OF_RIM)
    if outside.sum() < len(_SURROUND_TERMS):
        return lit
    # The aperture alone is not the field, since many cameras cut off its top and bottom.
    relit = _lit_piece(np.abs(pixels - _smooth_surround(pixels, outside)).max(axis=2))
    is_round = (relit & outside).sum() <= _MOST_BEYOND * relit.sum()
    return relit & aperture if is_round else lit


def _smooth_surround(pixels: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The surround's colour across the frame, as a smooth surface through the pixels `outside`."""
    rows, columns = np.meshgrid(
        *(np.linspace(-1, 1, side) for side in outside.shape), indexing="ij"
    )
    terms = np.stack([rows**down * columns**across for down, across in _SURROUND_TERMS], axis=2)
    known, colours = terms[outside], pixels[outside]
    errors = np.abs(known @ np.linalg.lstsq(known, colours, rcond=None)[0] - colours).max(axis=1)
    # A second fit leaves out the pixels that are no surround, such as a notch or printed text.
    is_plain = errors <= np.quantile(errors, 0.9)
    surface = terms @ np.linalg.lstsq(known[is_plain], colours[is_plain], rcond=None)[0]
    # Far from the pixels that it was fitted to, a polynomial can take any value.
    return surface.clip(colours[is_plain].min(axis=0), colours[is_plain].max(axis=0))
