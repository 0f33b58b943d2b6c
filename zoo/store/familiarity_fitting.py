"""Learning a model's check of its input from the cases that it was trained on."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from zoo.core.errors import ZooError
from zoo.store.familiarity import (
    MOST_TILES_JUDGED,
    Familiarity,
    FamiliarityRecord,
    FeatureSpread,
    case_distance,
    levelled,
    sample_tiles,
)

Item = TypeVar("Item")

WITHHELD_SHARE, _UNKNOWN_TILE_SHARE = 0.02, 0.01
_WITHHELD_IF_HALF_IS_FOREIGN = 0.05  # at worst, whatever the foreign tiles are
# These bound the time and the memory, whatever the size of the cohort.
_MOST_CASES, _MOST_TILES_A_CASE, _MOST_NUMBERS = 1000, 32, 2**23
# The summary has far fewer numbers than the patients had, so none can be recovered from it.
_PATIENTS_A_DIRECTION, _MOST_DIRECTIONS = 6, 96
_ROWS_FOR_A_SCALE, _PARTS = 8, 10
_FEWEST_PATTERNS = 64  # an encoder has more features, and a row of measurements fewer
# A feature's least scale, as a share of the mean one. A pattern that few training pictures have
# would seem to vary little. One picture that has it would lie far out, and set a useless limit.
_LEAST_SCALE, _LEAST_SCALE_OF_A_PATTERN = 0.05, 1.0
_LARGEST_LOGARITHM = 50  # keeps the limit of two very different cases a finite number


def sample_cases(cases: Sequence[Item], most: int = _MOST_CASES) -> list[Item]:
    """As many of the `cases` as a check learns from, in order, and always the same ones."""
    return [cases[at] for at in sample_tiles(np.arange(len(cases)), most).tolist()]


def fit_familiarity(
    cases: Any, patients: Sequence[str], read: Callable[[Any], Any], pooled: bool
) -> Familiarity | None:
    """The check for these `cases`, or None if there are too few to tell how they differ.

    Each case's distance is taken from a summary that leaves its patient out, since a summary
    always lies nearer to the cases that made it. The arguments are `Model.learn_familiarity`'s.
    """
    if len(cases) != len(patients):
        raise ZooError(f"There are {len(cases)} cases and {len(patients)} patients: give one each.")
    if len(chosen := sample_cases(range(len(cases)))) < 2:
        return None
    names, codes = np.unique([patients[at] for at in chosen], return_inverse=True)
    if len(names) == 1:  # one patient's cases can only be compared with each other
        codes = np.arange(len(chosen))

    def tiles_of(number: int) -> np.ndarray:
        return np.atleast_2d(np.asarray(read(cases[chosen[number]]), np.float32))

    samples = [_sample(tiles_of(number), len(chosen)) for number in range(len(chosen))]
    if are_patterns := all(map(_counts_patterns, samples)):
        samples = list(map(levelled, samples))
    fit_spread = partial(
        _fit_spread,
        most_directions=min(_MOST_DIRECTIONS, len(names) // _PATIENTS_A_DIRECTION),
        least_scale=_LEAST_SCALE_OF_A_PATTERN if are_patterns else _LEAST_SCALE,
    )
    parts, tile_distances = codes % _PARTS, {}
    for part in np.unique(parts):
        others = [samples[number] for number in np.flatnonzero(parts != part)]
        spread = fit_spread(others)
        for number in np.flatnonzero(parts == part).tolist():
            tiles = sample_tiles(tiles_of(number), MOST_TILES_JUDGED)
            tile_distances[number] = spread.distances(levelled(tiles) if are_patterns else tiles)
    of_tiles = [tile_distances[number] for number in range(len(chosen))]
    tile_limit = float(np.quantile(np.concatenate(of_tiles), 1 - _UNKNOWN_TILE_SHARE))
    quartiles, medians = (
        np.array([case_distance(own, tile_limit, share) for own in of_tiles])
        for share in (0.25, 0.5)
    )
    # Foreign tiles may be too near to be set aside. If they are half of a case, its lower quartile
    # rises at most to the median of its own tiles, and the limit must leave room for that.
    least = _limit(medians, codes, _WITHHELD_IF_HALF_IS_FOREIGN)
    if pooled:  # any one of a patient's cases withholds the answer that they share
        quartiles = np.array([quartiles[codes == code].max() for code in np.unique(codes)])
        codes = np.unique(codes)
    record = FamiliarityRecord(
        measure="levelled" if are_patterns else "tiles",
        limit=max(least, _limit(quartiles, codes, WITHHELD_SHARE)),
        usual_share=WITHHELD_SHARE,
        tile_limit=tile_limit,
    )
    return Familiarity(record, fit_spread(samples))


def _sample(tiles: np.ndarray, cases: int) -> np.ndarray:
    """One case's share of the tiles that are summarised, among that many `cases`."""
    if tiles.ndim != 2 or not tiles.size or not np.isfinite(tiles).all():
        raise ZooError("A case's features must be finite numbers, of shape (D,) or (N, D).")
    share = _MOST_NUMBERS // (cases * tiles.shape[1])
    return sample_tiles(tiles, max(1, min(share, _MOST_TILES_A_CASE))).copy()


