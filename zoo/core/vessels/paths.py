"""Paths, each of which is an (N, 2) array of rows and columns in order."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d


class Ray(NamedTuple):
    """A straight line through `point`, whose `direction` has length 1."""

    point: np.ndarray
    direction: np.ndarray

    @property
    def normal(self) -> np.ndarray:
        return np.array([-self.direction[1], self.direction[0]])


def distances_along(path: np.ndarray) -> np.ndarray:
    """How far along `path` each of its points lies."""
    return np.concatenate([[0], np.hypot(*(path[1:] - path[:-1]).T).cumsum()])


def length_of(path: np.ndarray) -> float:
    return float(distances_along(path)[-1])


def stretch(path: np.ndarray, start: float, stop: float) -> np.ndarray:
    """The part of `path` between two distances along it, as even steps of at most a pixel."""
    along = distances_along(path)
    places = np.linspace(start, stop, max(int(np.ceil(stop - start)), 1) + 1)
    return np.column_stack([np.interp(places, along, axis) for axis in path.T])


def heading(path: np.ndarray, start: float, span: float) -> Ray:
    """The line that `path` follows for `span` pixels from `start`, or as far as it goes."""
    length = length_of(path)
    start = min(start, length / 3)
    part = stretch(path, start, min(start + span, length))
    slope = np.linspace(-1, 1, len(part)) @ part
    return Ray(part.mean(axis=0), slope / max(np.hypot(*slope), 1e-9))


def smoothed(path: np.ndarray, sigma: float, is_ring: bool) -> np.ndarray:
    """`path` without the staircase of its pixels, which adds up to 8% to a slanted line's length.

    A Gaussian filter alone would also flatten true bends, so what it took away is filtered in turn
    and put back. The ends of an open path stay where they are.
    """
    even, margin = stretch(path, 0, length_of(path)), int(8 * sigma) + 1
    if is_ring:
        padded = np.pad(even[:-1], ((margin, margin + 1), (0, 0)), "wrap")
    else:
        padded = np.pad(even, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    smooth = gaussian_filter1d(padded, sigma, axis=0)
    smooth += gaussian_filter1d(padded - smooth, sigma, axis=0)
    return smooth[margin:-margin]
