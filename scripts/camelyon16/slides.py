"""Slides as bags: normal tiles, with one real piece of tumour or an outline filled from one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.datasets.pcam import PATCH_SIZE
from scripts.camelyon16.outlines import Outline
from scripts.camelyon16.pools import PLACINGS, SHEET_SIDE, Pool
from zoo.slides.features.bags import Bag

LEAST_SCORED_AREA = 2  # in tiles
_MOST_FILLED_TILES = 1000  # a larger outline is cut down to the tiles around one of them
_STRAYS = (2e-4, 2e-2)  # the share of a slide's tiles that are scattered tumour patches


@dataclass(frozen=True)
class Slide:
    """A rectangle of tiles.

    Attributes:
        rows: For each tile, its row of the pool's features.
        piece: The number of its lesion in the pool, or None for a normal slide.
    """

    pool: Pool
    rows: np.ndarray
    piece: int | None = None

    @property
    def target(self) -> int:
        return int(self.piece is not None)

    def load(self) -> Bag:
        corners = np.argwhere(np.ones(self.rows.shape))[:, ::-1] * PATCH_SIZE
        return Bag(self.pool.features[self.rows.ravel()], corners, PATCH_SIZE)


def mixed_slides(
    pool: Pool, outlines: Sequence[Outline], tiles: tuple[int, int], count: int, seed: int
) -> list[Slide]:
    """Slides to learn from, of between so many `tiles`. Every other one has a lesion.

    Two in three lesions are real pieces. Half of all slides have stray tumour patches as decoys,
    since another laboratory's normal tissue will look more suspicious than this does.
    """
    rng, slides = np.random.default_rng(seed), []
    fillings = np.concatenate([lesion.filling for lesion in pool.lesions])
    for number in range(count):
        placing, piece = int(rng.integers(PLACINGS)), number // 2 % len(pool.lesions)
        rows = _normal_rows(pool, round(_log_uniform(rng, tiles)), placing, rng)
        if rng.random() < 0.5:
            is_stray = rng.random(rows.shape) < _log_uniform(rng, _STRAYS)
            rows[is_stray] = rng.choice(fillings, is_stray.sum())
        if number % 2 == 0:
            slides.append(Slide(pool, rows))
            continue
        lesion = pool.lesions[piece]
        laid = lesion.placings[placing]
        if rng.random() < 1 / 3:
            laid = _filled(outlines[int(rng.integers(len(outlines)))], lesion.filling, rng)
        slides.append(Slide(pool, _with_lesion(rows, laid, rng), piece))
    return slides


def real_lesions(pool: Pool, tiles: int, placings: range, seed: int) -> list[Slide]:
    """A slide of about that many `tiles` for each of the `placings` of each piece that counts."""
    rng = np.random.default_rng(seed)
    return [
        Slide(pool, _with_lesion(_normal_rows(pool, tiles, at, rng), own.placings[at], rng), piece)
        for piece, own in enumerate(pool.lesions)
        if own.area >= LEAST_SCORED_AREA
        for at in placings
    ]


def normal_slides(pool: Pool, tiles: int, count: int, seed: int) -> list[Slide]:
    rng = np.random.default_rng(seed)
    return [Slide(pool, _normal_rows(pool, tiles, number, rng)) for number in range(count)]


def filled_outlines(pool: Pool, outlines: Sequence[Outline], tiles: int, seed: int) -> list[Slide]:
    """A slide for each piece, with an outline that is filled from that piece alone."""
    rng, slides = np.random.default_rng(seed), []
    for piece, lesion in enumerate(pool.lesions):
        laid = _filled(outlines[piece % len(outlines)], lesion.filling, rng)
        rows = _with_lesion(_normal_rows(pool, tiles, piece, rng), laid, rng)
        slides.append(Slide(pool, rows, piece))
    return slides


def _normal_rows(pool: Pool, tiles: int, placing: int, rng: np.random.Generator) -> np.ndarray:
    """A square of about that many `tiles`. As in the pool, odd placings lie off the grid."""
    side = round(np.sqrt(tiles))
    if placing % 2 == 0:
        return np.asarray(rng.choice(pool.normal.ravel(), (side, side)))
    across = math.ceil(side / SHEET_SIDE)
    sheets = pool.sheets[rng.integers(len(pool.sheets), size=(across, across))]
    return np.array(sheets.swapaxes(1, 2).reshape(across * SHEET_SIDE, -1)[:side, :side])


def _filled(outline: Outline, filling: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cells = outline.tiles(rng)
    nearest = np.linalg.norm(cells - rng.choice(cells), axis=1).argsort(kind="stable")
    cells = cells[nearest[:_MOST_FILLED_TILES]]
    return np.column_stack([cells, rng.choice(filling, len(cells))])


def _with_lesion(rows: np.ndarray, laid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rows` with the tiles `laid` (x, y and row) at its centre. What does not fit is cut off."""
    # The centre is one of the lesion's own tiles, since an outline's parts may lie far apart.
    cells = laid[:, :2] - rng.choice(laid[:, :2]) + len(rows) // 2
    fits = ((cells >= 0) & (cells < len(rows))).all(axis=1)
    rows[cells[fits, 1], cells[fits, 0]] = laid[fits, 2]
    return rows


def _log_uniform(rng: np.random.Generator, limits: tuple[float, float]) -> float:
    return float(np.exp(rng.uniform(*np.log(limits))))