def _counts_patterns(sample: np.ndarray) -> bool:
    """Whether it is one picture's features from a rectified network, such as a ResNet."""
    return len(sample) == 1 and sample.size >= _FEWEST_PATTERNS and bool(sample.min() >= 0)


def _fit_spread(
    samples: Sequence[np.ndarray], most_directions: int, least_scale: float
) -> FeatureSpread:
    from sklearn.utils.extmath import randomized_svd

    offsets = np.concatenate(samples)
    rows, width = offsets.shape
    centre = offsets.mean(axis=0, dtype=np.float64).astype(np.float32)
    offsets -= centre
    scale, count = np.ones(width), min(most_directions, width - 1)
    if rows >= _ROWS_FOR_A_SCALE:  # the spread of only a few cases would give them away
        spread = offsets.std(axis=0)
        scale = spread.clip(least_scale * spread.mean() or 1)
        offsets /= scale
    lengths, directions = np.empty(0), np.empty((0, width))
    if count:
        _, lengths, directions = randomized_svd(offsets, count, n_iter=2, random_state=0)
    total = np.einsum("ij,ij->", offsets, offsets, dtype=np.float64)
    beside = (total - np.square(lengths, dtype=np.float64).sum()) / (width - count)
    variances = np.append(lengths**2, beside).clip(1e-6 * total / width or 1e-12) / max(1, rows - 1)
    parts = centre, scale, directions, variances, [1, 1, 0]
    return FeatureSpread(*(np.ascontiguousarray(part, np.float32) for part in parts))


def _limit(distances: np.ndarray, patients: np.ndarray, share: float) -> float:
    """The distance that this `share` of new patients' cases exceed. `patients` count from 0."""
    level, count = 1 - share, patients.max() + 1
    rank = min(len(distances), math.ceil((len(distances) + 1) * level))
    observed = float(np.sort(distances)[rank - 1])
    if (count + 1) * level <= count:
        return observed
    # Even the furthest of so few patients is exceeded too often, so the limit must reach beyond.
    bound = _prediction_bound(np.log(distances.clip(1e-6)), patients, level)
    return max(observed, math.exp(min(bound, _LARGEST_LOGARITHM)))


def _prediction_bound(values: np.ndarray, patients: np.ndarray, level: float) -> float:
    """Student's bound, which a value of a new patient stays under with probability `level`.

    One patient's values are alike, so the degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtrit

    means = np.bincount(patients, values) / np.bincount(patients)
    count, between = len(means), means.var(ddof=1)
    within = np.mean((values - means[patients]) ** 2)
    if not (variance := between + within):
        return float(means.mean())
    freedom = variance**2 / (between**2 / (count - 1) + within**2 / max(1, len(values) - count))
    return float(means.mean() + stdtrit(freedom, level) * math.sqrt(variance + between / count))
