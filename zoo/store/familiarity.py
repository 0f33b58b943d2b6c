"""How unlike its training slides a slide is, judged by the mean of its tiles' features.

A single image counts as a slide of one tile.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from zoo.core.errors import ZooError, first_line

FILE = "familiarity.safetensors"
FLAGGED_SHARE = 0.05
# The summary has far fewer numbers than the slides had, so no slide can be recovered from it.
_PATIENTS_A_DIRECTION, _MOST_DIRECTIONS = 8, 96
_PARTS, _SLIDES_FOR_A_TREND = 5, 40


@dataclass(frozen=True)
class Familiarity:
    """A Mahalanobis distance whose covariance is shrunk: a few directions, and one spread beside.

    Attributes:
        centre: The mean of the slides' means, as (D,).
        scale: The spread of each feature's mean, as (D,).
        directions: Those in which the slides differ most, as (K, D).
        variances: Along each direction and, last, along any other, as (K + 1,).
        trend: A small bag's mean is noisy, and so lies further out. Distances are divided by
            `(tiles / most) ** power`, for `tiles` between two limits. This is (least, most, power).
    """

    centre: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    variances: np.ndarray
    trend: np.ndarray

    @classmethod
    def fit(cls, means: np.ndarray, patients: int) -> Self:
        """From the (slides, D) `means` of that many `patients`."""
        slides, dim = means.shape
        count = min(_MOST_DIRECTIONS, patients // _PATIENTS_A_DIRECTION, dim - 1)
        centre, spread = means.mean(axis=0), means.std(axis=0)
        scale = spread.clip(0.05 * spread.mean() or 1) if count else np.ones(dim)
        _, lengths, directions = np.linalg.svd((means - centre) / scale, full_matrices=False)
        spreads = lengths**2 / max(1, slides - 1)
        variances = np.append(spreads[:count], spreads[count:].sum() / (dim - count))
        variances = variances.clip(1e-6 * spreads.mean() or 1e-12)
        parts = centre, scale, directions[:count], variances, [1, 1, 0]
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**load_file(path))
        except (OSError, SafetensorError, TypeError) as error:
            cause = first_line(error)
            raise ZooError(f"{path} is missing or damaged ({cause}). Copy it again.") from error

    def write(self, path: Path) -> None:
        path.write_bytes(save(asdict(self)))

    def distance(self, means: np.ndarray, tiles: np.ndarray | int) -> np.ndarray:
        """Of one mean (D,) of that many `tiles`, or of several. A typical slide's is near 1."""
        offsets = (means.astype(np.float64) - self.centre) / self.scale
        along = offsets @ self.directions.T
        beside = ((offsets - along @ self.directions) ** 2).sum(axis=-1)
        squares = (along**2 / self.variances[:-1]).sum(axis=-1) + beside / self.variances[-1]
        return np.sqrt(squares / len(self.centre)) / self.allowance(tiles)

    def allowance(self, tiles: np.ndarray | int) -> np.ndarray:
        """How much further out than a large bag one of this many `tiles` is expected to lie."""
        least, most, power = self.trend.tolist()
        return (np.clip(tiles, least, most) / most) ** power


def summarise(
    means: np.ndarray, tiles: np.ndarray, patients: Sequence[str]
) -> tuple[Familiarity, float]:
    """The summary of these slides, and the distance that 5% of new patients' slides exceed.

    Each slide's distance is taken from a summary that leaves its patient out, since a summary
    always lies nearer to the slides that made it.
    """
    names, codes = np.unique(patients, return_inverse=True)
    parts, distances = codes % _PARTS, np.empty(len(means))
    for part in np.unique(parts):
        own = parts == part
        others = ~own if len(names) > 1 else own
        partial = Familiarity.fit(means[others], len(set(codes[others])))
        distances[own] = partial.distance(means[own], tiles[own])
    summary = Familiarity.fit(means, len(names))
    if len(means) >= _SLIDES_FOR_A_TREND and np.ptp(tiles):
        power = np.polyfit(np.log(tiles), np.log(distances.clip(1e-6)), 1)[0].clip(-0.5, 0)
        limits = 2 ** np.log2(np.quantile(tiles, [0.01, 0.9])).round()  # no one slide's count
        summary = replace(summary, trend=np.array([*limits, power], np.float32))
    rank = min(len(means), math.ceil((len(means) + 1) * (1 - FLAGGED_SHARE)))
    return summary, float(np.sort(distances / summary.allowance(tiles))[rank - 1])
