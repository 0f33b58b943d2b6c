"""The true downsample of each level, where the levels' sizes may mislead.

Some writers pad a level to whole tiles. The ratio of two sizes is then not the downsample, and the
overview would show tissue where the level that is read has glass. So the pixels are compared.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.core.progress import log
from zoo.slides.reading.pyramid import Level, on_white

_PATCH = 32  # the side of the squares that are compared, in pixels of the coarser level
_PATCHES = 5
_BLOCK, _BLOCKS_ACROSS = 512, 4  # how much of a level is searched for them
_LARGEST_STEP = 32  # between two levels
_AGREEMENT = 0.4  # the least correlation of two levels that show the same place
_CLEARLY_BETTER = 0.02

Point = tuple[float, float]


def true_downsamples(levels: Sequence[Level], stated: Sequence[float], path: Path) -> list[float]:
    """The downsample of each level, up to the first one that shows something else.

    Args:
        levels: From the finest to the coarsest.
        stated: The downsamples that their sizes imply. They are returned if they are right.
        path: The slide, for a warning.
    """
    if not any(_is_suspect(*pair) for pair in pairwise(levels)):
        return list(stated)
    steps: list[float | None] = []
    stated_steps = [coarser / finer for finer, coarser in pairwise(stated)]
    places: list[Point] = []
    # The coarsest level is small enough to search, and says where to look in the next.
    for (finer, coarser), said in reversed(list(zip(pairwise(levels), stated_steps, strict=True))):
        places = places or _detailed_places(coarser)
        steps.insert(0, step := _true_step(finer, coarser, said, places))
        places = [(x * step, y * step) for x, y in places] if step else []
    downsamples = [1.0]
    for number, step in enumerate(steps, 1):
        if step is None:
            log.warning(
                "%s: level %d does not match the finer ones, so only those are read.", path, number
            )
            break
        is_as_stated = steps[:number] == stated_steps[:number]
        downsamples.append(stated[number] if is_as_stated else downsamples[-1] * step)
    return downsamples


def implied_downsample(finest: Level, level: Level) -> float:
    """The ratio of their sizes, as a whole number if rounding explains the rest."""
    ratio = (finest.size[0] / level.size[0] + finest.size[1] / level.size[1]) / 2
    return float(round(ratio)) if _fits(finest, level, max(1, round(ratio))) else ratio


def _fits(finer: Level, coarser: Level, step: float) -> bool:
    return all(abs(a / step - b) < 1.5 for a, b in zip(finer.size, coarser.size, strict=True))


def _keeps_shape(finer: Level, coarser: Level) -> bool:
    return _fits(finer, coarser, max(finer.size) / max(coarser.size))


def _is_suspect(finer: Level, coarser: Level) -> bool:
    tile, size = coarser.tile, coarser.size
    in_whole_tiles = tile is not None and size[0] % tile[0] == size[1] % tile[1] == 0
    return in_whole_tiles or not _keeps_shape(finer, coarser)


def _true_step(finer: Level, coarser: Level, said: float, places: Sequence[Point]) -> float | None:
    """The ratio under which the two levels agree at `places`, or None if there is none."""
    if not places:  # there is only glass to compare
        return said if _keeps_shape(finer, coarser) else None
    scores = {step: _agreement(finer, coarser, step, places) for step in _steps(finer, coarser)}
    as_said = scores[said] if said in scores else _agreement(finer, coarser, said, places)
    best = max(scores, key=scores.__getitem__, default=said)
    # Whole numbers are far likelier than a ratio that changes the shape.
    margin = _CLEARLY_BETTER if _keeps_shape(finer, coarser) else -_CLEARLY_BETTER
    if scores.get(best, 0) >= max(_AGREEMENT, as_said + margin):
        return best
    return said if as_said >= _AGREEMENT and _keeps_shape(finer, coarser) else None


def _steps(finer: Level, coarser: Level) -> Iterator[float]:
    """The whole ratios that the sizes allow, if either level may be padded by up to two tiles."""
    for step in range(2, _LARGEST_STEP + 1):
        spare = (coarser.size[axis] - finer.size[axis] / step for axis in (0, 1))
        limits = zip(spare, finer.tile or (0, 0), coarser.tile or (0, 0), strict=True)
        if all(-2 * a / step - 1.5 < extra < 2 * b + 1.5 for extra, a, b in limits):
            yield float(step)


def _agreement(finer: Level, coarser: Level, step: float, places: Sequence[Point]) -> float:
    """The median correlation of the two levels over the squares centred at `places`."""
    correlations = []
    for x, y in places:
        left, top = (max(0, round(centre - _PATCH / 2)) for centre in (x, y))
        corner, side = (round(left * step), round(top * step)), round(_PATCH * step)
        if corner[0] >= finer.size[0] or corner[1] >= finer.size[1]:
            correlations.append(0.0)
            continue
        seen = _grey(coarser, left, top, _PATCH)
        expected = _grey(finer, *corner, side).resize(seen.size, Image.Resampling.BOX)
        one, other = np.asarray(seen, float), np.asarray(expected, float)
        one, other = one - one.mean(), other - other.mean()
        spread = np.linalg.norm(one) * np.linalg.norm(other)
        correlations.append((one * other).sum() / spread if spread else 0)
    return float(np.median(correlations))


def _detailed_places(level: Level) -> list[Point]:
    """The centres of the squares with the most detail. Far ones show a wrong ratio best."""
    starts = []
    for side in level.size:
        count = min(_BLOCKS_ACROSS, math.ceil(side / _BLOCK))
        starts.append([max(_BLOCK, side // count) * block for block in range(count)])
    found, across = [], _BLOCK // _PATCH
    for left, top in product(*starts):
        grey = np.asarray(_grey(level, left, top, _BLOCK), np.int16)
        squares = grey.reshape(across, _PATCH, across, _PATCH).swapaxes(1, 2)
        # The straight edge of the padding has steps in one direction only, and they are clipped.
        steps = (np.abs(np.diff(squares, axis=axis)).clip(0, 8).mean((2, 3)) for axis in (2, 3))
        detail = np.minimum(*steps) * (squares.std(axis=(2, 3)) > 3)
        for row, column in np.argwhere(detail > 0.5).tolist():
            x, y = left + (column + 0.5) * _PATCH, top + (row + 0.5) * _PATCH
            found.append((detail[row, column], x, y))
    most = max(found, default=(0,))[0]
    best = [(x, y) for detail, x, y in found if detail >= most / 2]
    best.sort(key=sum, reverse=True)
    # They are spread over the far half, since the very last may hold the edge of the padding.
    return best[:: max(1, len(best) // (2 * _PATCHES))][:_PATCHES]


def _grey(level: Level, x: int, y: int, side: int) -> Image.Image:
    return on_white(level.read(x, y, side, side)).convert("L")
