"""A photograph as another camera would frame it: with another rim, a notch and a surround."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit

from zoo.segmentation.images.field import field_width, find_field


class Reframed(NamedTuple):
    picture: Image.Image
    field: np.ndarray  # the true field of view, without the notch


def reframed(picture: Image.Image, seed: int) -> Reframed:
    """Draw a smaller aperture over a `picture`. Every third seed is dim, in an uneven surround."""
    rng, lit = np.random.default_rng(seed), find_field(picture, "brightness")
    radius = rng.uniform(0.85, 0.95) * field_width(lit) / 2
    rows, columns = np.indices(lit.shape) - np.argwhere(lit).mean(axis=0)[:, None, None]
    depth = radius - np.hypot(rows, columns)
    if rng.random() < 0.5:
        depth = np.minimum(depth, rng.uniform(0.72, 0.92) * radius - np.abs(rows))
    angle = rng.uniform(-0.6, 0.6)
    outward = columns * np.cos(angle) + rows * np.sin(angle) - radius
    along = rows * np.cos(angle) - columns * np.sin(angle)
    height, half_width = radius * rng.uniform(0.02, 0.06), radius * rng.uniform(0.02, 0.07)
    notch = np.minimum(height - np.abs(outward), half_width - np.abs(along))
    light = expit(np.maximum(depth, notch) / rng.uniform(0.4, 2.5))
    glare = rng.uniform(0, 0.3) * np.exp(-depth.clip(0) / rng.uniform(3, 15))
    scene = np.asarray(picture, np.float32) * (light * (1 + glare))[..., None]
    surround = np.full(lit.shape, rng.uniform(0, 12))
    if seed % 3 == 2:
        scene *= rng.uniform(0.35, 0.7)
        y, x = rng.uniform(-radius, radius, 2)
        surround += rng.uniform(15, 40) * np.exp(
            -((rows - y) ** 2 + (columns - x) ** 2) / radius**2
        )
    pixels = scene + surround[..., None] * rng.uniform(0.6, 1, 3) + rng.normal(0, 1, scene.shape)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return Reframed(Image.open(file).convert("RGB"), depth > 0)
