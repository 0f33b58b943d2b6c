"""A model's check of its input: how unlike the training cases a case is.

A case is the features of its tiles, as (N, D). A single image counts as a case of one tile.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from zoo.core.errors import ZooError, first_line
from zoo.core.settings.schema import Schema

FILE = "familiarity.safetensors"
MOST_TILES_JUDGED = 2048  # more would not move a quartile
_LEAST_KNOWN_SHARE = 0.25


class FamiliarityRecord(Schema):
    """The `familiarity` section of a model's `config.json`.

    Attributes:
        measure: Whether a case's distance is that of its nearer tiles, or of its tiles' mean.
            "roots" is "tiles" over the square roots of the features, which evens out the spread
            of those that count a pattern and are often near 0. "levelled" is "tiles" over their
            `levelled` form. With "furthest", a case is as far out as its most unusual feature.
        limit: The distance above which a case is unfamiliar.
        usual_share: The share of cases like the training ones that the limit was set to withhold.
        tile_limit: The distance above which a tile is unknown, and is set aside.
        screens_tiles: Whether a slide model also keeps the unknown tiles out of its answer.
    """

    measure: Literal["tiles", "roots", "levelled", "furthest", "mean"]
    limit: NonNegativeFloat
    usual_share: float = Field(gt=0, lt=1)
    tile_limit: NonNegativeFloat | None = None
    screens_tiles: bool = False


def familiarity_facts(record: FamiliarityRecord | None) -> Mapping[str, str]:
    """The row of a model's card that describes its check, if it has one."""
    if record is None:
        return {}
    facts = {
        "Unfamiliar": f"The answer is withheld above a distance of {record.limit:.2f} from the "
        f"cases that it knows, which up to about {record.usual_share:.0%} of such cases exceed"
    }
    if record.screens_tiles and record.tile_limit is not None:
        facts["Unknown tiles"] = (
            f"A tile above a distance of {record.tile_limit:.2f} is left out of the answer"
        )
    return facts


@dataclass(frozen=True)
class FeatureSpread:
    """A Mahalanobis distance whose covariance is shrunk: a few directions, and one spread beside.

    Attributes:
        centre: The mean of the training features, as (D,).
        scale: The spread of each feature, as (D,).
        directions: Those in which the features differ most, as (K, D).
        variances: Along each direction and, last, along any other, as (K + 1,).
        trend: For the measure "mean". A small bag's mean is noisy, and so lies further out. Its
            distance is divided by `(tiles / most) ** power`, for `tiles` between two limits. This
            is (least, most, power).
    """

    centre: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    variances: np.ndarray
    trend: np.ndarray

    def distances(self, vectors: np.ndarray) -> np.ndarray:
        """The distance of one vector (D,), or of each of (N, D). A typical one is near 1."""
        offsets = (vectors.astype(np.float64) - self.centre) / self.scale
        along = offsets @ self.directions.T
        beside = ((offsets - along @ self.directions) ** 2).sum(axis=-1)
        squares = (along**2 / self.variances[:-1]).sum(axis=-1) + beside / self.variances[-1]
        return np.sqrt(squares / len(self.centre))

    def furthest(self, vectors: np.ndarray) -> np.ndarray:
        """For each of `vectors` (N, D), how many spreads its most unusual feature lies out."""
        return np.asarray(np.abs((vectors - self.centre) / self.scale).max(axis=-1))

    def whitening(self) -> np.ndarray:
        """The (D, D) matrix that turns an offset from the centre into a vector of its distance."""
        width, weights = len(self.centre), self.variances.astype(np.float64) ** -0.5
        along = self.directions.T * (weights[:-1] - weights[-1]) @ self.directions
        matrix = (along + weights[-1] * np.eye(width)) / self.scale[:, None]
        return np.asarray(matrix / np.sqrt(width))

    def distance_of_mean(self, tiles: np.ndarray) -> float:
        least, most, power = self.trend.tolist()
        allowance = (np.clip(len(tiles), least, most) / most) ** power
        return float(self.distances(tiles.mean(axis=0, dtype=np.float64)) / allowance)


@dataclass(frozen=True)
class Familiarity:
    """A model's check: the summary of its training features, and the limits that go with it."""

    record: FamiliarityRecord
    spread: FeatureSpread

    @classmethod
    def read(cls, record: FamiliarityRecord, path: Path) -> Self:
        try:
            return cls(record, FeatureSpread(**load_file(path)))
        except (OSError, SafetensorError, TypeError) as error:
            cause = first_line(error)
            raise ZooError(f"{path} is missing or damaged ({cause}). Copy it again.") from error

    def write(self, path: Path) -> None:
        path.write_bytes(save(asdict(self.spread)))

    def judge(self, features: np.ndarray) -> tuple[bool, float]:
        """Whether the case with these `features`, (D,) or (N, D), is unfamiliar, and how far."""
        tiles, width = np.atleast_2d(features), len(self.spread.centre)
        if tiles.shape[1:] != (width,) or not len(tiles):
            raise ZooError(
                f"The model's check takes features of shape ({width},) or (N, {width}), and "
                f"these are {features.shape}."
            )
        if self.record.measure == "mean":
            distance = self.spread.distance_of_mean(tiles)
        else:
            distances = self.tile_distances(sample_tiles(tiles, MOST_TILES_JUDGED))
            distance = case_distance(distances, self.record.tile_limit)
        return distance > self.record.limit, distance

    def tile_distances(self, tiles: np.ndarray) -> np.ndarray:
        match self.record.measure:
            case "furthest":
                return self.spread.furthest(tiles)
            case "levelled":
                return self.spread.distances(levelled(tiles))
            case "roots":
                return self.spread.distances(roots(tiles))
            case _:
                return self.spread.distances(tiles)


def roots(features: np.ndarray) -> np.ndarray:
    """The square root of each number's size, with its sign."""
    return np.asarray(np.copysign(np.sqrt(np.abs(features)), features))


def levelled(features: np.ndarray) -> np.ndarray:
    """The `roots` of each vector, scaled so that its length is the square root of what it was.

    A foreign picture often stirs an encoder only weakly, and so lies near the middle of the
    familiar ones. Which features it stirs then tells more than how much, though both count.
    """
    rooted = roots(features)
    lengths = np.linalg.norm(rooted, axis=-1, keepdims=True)
    return np.asarray(rooted / np.sqrt(lengths.clip(1e-12)))


def case_distance(distances: np.ndarray, tile_limit: float | None, share: float = 0.25) -> float:
    """The distance that this `share` of a case's known tiles lie within: their lower quartile.

    Unknown tiles, such as fat or ink, are set aside unless under a quarter would be left.
    """
    known = distances if tile_limit is None else distances[distances <= tile_limit]
    has_enough = len(known) >= _LEAST_KNOWN_SHARE * len(distances)
    return float(np.quantile(known if has_enough else distances, share))


def sample_tiles(tiles: np.ndarray, most: int) -> np.ndarray:
    """At most that many of the rows of `tiles`, and always the same ones."""
    if len(tiles) <= most:
        return tiles
    return tiles[np.sort(np.random.default_rng(0).choice(len(tiles), most, replace=False))]
