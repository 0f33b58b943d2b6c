"""Random changes to a training image, with the ranges that MedCLIP uses."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Augmentation:
    """Mirrors an image, changes its brightness and contrast, then rotates, scales and shifts it.

    Args:
        flip: Mirror half of the images. This swaps the left and right that a report speaks of.
    """

    flip: bool

    def __call__(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        """Change uint8 `pixels` (side, side, 3). One `seed` gives one result on every worker."""
        # torchvision takes seconds to import, and finding a recipe's family imports this module.
        from torchvision.transforms.v2 import InterpolationMode, functional as F

        rng, image = np.random.default_rng(seed), Image.fromarray(pixels)
        if rng.random() < 0.5 and self.flip:
            image = F.horizontal_flip(image)
        image = F.adjust_brightness(image, rng.uniform(0.8, 1.2))
        image = F.adjust_contrast(image, rng.uniform(0.8, 1.2))
        angle, scale = rng.uniform(-10, 10), rng.uniform(0.8, 1.1)
        # The shift is drawn in the input's frame, and torchvision takes it in the output's.
        shift = complex(*rng.uniform(-0.0625, 0.0625, 2)) * len(pixels)
        moved = -shift * scale * np.exp(1j * np.radians(angle))  # x + iy, rotated and scaled
        translate, bilinear = [moved.real, moved.imag], InterpolationMode.BILINEAR
        return np.array(F.affine(image, angle, translate, scale, [0, 0], bilinear))
