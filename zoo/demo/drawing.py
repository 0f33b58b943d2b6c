"""Drawn slides: stained stroma with scattered nuclei, and lesions of large crowded ones."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFilter

from zoo.core.files import atomic_write

GLASS = (243, 242, 244)


def draw_slide(
    rng: np.random.Generator, *, lesion: bool, size: int = 1024, lymph_node: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """A slide at 1 µm a pixel, as uint8 (size, size, 3), and the mask of its lesion.

    The healthy tissue of a `lymph_node` is packed with small dark cells.
    """
    centre = size * rng.uniform(0.47, 0.53, 2)
    tissue = _blob(rng, size, centre, size * rng.uniform(0.32, 0.39))
    focus = centre + size * rng.uniform(-0.14, 0.14, 2)
    diseased = _blob(rng, size, focus, size * rng.uniform(0.1, 0.14)) & tissue & lesion

    eosin = np.array([226, 162, 196]) + rng.uniform(-8, 8, 3)
    fibres = 9 * _noise(rng, size, 6) + 5 * _noise(rng, size, 60)
    stroma = eosin + fibres[..., None] * (0.6, 1.3, 0.9) - diseased[..., None] * (22, 20, 0)
    pixels = np.where(tissue[..., None], stroma, GLASS)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    density, radius = (36000, 2) if lymph_node else (2500, 3)
    _scatter_nuclei(image, rng, tissue & ~diseased, per_mm2=density, radius=radius)
    _scatter_nuclei(image, rng, diseased, per_mm2=3800, radius=6.5)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.6))), diseased


def write_pyramid(
    path: Path,
    pixels: np.ndarray,
    mpp: float | None,
    *,
    downsamples: tuple[float, ...] = (1, 4),
    compression: str = "jpeg",
) -> None:
    """Save pixels as a tiled TIFF with several levels, as a scanner would."""
    image = Image.fromarray(pixels)
    with atomic_write(path) as temporary, tifffile.TiffWriter(temporary) as tiff:
        for downsample in downsamples:
            size = round(image.width / downsample), round(image.height / downsample)
            tiff.write(
                np.asarray(image.resize(size, Image.Resampling.BOX)),
                tile=(256, 256),
                compression=compression,
                subfiletype=int(downsample > 1),
                resolution=(1e4 / (mpp * downsample),) * 2 if mpp else None,
                resolutionunit="centimeter" if mpp else None,
                metadata=None,
            )


def _blob(rng: np.random.Generator, size: int, centre: np.ndarray, radius: float) -> np.ndarray:
    y, x = np.mgrid[:size, :size] - centre[:, None, None]
    angle = np.arctan2(y, x)
    wobble = sum(rng.uniform(0, 0.2 / k) * np.sin(k * angle + rng.uniform(0, 7)) for k in (2, 3, 5))
    return np.hypot(x, y) < radius * (1 + wobble)


def _noise(rng: np.random.Generator, size: int, grain: int) -> np.ndarray:
    coarse = rng.standard_normal((size // grain + 2,) * 2, np.float32)
    return np.asarray(Image.fromarray(coarse).resize((size, size), Image.Resampling.BICUBIC))


def _scatter_nuclei(
    image: Image.Image, rng: np.random.Generator, area: np.ndarray, per_mm2: int, radius: float
) -> None:
    pen = ImageDraw.Draw(image)
    for y, x in np.argwhere(area & (rng.random(area.shape) < per_mm2 / 1e6)):
        width, height = radius * rng.uniform(0.7, 1.3, 2)
        haematoxylin = np.array([98, 58, 138]) + rng.integers(-22, 22)
        pen.ellipse((x - width, y - height, x + width, y + height), tuple(haematoxylin.tolist()))
