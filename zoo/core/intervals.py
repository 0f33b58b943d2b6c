"""95% intervals from resampling."""

from typing import TypedDict

import numpy as np

RESAMPLES = 1000


class Estimate(TypedDict):
    """A figure and its 95% interval. All three are None if the figure is undefined."""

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


def estimate(values: np.ndarray) -> Estimate:
    """Make an estimate from a figure's value for each row of `resample`, ignoring NaN resamples."""
    if not np.isfinite(values[0]):
        return {"value": None, "low": None, "high": None}
    defined = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(defined if len(defined) else values[0], [2.5, 97.5])
    return {"value": float(values[0]), "low": float(low), "high": float(high)}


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
    return "{value:{style}} ({low:{style}} to {high:{style}})".format(**figure, style=style)
