"""Intervals, tests and ranks, where both the test patients and the training seeds vary.

A figure comes as (seeds, 1 + resamples): each seed's value in the sample, and then in each resample
of the patients. The patients' part of its error is that of the seeds' mean over the resamples. The
seeds' part is the standard error of their values. Resampling a few seeds would understate that, so
each part is scaled by its own Student's t, and the two are added in squares (Banerjee 1961).
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from zoo.core.numbers.intervals import Estimate, estimate

LEVEL = 0.05
_SMALLEST_P = 1e-12


def estimate_over_seeds(values: np.ndarray, patients: int) -> Estimate:
    """The mean of `values` and its 95% interval. With one seed, that is of the patients alone."""
    plain = estimate(values.mean(axis=0))
    value, low, high = plain["value"], plain["low"], plain["high"]
    if value is None or low is None or high is None or not _has_resamples(values, patients):
        return {"value": value, "low": None, "high": None}
    if len(values) == 1:
        return plain
    of_patients = _patient_factor(LEVEL, patients) / -special.ndtri(LEVEL / 2)
    of_seeds = _student(LEVEL, len(values)) * _seed_error(values)
    below, above = np.hypot(of_patients * np.array([value - low, high - value]), of_seeds).tolist()
    return {"value": value, "low": value - below, "high": value + above}


def p_value(differences: np.ndarray, patients: int) -> float | None:
    """The two-sided p-value of paired `differences`.

    It is None with one seed, which cannot tell a better method from a luckier seed.
    """
    mean = differences.mean(axis=0)
    if len(differences) < 2 or not (np.isfinite(mean[0]) and _has_resamples(differences, patients)):
        return None
    of_patients, of_seeds = np.nanstd(mean[1:]), _seed_error(differences)

    def excess(log_level: float) -> float:
        level = np.exp(log_level)
        margins = (
            _patient_factor(level, patients) * of_patients,
            _student(level, len(differences)) * of_seeds,
        )
        return abs(mean[0]) - np.hypot(*margins)

    if excess(0) <= _SMALLEST_P:
        return 1.0
    if excess(np.log(_SMALLEST_P)) >= 0:
        return _SMALLEST_P
    return float(np.exp(optimize.brentq(excess, np.log(_SMALLEST_P), 0, xtol=1e-6)))


@dataclass(frozen=True)
class Ranking:
    """Methods ranked over tasks, after Demšar 2006.

    Attributes:
        means: Each method's mean rank, where 1 is the best.
        critical_difference: Nemenyi's: mean ranks that are closer are not shown to differ.
        tasks: How many tasks were ranked.
    """

    means: dict[str, float]
    critical_difference: float
    tasks: int


def rank_methods(merits: dict[str, list[float]]) -> Ranking | None:
    """Rank each method's `merits` on the tasks, where higher is better. It needs two of each."""
    table = np.array(list(merits.values()))
    if len(table) < 2 or table.shape[1] < 2:
        return None
    methods, tasks = table.shape
    # Rounding keeps a tie from being broken by the order of a sum.
    means = stats.rankdata(-table.round(12), axis=0).mean(axis=1)
    quantile = stats.studentized_range.isf(LEVEL, methods, np.inf)
    difference = quantile * np.sqrt(methods * (methods + 1) / (12 * tasks))
    return Ranking(dict(zip(merits, means.tolist(), strict=True)), float(difference), tasks)


def _has_resamples(values: np.ndarray, patients: int) -> bool:
    return patients > 1 and bool(np.isfinite(values[:, 1:].mean(axis=0)).any())


def _patient_factor(level: float, patients: int) -> float:
    """What turns a bootstrap's standard error into a margin. Few patients make that too small."""
    return _student(level, patients) * np.sqrt(patients / (patients - 1))


def _student(level: float, count: int) -> float:
    """The two-sided quantile of Student's t, for the mean of `count` values."""
    return -special.stdtrit(count - 1, level / 2)


def _seed_error(values: np.ndarray) -> float:
    return values[:, 0].std(ddof=1) / np.sqrt(len(values))
