"""Telling a blurred photograph, whose vessels a segmenter draws too wide or not at all."""

import numpy as np
from PIL import Image
from scipy import ndimage

from zoo.segmentation.images.preparation import Preparation, resized

LEAST_SHARPNESS = 0.4  # a retina falls below this when it is blurred by 2 to 3 working pixels
_NOISE, _FINE, _COARSE = 1, 2, 5  # Gaussian sigmas, in working pixels
_RIM = 20  # pixels, whose edge is sharp even in a blurred photograph
_STRONGEST = 0.99
_NOISE_IN_FINE = 2.4  # noise's strongest fine detail, over its median at its own scale


def sharpness(picture: Image.Image, preparation: Preparation) -> float:
    """The contrast of an RGB `picture`'s fine detail over that of its coarse detail.

    Exposure leaves the ratio as it is, and noise is discounted. It is found at the size that the
    segmenter works at or, for a smaller picture, at its own.
    """
    lit = preparation.lit_area(picture)
    scale = min(preparation.scale_of(lit), 1)
    shape = tuple(max(1, round(side * scale)) for side in lit.shape)
    plane = picture.getchannel("G") if preparation.colour == "green" else picture.convert("L")
    pixels, field = resized(np.asarray(plane), shape), resized(lit, shape) > 0.5
    inside = ndimage.minimum_filter(field, 2 * _RIM + 1, mode="constant")
    if not inside.any():
        inside = np.ones(shape, bool)
    pixels -= pixels[inside].mean()
    noise, fine, coarse = (
        np.abs(ndimage.gaussian_laplace(pixels, sigma, truncate=5)[inside]) * sigma**2
        for sigma in (_NOISE, _FINE, _COARSE)
    )
    detail = np.quantile(fine, _STRONGEST) ** 2 - (_NOISE_IN_FINE * np.median(noise)) ** 2
    return float(np.sqrt(max(detail, 0)) / max(np.quantile(coarse, _STRONGEST), 1e-6))
