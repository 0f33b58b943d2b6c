"""Real, continuous metastases, put together from PatchCamelyon's overlapping tumour patches."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets.pcam import PATCH_SIZE

# Patches overlap at multiples of JPEG's block, so the blocks that they share have equal luma.
BLOCK = 16
_LEAST_DEVIATION = 6  # a flatter block could be equal to another by chance


@dataclass(frozen=True)
class Piece:
    """Uint8 `patches` (N, 96, 96, 3) of one lesion, and their `corners` (N, 2) as y and x."""

    patches: np.ndarray
    corners: np.ndarray

    def picture(self) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of the piece's bounding box, and a mask of those that it covers."""
        shape = self.corners.max(axis=0) + PATCH_SIZE
        pixels, mask = np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
        for patch, (top, left) in zip(self.patches, self.corners, strict=True):
            place = np.s_[top : top + PATCH_SIZE, left : left + PATCH_SIZE]
            pixels[place], mask[place] = patch, True
        return pixels, mask

    @property
    def area(self) -> float:
        """In tiles."""
        return float(self.picture()[1].sum() / PATCH_SIZE**2)


def read_pieces(archives: Sequence[Path]) -> list[Piece]:
    """The tumour patches of the `archives`, joined wherever they overlap, the largest first."""
    patches, lumas = [], []
    for archive in archives:
        with zipfile.ZipFile(archive) as files:
            for name in sorted(files.namelist()):
                if name.startswith("tumor/") and name.endswith(".jpg"):
                    patches.append(np.asarray(Image.open(files.open(name)).convert("RGB")))
                    stored = Image.open(files.open(name))
                    stored.draft("L", stored.size)
                    lumas.append(np.asarray(stored))
    pixels = np.stack(patches)
    pieces = [Piece(pixels[members], corners) for members, corners in link(lumas)]
    return sorted(pieces, key=lambda piece: -piece.area)


def link(lumas: Sequence[np.ndarray]) -> list[tuple[list[int], np.ndarray]]:
    """Each group of patches that share blocks: their positions in `lumas`, and their corners."""
    first_seen: dict[bytes, tuple[int, np.ndarray]] = {}
    steps: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    across = PATCH_SIZE // BLOCK
    for number, luma in enumerate(lumas):
        blocks = luma.reshape(across, BLOCK, across, BLOCK).swapaxes(1, 2)
        for place in np.argwhere(blocks.std(axis=(2, 3)) >= _LEAST_DEVIATION):
            other, there = first_seen.setdefault(blocks[tuple(place)].tobytes(), (number, place))
            if other != number:
                steps[other][number] = (there - place) * BLOCK
                steps[number][other] = (place - there) * BLOCK
    groups, placed = [], set[int]()
    for start in range(len(lumas)):
        if start in placed:
            continue
        members, corners = [start], {start: np.zeros(2, int)}
        for member in members:  # the list grows as the walk finds neighbours
            for other, step in steps[member].items():
                if other not in corners:
                    members.append(other)
                    corners[other] = corners[member] + step
        placed.update(members)
        found = np.array([corners[member] for member in members])
        groups.append((members, found - found.min(axis=0)))
    return groups
