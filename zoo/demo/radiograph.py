"""Drawn chest radiographs: two lungs, ribs and a heart, with an enlarged heart or an effusion."""

import numpy as np
from scipy.ndimage import gaussian_filter


def draw_radiograph(
    rng: np.random.Generator, *, cardiomegaly: bool, effusion: bool, size: int = 256
) -> np.ndarray:
    """A frontal view, as uint8 (size, size)."""
    y, x = np.mgrid[:size, :size] / size + rng.uniform(-0.02, 0.02, (2, 1, 1))
    from_spine = np.abs(x - 0.5)

    def soften(shape: np.ndarray, width: float) -> np.ndarray:
        return gaussian_filter(shape.astype(float), width * size)

    body = (from_spine < 0.45) & (y > 0.02 + 0.8 * from_spine**2) | (from_spine < 0.12)
    lungs = np.hypot((from_spine - 0.18) / 0.2, (y - 0.66) / 0.55) < 1
    lungs &= (from_spine > 0.05) & (y < 0.76 + 3.5 * (from_spine - 0.19) ** 2)  # the diaphragm
    heart_width = rng.uniform(0.23, 0.26) if cardiomegaly else rng.uniform(0.13, 0.16)
    lungs &= np.hypot((x - 0.55) / heart_width, (y - 0.68) / 0.19) > 1
    if effusion:
        fluid_level = rng.uniform(0.6, 0.68) - 1.1 * from_spine**2
        lungs &= (y < fluid_level) | ((x < 0.5) == (rng.random() < 0.5))

    air = soften(lungs, 0.012)
    ribs = np.sin(75 * (y - 2.2 * (from_spine - 0.13) ** 2)) > 0.45
    markings = soften(rng.standard_normal((size, size)), 0.006)
    density = soften(body, 0.02) * (0.55 + 0.25 * y + 0.12 * soften(from_spine < 0.04, 0.01))
    density += air * (0.1 * soften(ribs, 0.005) + 0.025 * markings / markings.std() - 0.45)
    return (255 * density + rng.normal(0, 2, density.shape)).clip(0, 255).astype(np.uint8)
