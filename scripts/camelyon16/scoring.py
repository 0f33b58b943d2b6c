"""The slides on which models are compared, and the figures that come of their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from scripts.camelyon16.aggregators import TARGET
from scripts.camelyon16.outlines import Outline
from scripts.camelyon16.pools import Pool
from scripts.camelyon16.slides import Slide, filled_outlines, normal_slides, real_lesions
from zoo.core.numbers.intervals import PatientBootstrap, estimate, format_estimate
from zoo.mil.network.bag_network import BagNetwork

FALSE_ALARMS = 0.08  # on validation, in the kind of normal slide that has most
_KINDS_FOR_THE_THRESHOLD = {400: 160, 1000: 100, 2000: 60, 8000: 20}  # tiles: slides from a pool
# For each size of slide in tiles: the placings of each piece, and the number of normal slides.
_SCORED = {400: (range(4), 100), 2000: (range(4, 8), 100), 8000: (range(8, 10), 50)}
_LARGE_TILES, _LARGE_SLIDES, _FILLED_TILES = 30_000, 20, 2000


@dataclass(frozen=True)
class Answers:
    """One model's probability of tumour for each slide of a `Trial`, and its threshold."""

    chances: np.ndarray
    threshold: float

    @property
    def called(self) -> np.ndarray:
        return self.chances >= self.threshold


class Trial:
    """Real lesions and normal slides of several sizes, and outlines filled from one piece."""

    def __init__(self, pool: Pool, outlines: Sequence[Outline]) -> None:
        groups = {("filled", _FILLED_TILES): filled_outlines(pool, outlines, _FILLED_TILES, 0)}
        for tiles, (placings, count) in _SCORED.items():
            groups["real", tiles] = real_lesions(pool, tiles, placings, seed=tiles)
            groups["normal", tiles] = normal_slides(pool, tiles, count, seed=tiles + 1)
        groups["large", _LARGE_TILES] = normal_slides(pool, _LARGE_TILES, _LARGE_SLIDES, seed=1)
        self.slides = [slide for group in groups.values() for slide in group]
        keys = [key for key, group in groups.items() for _ in group]
        self._kinds, self._tiles = map(np.array, zip(*keys, strict=True))
        self._pieces = np.array([str(slide.piece) for slide in self.slides])
        self.lesions = len(set(self._pieces[self._kinds == "real"]))

    def figures(self, answers: Answers) -> dict[str, str]:
        """The main figures. Real lesions and normal slides are those of the same sizes."""
        real, normal, called = self._kinds == "real", self._kinds == "normal", answers.called
        auc = roc_auc_score(real[real | normal], answers.chances[real | normal])
        return {
            "Real lesions found": self._by_piece(called, real),
            "False alarms": f"{called[normal].mean():.3f}",
            "Real lesions given under 1%": self._by_piece(answers.chances < 0.01, real),
            "AUC": f"{auc:.3f}",
            "Filled outlines found": self._by_piece(called, self._kinds == "filled"),
        }

    def by_size(self, answers: Answers) -> dict[str, str]:
        titles = {"real": "Found", "normal": "False alarms", "large": "False alarms"}
        return {
            f"{title}, {tiles:,} tiles": share(
                answers.called[(self._kinds == kind) & (self._tiles == tiles)]
            )
            for kind, title in titles.items()
            for tiles in np.unique(self._tiles[self._kinds == kind]).tolist()
        }

    def gain(self, answers: Answers, other: Answers) -> str:
        """The share of the real lesions that the `answers` find, less that of the `other` ones."""
        difference = answers.called.astype(float) - other.called
        return self._by_piece(difference, self._kinds == "real", "+")

    def _by_piece(self, values: np.ndarray, chosen: np.ndarray, sign: str = "") -> str:
        means = PatientBootstrap(self._pieces[chosen]).mean(values[chosen].astype(float))
        return format_estimate(estimate(means), sign)


@torch.no_grad()
def chances(network: BagNetwork, slides: Sequence[Slide]) -> np.ndarray:
    return np.array([network.estimate(network(slide.load()), TARGET)[1] for slide in slides])


def choose_threshold(network: BagNetwork, pools: Sequence[Pool]) -> np.ndarray:
    """The lowest at which no size of normal slide, on or off the grid, has too many alarms."""
    limits = []
    for tiles, count in _KINDS_FOR_THE_THRESHOLD.items():
        slides = [slide for pool in pools for slide in normal_slides(pool, tiles, count, seed=2)]
        on_and_off = chances(network, slides).reshape(-1, 2)
        limits.append(np.quantile(on_and_off, 1 - FALSE_ALARMS, axis=0))
    return np.asarray(np.max(limits))


def share(flags: np.ndarray) -> str:
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.0%})"


def side_by_side(columns: Mapping[str, Mapping[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of a table, from each column's figures by name."""
    names = next(iter(columns.values()))
    rows = [[name, *(own.get(name, "") for own in columns.values())] for name in names]
    return ["Figure", *columns], rows
