"""The features of every tile that a slide can have, encoded once for each role."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.datasets.pcam import read_patches
from scripts.camelyon16.mosaics import as_tiles, lay_piece, normal_mosaic, surroundings
from scripts.camelyon16.pieces import Piece, read_pieces
from zoo.core.files import atomic_write
from zoo.core.progress import log
from zoo.images.stain import turned

Encode = Callable[[np.ndarray], np.ndarray]
# For each role: its archives, and which of their pieces and normal patches it takes. The encoder
# was fitted to none of them. `valid` and `valid_more` share pixels, so they are divided by piece.
ROLES = {
    "train": (("valid", "valid_more"), np.s_[0::2]),
    "valid": (("valid", "valid_more"), np.s_[1::2]),
    "test": (("test",), np.s_[:]),
}
SHEET_SIDE, PLACINGS = 8, 12
_SHEETS, _FILLING_VIEWS = 96, 32
_LEAST_AREA = 1.5  # in tiles; a smaller piece is hardly more than one patch


@dataclass(frozen=True)
class Tissue:
    """One role's normal patches, as uint8 (N, 96, 96, 3), and its pieces of tumour."""

    normal: np.ndarray
    pieces: list[Piece]


@dataclass(frozen=True)
class Lesion:
    """One piece's tiles, as rows of its pool's features.

    Attributes:
        area: In tiles.
        placings: For each way in which it was laid among normal patches, the tiles that it
            reaches: their x, y and row, as (N, 3).
        filling: Views of its patches, with which an outline is filled.
    """

    area: float
    placings: list[np.ndarray]
    filling: np.ndarray


@dataclass(frozen=True)
class Pool:
    """The `features` (N, D) of one role. The other attributes name their rows.

    Attributes:
        normal: The normal patches, as (8 forms, patches).
        sheets: Mosaics of them that lie off the grid, as (sheets, side, side).
    """

    features: np.ndarray
    normal: np.ndarray
    sheets: np.ndarray
    lesions: list[Lesion]


def read_tissue(patches: Path, role: str) -> Tissue:
    names, share = ROLES[role]
    archives = [patches / f"{name}.zip" for name in names]
    normal = [pixels[~is_tumour] for pixels, is_tumour in map(read_patches, archives)]
    pieces = [piece for piece in read_pieces(archives) if piece.area >= _LEAST_AREA]
    return Tissue(np.concatenate(normal)[share], pieces[share])


def cached(file: Path, make: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
    """What `make(*arguments)` gives, which is kept in `file` so that a rebuild can resume."""
    if not file.exists():
        log.info("Making %s.", file)
        with atomic_write(file) as temporary, temporary.open("wb") as handle:
            np.save(handle, make(*arguments))
    return np.asarray(np.load(file))


def make_pool(tissue: Tissue, role: str, encode: Encode, cache: Path) -> Pool:
    seed, parts = list(ROLES).index(role), list[np.ndarray]()

    def rows_of(features: np.ndarray) -> np.ndarray:
        start = sum(map(len, parts))
        parts.append(features.astype(np.float32))
        return start + np.arange(len(features))

    def forms() -> np.ndarray:
        return np.concatenate([encode(turned(tissue.normal, form)) for form in range(8)])

    normal = rows_of(cached(cache / f"{role}-normal.npy", forms)).reshape(8, -1)
    sheets = rows_of(cached(cache / f"{role}-sheets.npy", _sheets, tissue, encode, seed))
    lesions = []
    for number, piece in enumerate(tissue.pieces):
        name, rng = f"{role}-piece-{number}", np.random.default_rng([seed, number])
        placed = cached(cache / f"{name}.npy", _placings, piece, tissue.normal, encode, rng)
        tiles = np.column_stack([placed[:, 1:3].astype(int), rows_of(placed[:, 3:])])
        placings = [tiles[placed[:, 0] == placing] for placing in range(PLACINGS)]
        filling = rows_of(cached(cache / f"{name}-filling.npy", _filling, piece, encode))
        lesions.append(Lesion(piece.area, placings, filling))
    return Pool(np.concatenate(parts), normal, sheets.reshape(-1, SHEET_SIDE, SHEET_SIDE), lesions)


def _sheets(tissue: Tissue, encode: Encode, seed: int) -> np.ndarray:
    rng, features = np.random.default_rng(seed), []
    for _ in range(_SHEETS):
        picture = normal_mosaic(tissue.normal, SHEET_SIDE, SHEET_SIDE, True, rng)
        features.append(encode(np.concatenate(as_tiles(picture))))
    return np.concatenate(features)


def _placings(
    piece: Piece, normal: np.ndarray, encode: Encode, rng: np.random.Generator
) -> np.ndarray:
    """A row for each tile that the piece reaches: the placing, x, y, and the tile's features."""
    rows = []
    for placing in range(PLACINGS):
        picture = surroundings(piece, normal, placing % 2 == 1, rng)
        reached = as_tiles(lay_piece(piece, picture, rng)).any(axis=(2, 3))
        y, x = np.nonzero(reached)
        features = encode(as_tiles(picture)[reached])
        rows.append(np.column_stack([np.full(len(x), placing), x, y, features]))
    return np.concatenate(rows).astype(np.float32)


def _filling(piece: Piece, encode: Encode) -> np.ndarray:
    count = len(piece.patches)
    views = np.random.default_rng(0).permutation(8 * count)[:_FILLING_VIEWS]
    return encode(np.stack([turned(piece.patches[view % count], view // count) for view in views]))
