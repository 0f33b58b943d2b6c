"""Tile AUC, Dice and FROC over a cohort, once for each resample of its patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.core.numbers.intervals import PatientBootstrap
from zoo.slides.annotations.lesions import FALSE_ALARM_RATES, Detections

_BINS = 4096  # of the tile scores, so that millions of tiles can be resampled


@dataclass(frozen=True)
class HeatmapOverlap:
    """One slide's heatmap beside its annotations. Areas are in tiles."""

    patient: str
    inside: np.ndarray  # the scores of the tiles that are at least half marked
    outside: np.ndarray  # those of the others
    coloured: float  # the area that the heatmap colours
    marked: float
    both: float
    detections: Detections | None  # None if the slide's resolution is not known


def resample_overlap(slides: Sequence[HeatmapOverlap]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The tile AUC and Dice for each resample, and how often each resample holds each slide."""
    draws = PatientBootstrap(slide.patient for slide in slides).weights()
    return {"tile_auc": tile_auc(slides, draws), "dice": dice(slides, draws)}, draws


@np.errstate(invalid="ignore")
def tile_auc(slides: Sequence[HeatmapOverlap], draws: np.ndarray) -> np.ndarray:
    """The AUC over the tiles of all slides together, for each resample."""
    scores = np.concatenate([part for one in slides for part in (one.inside, one.outside)])
    edges = np.unique(np.sort(scores)[:: math.ceil(len(scores) / _BINS)])

    def counts(parts: Sequence[np.ndarray]) -> np.ndarray:
        # A score that equals an edge has a bin of its own, so that many equal scores stay exact.
        bins = (edges.searchsorted(part) + edges.searchsorted(part, "right") for part in parts)
        return draws @ np.array([np.bincount(own, minlength=2 * len(edges) + 1) for own in bins])

    inside, outside = (
        counts([one.inside for one in slides]),
        counts([one.outside for one in slides]),
    )
    wins = (inside * (outside.cumsum(axis=1) - outside / 2)).sum(axis=1)
    return wins / (inside.sum(axis=1) * outside.sum(axis=1))


@np.errstate(invalid="ignore")
def dice(slides: Sequence[HeatmapOverlap], draws: np.ndarray) -> np.ndarray:
    """Dice of the areas summed over all slides, so false alarms on clear slides count."""
    both, total = np.array([(one.both, one.coloured + one.marked) for one in slides]).T
    return 2 * (draws @ both) / (draws @ total)


@np.errstate(invalid="ignore")
def froc_curve(found: Sequence[Detections], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false alarms a slide and the share of lesions found, as the threshold falls."""
    scores = np.concatenate([part for one in found for part in (one.lesions, one.false_alarms)])
    sizes = [len(part) for one in found for part in (one.lesions, one.false_alarms)]
    of_slide, is_false = np.divmod(np.repeat(np.arange(len(sizes)), sizes), 2)
    counted = weights[of_slide]
    lesions, is_peak = counted[is_false == 0].sum(), np.isfinite(scores)
    _, of_threshold = np.unique(-scores[is_peak], return_inverse=True)
    alarms, hits = (
        np.append(0, np.bincount(of_threshold, (counted * kind)[is_peak]).cumsum())
        for kind in (is_false, 1 - is_false)
    )
    return alarms / weights.sum(), hits / lesions


def sensitivities(found: Sequence[Detections], draws: np.ndarray) -> np.ndarray:
    """The share of lesions found at each of the challenge's rates: (1 + resamples, rates)."""
    # False alarms beyond several times the highest rate reach no figure, and are the most by far.
    alarms = np.sort(np.concatenate([one.false_alarms for one in found]))[::-1]
    enough = 4 * int(FALSE_ALARM_RATES[-1]) * len(found)
    least = alarms[enough] if len(alarms) > enough else -np.inf
    kept = [
        Detections(
            np.where(one.lesions >= least, one.lesions, -np.inf),
            one.false_alarms[one.false_alarms >= least],
        )
        for one in found
    ]
    return np.array([np.interp(FALSE_ALARM_RATES, *froc_curve(kept, row)) for row in draws])
