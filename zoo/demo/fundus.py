"""Drawn retinal photographs: vessels that branch from the optic disc, and fade as they narrow."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

_RETINA = np.array([196, 88, 44])
_VESSEL_ABSORBS = np.array([0.3, 0.55, 0.45])  # green shows blood best, as in a real photograph
_OVERSAMPLING = 3  # Pillow's lines have whole widths and hard edges
_STEP = 0.02  # lengths and widths are shares of the picture's side
_WIDEST, _NARROWEST = 0.018, 0.006


def draw_fundus(
    rng: np.random.Generator, *, size: int = 256, winding: float = 0.14
) -> tuple[np.ndarray, np.ndarray]:
    """A photograph, as uint8 (size, size, 3), and the mask of its vessels.

    `winding` is how far a vessel usually turns at each step, in radians.
    """
    y, x = np.mgrid[:size, :size] / size
    radius = np.hypot(x - 0.5, y - 0.5)
    in_view = radius < 0.48
    disc = rng.uniform(0.42, 0.58, 2)
    contrast, covered = _draw_vessels(rng, disc, size, winding)

    glow = np.exp(-((np.hypot(x - disc[0], y - disc[1]) / 0.07) ** 4))
    mottling = gaussian_filter(rng.standard_normal((size, size)), size / 60)
    light = 1 - 1.4 * radius**2 + 0.04 * mottling / mottling.std()
    retina = (_RETINA + rng.uniform(-14, 14, 3)) * light[..., None]
    pixels = retina + glow[..., None] * (50, 110, 70)
    pixels *= 1 - gaussian_filter(contrast, 0.6)[..., None] * _VESSEL_ABSORBS
    pixels += rng.normal(0, 3, pixels.shape)
    return (pixels * in_view[..., None]).clip(0, 255).astype(np.uint8), (covered >= 0.4) & in_view


def _draw_vessels(
    rng: np.random.Generator, disc: np.ndarray, size: int, winding: float
) -> tuple[np.ndarray, np.ndarray]:
    """How dark the vessels make each pixel, and how much of it they cover. Both are 0 to 1."""
    side = size * _OVERSAMPLING
    canvas = Image.new("F", (side, side))
    pen = ImageDraw.Draw(canvas)
    headings = np.linspace(0, 2 * np.pi, 6, endpoint=False) + rng.uniform(0, 1)
    pieces = [
        piece for heading in headings for piece in _grow(rng, disc, heading, _WIDEST, winding)
    ]
    for start, end, width in sorted(pieces, key=lambda piece: piece[2]):
        thickness = max(round(width * side), _OVERSAMPLING + 1)
        pen.line([*(start * side), *(end * side)], width / _WIDEST, thickness)
    blocks = np.asarray(canvas).reshape(size, _OVERSAMPLING, size, _OVERSAMPLING)
    return blocks.mean(axis=(1, 3)), (blocks > 0).mean(axis=(1, 3))


def _grow(
    rng: np.random.Generator, point: np.ndarray, heading: float, width: float, winding: float
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """The straight pieces of a vessel and its branches, each as its start, end and width."""
    while width > _NARROWEST and np.hypot(*(point - 0.5)) < 0.5:
        step = _STEP * np.array([np.cos(heading), np.sin(heading)])
        yield point, point + 1.2 * step, width  # the overlap closes the wedge at a bend
        point, heading, width = point + step, heading + rng.normal(0, winding), width * 0.975
        if rng.random() < 0.15:
            turn = rng.choice([-1, 1]) * rng.uniform(0.6, 1.1)
            yield from _grow(rng, point, heading + turn, width * 0.62, winding)
