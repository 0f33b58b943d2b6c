"""Ways to spoil a vessel mask by a known amount. Larger amounts add to the same damage."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage.draw import line

from zoo.core.numbers.thinning import thin


def erode(mask: np.ndarray, side: int) -> np.ndarray:
    """Erode as MATLAB does: the square's origin is (side - 1)//2, and outside is foreground."""
    before = (side - 1) // 2
    padded = np.pad(mask, (before, side - 1 - before), constant_values=True)
    return np.all(sliding_window_view(padded, (side, side)), axis=(2, 3))


def shift(mask: np.ndarray, pixels: int) -> np.ndarray:
    return np.pad(mask, ((0, 0), (pixels, 0)))[:, : mask.shape[1]]


def gaps(mask: np.ndarray, count: int) -> np.ndarray:
    """Cut `count` gaps across the vessels, each three pixels of centerline long."""
    centerline = thin(mask)
    cuts = np.zeros_like(mask)
    cuts[tuple(_some(centerline, count).T)] = True
    cuts = ndimage.binary_dilation(cuts, np.ones((3, 3))) & centerline
    nearest = ndimage.distance_transform_edt(
        ~centerline, return_distances=False, return_indices=True
    )
    return mask & ~cuts[tuple(nearest)]


def spurs(mask: np.ndarray, count: int) -> np.ndarray:
    """Add `count` lines, each from a vessel to a point six or seven pixels away."""
    distance, nearest = ndimage.distance_transform_edt(~mask, return_indices=True)
    spoiled = mask.copy()
    for row, column in _some((distance >= 6) & (distance < 7), count):
        spoiled[line(row, column, *nearest[:, row, column])] = True
    return spoiled


def specks(mask: np.ndarray, count: int) -> np.ndarray:
    spoiled = mask.copy()
    spoiled[tuple(_some(~ndimage.binary_dilation(mask, iterations=4), count).T)] = True
    return spoiled


def lost(mask: np.ndarray, percent: int) -> np.ndarray:
    """Remove `percent` of the vessel pixels, starting from the top of the image."""
    above = mask.sum(axis=1).cumsum() < mask.sum() * percent / 100
    return mask & ~above[:, None]


def _some(where: np.ndarray, count: int) -> np.ndarray:
    points = np.argwhere(where)
    return points[np.random.default_rng(0).permutation(len(points))[:count]]
