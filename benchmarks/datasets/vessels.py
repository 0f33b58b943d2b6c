"""A drawn vessel mask."""

import numpy as np
from scipy.ndimage import binary_dilation
from skimage.draw import line


def vessel_tree() -> np.ndarray:
    """A 160 px mask of a trunk that forks three times over, clear of the edges."""
    mask = np.zeros((160, 160), bool)

    def grow(row: int, column: int, angle: float, length: float) -> None:
        end = round(row + length * np.cos(angle)), round(column + length * np.sin(angle))
        mask[line(row, column, *end)] = True
        if length > 20:
            for turn in (-0.5, 0.55):
                grow(*end, angle + turn, length * 0.72)

    grow(8, 80, 0, 48)
    return binary_dilation(mask, np.ones((3, 3)))
