"""MedCLIP's changes to a training image."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


@dataclass(frozen=True)
class Augmentation:
    flip: bool  # which turns a report's left into right

    def __call__(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        """The same for the same seed, on whichever worker."""
        rng, image, side = np.random.default_rng(seed), Image.fromarray(pixels), len(pixels)
        if rng.random() < 0.5 and self.flip:
            image = ImageOps.mirror(image)
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast):
            image = change(image).enhance(rng.uniform(0.8, 1.2))
        angle, scale = np.radians(rng.uniform(-10, 10)), rng.uniform(0.8, 1.1)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / scale
        origin = side * (0.5 + rng.uniform(-0.0625, 0.0625, 2) - turn.sum(axis=1) / 2)
        matrix = np.column_stack([turn, origin]).ravel().tolist()  # from the output to the input
        moved = image.transform(
            image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return np.array(moved)
