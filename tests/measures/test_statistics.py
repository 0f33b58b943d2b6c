"""Agreement between masks, and differences between groups."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

import zoo
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.masks.measuring.agreement import PairedMeasures, agreement, agreement_figures
from zoo.masks.measuring.groups import Member, compare_groups, difference


def by_analysis_of_variance(ratings):
    """ICC(A,1) from the sums of squares, for any number of raters."""
    cases, raters = ratings.shape
    of_cases = raters * ratings.mean(axis=1).var(ddof=1)
    of_raters = cases * ratings.mean(axis=0).var(ddof=1)
    rest = ratings - ratings.mean(axis=1, keepdims=True) - ratings.mean(axis=0) + ratings.mean()
    error = (rest**2).sum() / ((cases - 1) * (raters - 1))
    return (of_cases - error) / (
        of_cases + (raters - 1) * error + raters * (of_raters - error) / cases
    )


def test_the_intraclass_correlation_is_that_of_shrout_and_fleiss():
    judges = [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
    ratings = np.array(judges, float).T
    assert by_analysis_of_variance(ratings) == pytest.approx(0.29, abs=0.005)  # as they publish
    weights = np.array([[1, 1, 1, 1, 1, 1], [2, 0, 1, 3, 0, 1]])
    for other in (1, 2, 3):
        found = agreement_figures(ratings[:, 0], ratings[:, other], weights)
        for row, own in enumerate(weights):
            pair = ratings[:, [0, other]].repeat(own, axis=0)
            gaps = pair[:, 0] - pair[:, 1]
            assert found["icc"][row] == pytest.approx(by_analysis_of_variance(pair))
            assert found["bias"][row] == pytest.approx(gaps.mean())
            assert found["upper_limit"][row] == pytest.approx(gaps.mean() + 1.96 * gaps.std(ddof=1))


def test_a_patients_second_image_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=(12, 2))
    once = {
        str(at): PairedMeasures({"a": said}, {"a": real}) for at, (said, real) in enumerate(values)
    }
    twice = once | {f"{name}b": pair for name, pair in once.items()}
    single, double = (
        agreement(cases, {name: name.rstrip("b") for name in cases})["a"] for cases in (once, twice)
    )
    assert double["bias"] == pytest.approx(single["bias"])
    assert (double["cases"], double["patients"]) == (24, 12)


def test_a_difference_is_welchs_for_other_patients_and_paired_for_the_same():
    one, other = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 9))
    apart = dict(enumerate(one)), dict(enumerate(other[:6], 100))
    together = dict(enumerate(one)), dict(enumerate(other))
    expected = stats.ttest_ind(one, other[:6], equal_var=False), stats.ttest_rel(one, other)
    for groups, test in zip((apart, together), expected, strict=True):
        found = difference(*groups)
        assert found["p"] == pytest.approx(test.pvalue)
        assert (found["low"], found["high"]) == pytest.approx(tuple(test.confidence_interval()))
    assert difference({"a": 1, "b": 1}, {"c": 1, "d": 1})["p"] is None
    assert difference({"a": 1}, {"c": 2, "d": 4}) == difference({}, {}) | {"value": -2}


def test_each_patient_counts_once_and_holm_allows_for_every_measure():
    from statsmodels.stats.multitest import multipletests

    rng, names = np.random.default_rng(0), ["x", "y", "z"]
    members = [
        Member(f"p{at}", "ab"[at % 2], dict(zip(names, rng.normal(at % 2, 1, 3), strict=True)))
        for at in range(10)
    ]
    found = compare_groups(members, names)["differences"]
    again = compare_groups([*members, members[0]], names)["differences"]
    assert found == again
    expected = multipletests([one["p"] for one in found], method="holm")[1]
    assert [one["p_holm"] for one in found] == pytest.approx(expected)


def bars(folder, wider=0):
    folder.mkdir()
    for number in range(4):
        pixels = np.zeros((40, 90), bool)
        pixels[10 : 14 + 2 * number + wider, 10 : 60 + 5 * number] = True
        Image.fromarray(pixels).save(folder / f"eye{number}.png")
    return folder


def test_scoring_reports_each_measures_agreement(tmp_path):
    said, real, out = bars(tmp_path / "said", wider=2), bars(tmp_path / "real"), tmp_path / "out"
    result = zoo.score_files(said, real, out=out, spacing=(3, 3), groups="none")
    calibre, length = (result.metrics["agreement"]["said"][name] for name in ("calibre", "length"))
    assert calibre["bias"]["value"] == pytest.approx(6, abs=0.3)
    assert calibre["lower_limit"]["value"] > 5 and calibre["upper_limit"]["value"] < 7
    assert calibre["icc"]["value"] == pytest.approx(10 / 13, abs=0.03)
    assert length["icc"]["value"] > 0.98
    assert "Limits of agreement" in (out / "report.html").read_text()
    rows = pd.read_csv(out / "agreement.csv").query("measure == 'calibre'")
    assert list(rows.reference) == pytest.approx([12, 18, 24, 30], rel=0.03)
    assert "agreement" not in zoo.score_files(said, real, out=out, metrics="dice").metrics
    assert not (out / "agreement.csv").exists()


@pytest.mark.slow
def test_agreement_in_a_measure_can_be_the_monitor(tmp_path):
    traced = traced_photographs(tmp_path / "traced", children=3, size=48) | QUICK_CROPS
    run = zoo.train(out=tmp_path / "run", monitor="density_error", metrics="dice", **traced)
    assert 0 <= run.metrics["folds"][0]["history"][0]["validation/density_error"] < 1
    assert {"density_error", "calibre_error"} <= run.metrics["test"].keys()
