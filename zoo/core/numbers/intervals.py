"""95% intervals from resampling."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

RESAMPLES = 1000
_SEED_STREAM = 1  # so that the seeds are drawn independently of the patients


class Estimate(TypedDict):
    """A figure and its 95% interval. An end is None if it has none, as is an undefined value."""

    value: float | None
    low: float | None
    high: float | None


def resample(count: int, stream: int = 0) -> np.ndarray:
    """Return how often each resample draws each unit: (1 + RESAMPLES, count).

    Row 0 is the original sample. The draws depend on the arguments alone, so two methods measured
    on the same units are paired. Draws from different streams are independent.
    """
    rng, chances = np.random.default_rng(stream), np.full(count, 1 / count)
    draws = np.ones((1 + RESAMPLES, count))
    for row in draws[1:]:
        row[:] = rng.multinomial(count, chances)
    return draws


class PatientBootstrap:
    """Resamples of some cases, in which each patient's cases are drawn together.

    Every patient is drawn, also one for whom a figure is undefined, and the order of the cases does
    not matter. So all figures, subgroups and models of the same patients are paired.

    Args:
        patients: Each case's patient.
    """

    def __init__(self, patients: Iterable[str]) -> None:
        names, self._of_case = np.unique(list(patients), return_inverse=True)
        self._draws = resample(len(names)) if len(names) else np.ones((1 + RESAMPLES, 0))

    def weights(
        self, cases: np.ndarray | slice = slice(None), resamples: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """How often each resample holds each case. Resample 0 is the sample as it is.

        Args:
            cases: The positions of the columns to return. By default, all.
            resamples: Likewise, of the rows.
        """
        return self._draws[resamples][:, self._of_case[cases]]

    @np.errstate(invalid="ignore")
    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of the cases' finite `values` in each resample, or NaN where it has none."""
        is_defined, patients = np.isfinite(values), self._draws.shape[1]
        totals = np.bincount(self._of_case, np.where(is_defined, values, 0), patients)
        counts = np.bincount(self._of_case, is_defined, patients)
        return self._draws @ totals / (self._draws @ counts)


@np.errstate(invalid="ignore")
def mean_over_seeds(values: np.ndarray) -> np.ndarray:
    """The mean of a figure (seeds, ..., 1 + RESAMPLES) over the seeds that have it.

    Each resample draws the seeds too, so that an interval includes the luck of training.
    """
    seeds_last = np.moveaxis(values, 0, -1)
    weights = resample(len(values), _SEED_STREAM) * np.isfinite(seeds_last)
    return np.nansum(weights * seeds_last, axis=-1) / weights.sum(axis=-1)


@np.errstate(invalid="ignore")
def mean_over_parts(values: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """The mean of a figure (parts, resamples) over the folds or findings that have it.

    A resample may miss a rare part, which then keeps its value in the sample, in column 0. Leaving
    it out would average other parts than the figure does, and the interval could miss the figure.

    Args:
        values: Each part's figure. It is NaN where it is undefined.
        sizes: The parts' weights. By default they are equal.
    """
    is_defined = np.isfinite(values[:, 0])
    parts = values[is_defined]
    weights = np.ones(len(parts)) if sizes is None else sizes[is_defined]
    is_drawn = np.isfinite(parts)
    mean = (weights[:, None] * np.where(is_drawn, parts, parts[:, :1])).sum(axis=0) / weights.sum()
    return np.where(is_drawn.any(axis=0), mean, np.nan)


def estimate(values: np.ndarray) -> Estimate:
    """Make an estimate from a figure's value for each row of `resample`, ignoring NaN resamples."""
    if not np.isfinite(values[0]):
        return {"value": None, "low": None, "high": None}
    defined = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(defined if len(defined) else values[0], [2.5, 97.5])
    return {"value": float(values[0]), "low": float(low), "high": float(high)}


def if_defined(value: float) -> float | None:
    """A figure as JSON and tables hold it, where one that is not finite is None."""
    return float(value) if np.isfinite(value) else None


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """`np.nanmean` over the first axis, without its warning where none is defined."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def format_estimate(figure: Estimate, sign: str = "") -> str:
    if figure["value"] is None:
        return "undefined"
    # A figure in a column's own units may be of any size.
    size = max(abs(figure["low"] or 0), abs(figure["high"] or 0), abs(figure["value"]))
    style = f"{sign}z" + (".1f" if size >= 100 else ".2e" if 0 < size < 1e-3 else ".3f")
    if figure["low"] is None:
        return format(figure["value"], style)
    return "{value:{style}} ({low:{style}} to {high:{style}})".format(**figure, style=style)
