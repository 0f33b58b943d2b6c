"""The few numbers by which a segmenter tells an unfamiliar image.

A segmenter is often trained on a dozen images from one camera, and must still answer for other
cameras. Its inner features would tell every camera apart. These traits are coarser: the image's
colour, grain and frame, and how sure the network is of what it sees.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.special import expit

THUMBNAIL = (64, 64)
_DARK = 8  # is added to each channel, so that the noise of dark pixels has no colour
_SMALLEST = 1e-3
_MOST_GREEN_OVER_BLUE = (
    2.0  # as a logarithm. Some cameras, and yellowed lenses, pass no blue at all.
)
# How much each trait varies at the least. Changed copies of one camera's images understate it:
# real ones differ more in how much blue they pass, in haze, and in the shape of their field.
LEAST_SPREADS = (0.2, 0.8, 0.6, 0.1, 0.25, 0.4)
RED_OVER_GREEN = 0  # this trait's place among them. It is 0 for a grey picture.


def image_traits(picture: Image.Image, lit: np.ndarray, logits: Sequence[np.ndarray]) -> np.ndarray:
    """The traits of an RGB `picture` whose camera's field is `lit`, as one vector.

    Args:
        picture: The image as it was read.
        lit: True inside the camera's field of view.
        logits: Those of each network that answers, for the pixels inside that field.
    """
    response = np.mean([_response(own) for own in logits], axis=0)
    logs = np.log(np.asarray(picture.resize(THUMBNAIL, Image.Resampling.BOX), np.float32) + _DARK)
    inside = np.asarray(Image.fromarray(lit).resize(THUMBNAIL))
    return np.array([*_colour(logs[inside]), _grain(logs, inside), _squareness(lit), *response])


def _colour(logs: np.ndarray) -> np.ndarray:
    """The usual logarithms of red over green, and of green over blue. Exposure leaves them be."""
    ratios = np.median(logs[:, :2] - logs[:, 1:], axis=0)
    return np.minimum(ratios, [np.inf, _MOST_GREEN_OVER_BLUE])


def _grain(logs: np.ndarray, inside: np.ndarray) -> float:
    """The logarithm of the usual change in brightness from one thumbnail pixel to the next."""
    brightness = logs.mean(axis=2)
    down, across = np.diff(brightness, axis=0)[:, 1:], np.diff(brightness, axis=1)[1:]
    return np.log(np.median(np.hypot(down, across)[inside[1:, 1:]]) + _SMALLEST)


def _squareness(lit: np.ndarray) -> float:
    """The share of its own box that the field fills: 0.79 for a disc, and 1 for a whole frame."""
    return lit.sum() / (lit.any(axis=0).sum() * lit.any(axis=1).sum())


def _response(logits: np.ndarray) -> tuple[float, float]:
    """How sure a network is of the foreground, and of a typical pixel, as log odds."""
    chances = expit(logits.astype(np.float64))
    sure, unsure = (chances**2).mean(), (chances * (1 - chances)).mean()
    return np.log((sure + _SMALLEST) / (unsure + _SMALLEST)), np.median(logits)
