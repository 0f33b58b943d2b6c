"""Which tiles are out of focus."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from zoo.slides.reading.slide import Slide

_FINEST_MPP = 1.0  # finer pixels hold mostly the lens's own blur, and cost more to read
_MOST_BLUR = 1.5  # the standard deviation of a Gaussian, in pixels of the tile as it is judged
_DENOISE, _REBLUR = 0.7, 2.0
_BATCH = 32


def in_focus(slide: Slide, coords: np.ndarray, extent: int, size: int, mpp: float) -> np.ndarray:
    """Whether each tile is sharp.

    Args:
        slide: The open slide.
        coords: The tiles' corners, as (N, 2).
        extent: A tile's side in the slide.
        size: Its side as the encoder gets it.
        mpp: The slide's resolution.
    """
    batches = squares_to_judge(slide, coords, extent, size, mpp)
    return np.concatenate([np.zeros(0), *map(blur, batches)]) <= _MOST_BLUR


def squares_to_judge(
    slide: Slide, coords: np.ndarray, extent: int, size: int, mpp: float
) -> Iterator[np.ndarray]:
    """Yield batches of tiles at the resolution at which their `blur` is judged. See `in_focus`."""
    side = max(16, min(size, extent, round(extent * mpp / _FINEST_MPP)))
    corners = coords.tolist()
    read = slide.reader(corners, extent, side)
    for start in range(0, len(corners), _BATCH):
        yield read(corners[start : start + _BATCH])


def blur(tiles: np.ndarray) -> np.ndarray:
    """uint8 (N, H, W, 3) -> how blurred each tile is, in pixels, whatever their contrast.

    Blurring again flattens sharp edges, and barely alters soft ones. In tissue that is blurred by s
    the squared gradient falls about as 1 / s², so the ratio of the two gives s.
    """
    grey = tiles.mean(axis=3, dtype=np.float32)
    before, after = (_edge_energy(grey, sigma) for sigma in (_DENOISE, _REBLUR))
    ratio = np.maximum(before / np.maximum(after, 1e-9), 1 + 1e-6)
    return np.sqrt(np.maximum(0, (_REBLUR**2 - ratio * _DENOISE**2) / (ratio - 1)))


def _edge_energy(grey: np.ndarray, sigma: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(grey, (0, sigma, sigma))
    return np.add(*((np.diff(smooth, axis=axis) ** 2).mean(axis=(1, 2)) for axis in (1, 2)))
