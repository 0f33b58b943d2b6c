"""Finding the round rim of a camera's aperture by its edge, which uneven lighting does not move."""

import numpy as np
from scipy import ndimage

_RAYS, _RAY_STEP = 240, 0.5
_GUESSES = 600  # ellipses, each through the edges on four rays
_LEAST_ON_RIM = 0.3  # the share of the rays. A frame may cut off the rest of the rim.
_TOLERANCE = 1.25  # pixels between an edge and the ellipse that it lies on
_MOST_STRETCH = 1.2  # of one axis over the other, as pixels that are not square give
_NOISE = 4.0  # is added to the brightness, so that the noise of a black surround has no edges


def find_aperture(step: np.ndarray, lit: np.ndarray) -> np.ndarray | None:
    """True inside the upright ellipse that most of a field's edge lies on, if there is one.

    Args:
        step: How far each pixel's brightness is from that of the surround.
        lit: A rough guess of the field, from whose centre the edge is sought.
    """
    centre = np.argwhere(lit).mean(axis=0)
    edges = _steepest_falls(step, centre)
    terms, ones = _terms(edges), np.ones(_RAYS)
    fours = np.random.RandomState(0).randint(_RAYS, size=(_GUESSES, 4))
    ellipses = np.linalg.pinv(terms[fours]).sum(axis=2)
    down, across = ellipses[:, :2].T
    ellipses = ellipses[(down < _MOST_STRETCH**2 * across) & (across < _MOST_STRETCH**2 * down)]
    if not len(ellipses):
        return None
    ellipse = ellipses[_is_on(ellipses, edges).sum(axis=1).argmax()]
    for _ in range(2):
        is_on = _is_on(ellipse, edges)
        ellipse = np.linalg.lstsq(terms[is_on], ones[is_on], rcond=None)[0]
    if _is_on(ellipse, edges).mean() < _LEAST_ON_RIM:
        return None
    return _terms(np.moveaxis(np.indices(step.shape), 0, 2) - centre) @ ellipse <= 1


def _steepest_falls(step: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """On each ray from the `centre`, where the brightness falls by the largest factor."""
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.stack([np.sin(angles), np.cos(angles)])
    # The rim is never near the centre, where the optic disc has a steep edge of its own.
    radii = np.arange(min(step.shape) / 5, np.hypot(*step.shape), _RAY_STEP)
    places = centre[:, None, None] + directions[:, :, None] * radii
    along = ndimage.map_coordinates(np.log(step + _NOISE), places, order=1, mode="nearest")
    slopes = ndimage.gaussian_filter1d(along, 1 / _RAY_STEP, axis=1, order=1)
    return (directions * radii[slopes.argmin(axis=1)]).T


def _terms(points: np.ndarray) -> np.ndarray:
    """An ellipse is four weights of these terms of (y, x), whose sum is 1 on its outline."""
    return np.concatenate([points**2, points], axis=-1)


def _is_on(ellipses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which of the `points` (N, 2) lie on each of the `ellipses` (..., 4), as (..., N)."""
    down, across = (
        2 * ellipses[..., axis, None] * points[:, axis] + ellipses[..., 2 + axis, None]
        for axis in (0, 1)
    )
    return np.abs(ellipses @ _terms(points).T - 1) <= _TOLERANCE * np.sqrt(down**2 + across**2)
