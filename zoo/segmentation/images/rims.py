"""Drawing the rim of another camera's field of view across a training crop."""

import numpy as np
from scipy.special import expit

from zoo.segmentation.images.preparation import even_out

# Lengths are in pixels at the working size.
_RADIUS, _SOFTNESS = (250, 900), (0.4, 4.0)
_BRIGHTNESS = (5, 40)  # of the field above its surround, in units of the local contrast


def with_rim(pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Prepared (C, H, W) `pixels` with a rim across them, and where the scene can still be seen.

    The field that is found in a photograph often reaches a little past the rim. The dark strip
    between the two then looks like a vessel, unless the network has learnt otherwise.
    """
    depth, along = _rim_coordinates(pixels.shape[1:], rng)
    inside_rim = depth - _dark_strip(along, rng)
    softness = _log_uniform(_SOFTNESS, rng)
    light = expit(inside_rim / softness)
    brightness = _log_uniform(_BRIGHTNESS, rng)
    shaded = (pixels + brightness) * light + _reflections(inside_rim, along, rng) * light
    found = pixels.any(axis=0) & (depth > 0)
    evened = np.stack([even_out(plane.astype(np.float32), found) for plane in shaded])
    return evened, (depth > 0) & (inside_rim > 0)


def _rim_coordinates(
    shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """How far each pixel lies inside the edge of the field that is found, and how far along it."""
    rows, columns = np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2
    angle = rng.uniform(0, 2 * np.pi)
    inward = rows * np.cos(angle) + columns * np.sin(angle) + rng.uniform(0, 0.45) * shape[0]
    along = columns * np.cos(angle) - rows * np.sin(angle) + rng.uniform(-0.4, 0.4) * shape[0]
    if rng.random() < 0.2:  # many cameras cut off the top and the bottom of their field
        return inward, along
    radius = _log_uniform(_RADIUS, rng)
    return radius - np.hypot(radius - inward, along), along


def _dark_strip(along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The width of the surround that is taken for field, at each place `along` the rim."""
    kind = rng.choice(["even", "notch", "surround"], p=[0.5, 0.35, 0.15])
    strip = rng.uniform(-6, 4) + rng.uniform(-0.04, 0.04) * along
    if kind == "surround":
        return strip + rng.uniform(5, 30) + rng.uniform(-0.3, 0.3) * along
    if kind == "notch":
        # A convex field spans the dark wedges on both sides of a notch.
        wedges = rng.uniform(3, 20) * (1 - np.abs(along) / rng.uniform(30, 120)).clip(0)
        return strip + wedges * expit(np.abs(along) - rng.uniform(4, 25))
    return strip


def _reflections(inside_rim: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Up to two bright or dark rings just inside the rim, as a lens's glare and sharpening make."""
    rings = np.zeros_like(inside_rim)
    for _ in range(rng.integers(3)):
        place, width = rng.uniform(0, 14), _log_uniform((1, 8), rng)
        strength = rng.uniform(-3, 6) * (1 + rng.uniform(-0.01, 0.01) * along)
        rings += strength * np.exp(-0.5 * ((inside_rim - place) / width) ** 2)
    return rings


def _log_uniform(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))
