"""A benchmark's tests keep their level when both the patients and the seeds vary."""

import numpy as np
import pytest
from scipy import stats

from zoo.cohort.splits.training_share import patients_in_share
from zoo.core.numbers.holm import holm
from zoo.core.numbers.intervals import estimate, resample
from zoo.runs.benchmark.results.statistics import (
    LEVEL,
    estimate_over_seeds,
    p_value,
    rank_methods,
)


def simulated(rng, draws, seeds, seed_luck, patient_luck, methods=5):
    """Each method's figure, as the mean of the patients' scores: (methods, seeds, resamples).

    All methods are equally good. A seed shifts every patient, and so no resample can show it.
    """
    patients = draws.shape[1]
    scores = rng.normal(size=patients) + rng.normal(0, seed_luck, (methods, seeds, 1))
    scores += rng.normal(0, patient_luck, (methods, 1, patients))
    scores += rng.normal(0, 0.05, (methods, seeds, patients))
    return scores @ draws.T / patients


@pytest.mark.parametrize(
    ("seeds", "patients", "seed_luck", "patient_luck"),
    [(2, 40, 1, 0), (2, 40, 0.1, 0.2), (3, 40, 1, 0), (5, 40, 0.1, 0.3), (3, 4, 0, 1)],
)
def test_five_equal_methods_are_seldom_called_different(seeds, patients, seed_luck, patient_luck):
    rng, draws, rounds = np.random.default_rng(0), resample(patients)[:201], 200
    called = missed = 0
    for _ in range(rounds):
        first, *others = simulated(rng, draws, seeds, seed_luck, patient_luck)
        # Holm's method calls any of them different exactly if its first step does.
        called += len(others) * min(p_value(other - first, patients) for other in others) < LEVEL
        gap = estimate_over_seeds(others[0] - first, patients)
        missed += not gap["low"] <= 0 <= gap["high"]
    most = stats.binom.isf(0.01, rounds, LEVEL)  # a test at exactly its level seldom errs more
    assert called <= most and missed <= most


def test_a_real_difference_is_found():
    first, other = simulated(np.random.default_rng(0), resample(40), 3, 0.02, 0.1, methods=2)
    assert p_value(other + 0.3 - first, 40) < 0.01
    assert estimate_over_seeds(other + 0.3 - first, 40)["low"] > 0


def test_with_no_spread_over_patients_it_is_the_paired_t_test():
    gaps = np.array([0.02, 0.05, 0.03])
    values, expected = np.repeat(gaps[:, None], 1001, axis=1), stats.ttest_1samp(gaps, 0)
    assert p_value(values, 50) == pytest.approx(expected.pvalue, rel=1e-4)
    found = estimate_over_seeds(values, 50)
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected.confidence_interval()))


def test_one_seed_tests_nothing_and_twins_do_not_differ():
    [values] = simulated(np.random.default_rng(0), resample(40), 1, 0, 0, methods=1)
    assert p_value(values + 100, 40) is None
    assert estimate_over_seeds(values, 40) == estimate(values[0])
    assert p_value(np.zeros((3, 1001)), 40) == 1


def test_holm_passes_over_what_was_not_tested():
    assert holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])


def test_ranks_share_ties_and_have_demsars_critical_difference():
    merits = {"a": [3, 3] * 7, "b": [2, 3] * 7, "c": [1, 1] * 7, "d": [0, 0] * 7}
    ranking = rank_methods(merits)
    assert ranking.means == {"a": 1.25, "b": 1.75, "c": 3, "d": 4}
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # his example, of 4 by 14
    assert rank_methods({"a": [1], "b": [2]}) is None


def test_shares_are_nested_and_keep_every_stratum():
    examples = [(f"p{number // 2}", "ab"[number < 6]) for number in range(86)]
    small, half, whole = (patients_in_share(examples, share, 0) for share in (0.1, 0.5, 1))
    assert small < half < whole and (len(small), len(half), len(whole)) == (5, 22, 43)
    assert small & {"p0", "p1", "p2"}
    assert half == patients_in_share(examples[::-1], 0.5, 0) != patients_in_share(examples, 0.5, 1)
