"""A mask's edge: how far it is from a point, and which holes and pieces are too small to count."""

from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

_PINHOLE_AREA = 0.75  # of a square whose side is the usual width
_SOLID = 0.85  # the share of a hole's surroundings that is vessel, if it lies inside one
_SHORTEST_PIECE, _STOUT = 2.5, 1.6  # a vessel's least length, in usual widths and in its own


class Outline:
    """The edge of the boolean image `pixels`. Points are (N, 2) rows and columns."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels

    @cached_property
    def usual_width(self) -> float:
        """Twice the area over the perimeter: a rough width that grows exactly as the image does."""
        return 2 * int(np.count_nonzero(self.pixels)) / max(len(self._sides), 1)

    def radius(self, points: np.ndarray) -> np.ndarray:
        """The distance from each of `points` to the edge."""
        return self._tree.query(points)[0]

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each of `points`, of any shape (..., 2), lies in the mask."""
        coordinates = np.moveaxis(points, -1, 0)
        cover = ndimage.map_coordinates(
            self.pixels, coordinates, output=float, order=1, mode="grid-constant"
        )
        return cover >= 0.5

    def holes(self) -> tuple[np.ndarray, int]:
        """The pixels of the pinholes, and the number of the other holes, which are loops.

        A pinhole is smaller than a vessel is wide, or than the wall of vessel around it.
        """
        padded = np.pad(self.pixels, 1)
        labels = ndimage.label(~padded)[0]
        pinholes, loops = np.zeros_like(padded), 0
        # The first label is the background that surrounds everything.
        for label, box in enumerate(ndimage.find_objects(labels)[1:], 2):
            hole = labels[box] == label
            area, margin = np.count_nonzero(hole), max(hole.shape)
            around = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)
            room = (hole.shape[0] + 2 * margin) * (hole.shape[1] + 2 * margin) - area
            is_small = area < _PINHOLE_AREA * self.usual_width**2
            if is_small or np.count_nonzero(padded[around]) >= _SOLID * room:
                pinholes[box] |= hole
            else:
                loops += 1
        return pinholes[1:-1, 1:-1], loops

    def is_in_speck(self, pixel: np.ndarray) -> bool:
        """Whether `pixel` lies in a loose piece that is too short or too stout to be a vessel."""
        labels, boxes = self._pieces
        label = labels[tuple(pixel.astype(int))]
        pixels = np.argwhere(labels[boxes[label - 1]] == label)
        # This is the length of the bar that has the same spread. A pixel's own spread is 1/12.
        length = np.sqrt(12 * np.linalg.eigvalsh(np.cov(pixels.T, ddof=0))[-1] + 1)
        width = len(pixels) / length
        return bool(length < max(_SHORTEST_PIECE * self.usual_width, _STOUT * width))

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, list[tuple[slice, ...]]]:
        labels = ndimage.label(self.pixels, np.ones((3, 3)))[0]
        return labels, ndimage.find_objects(labels)

    @cached_property
    def _sides(self) -> np.ndarray:
        """The middle of each side that a pixel of the mask shares with the background."""
        padded = np.pad(self.pixels, 1)
        level = np.argwhere(padded[1:] != padded[:-1]) - np.array([0.5, 1])
        upright = np.argwhere(padded[:, 1:] != padded[:, :-1]) - np.array([1, 0.5])
        return np.concatenate([level, upright])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._sides)
