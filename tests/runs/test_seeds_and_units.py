"""Figures when training was repeated with several seeds, and when a case is a whole patient."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from zoo.contracts.target import Case, HeldOut
from zoo.runs.report.held_out import describe_test
from zoo.targets.classification.target import Classification
from zoo.targets.scoring import averaged, resampled, summarise

TARGET = Classification(classes=("a", "b"), positive="b", threshold=0.5)


def answers(skill, seed=0, patients=60, slides=2, unit="slide"):
    rng, cases = np.random.default_rng(seed), []
    for patient, slide in np.ndindex(patients, slides):
        p = 1 / (1 + np.exp(-rng.normal(skill * (patient % 2 - 0.5))))
        name = f"p{patient}" + f".{slide}" * (unit == "slide")
        cells = {"sex": "FM"[patient // 2 % 2]}
        cases.append(Case(name, f"p{patient}", 0, patient % 2, np.array([1 - p, p]), cells))
    return HeldOut(cases, {0: TARGET}, unit)


def repeated(*seeds):
    cases = [averaged(alike) for alike in zip(*(seed.cases for seed in seeds), strict=True)]
    return replace(seeds[0], cases=cases, seeds=seeds)


def auc(held_out):
    return roc_auc_score(held_out.truths, held_out.estimates[:, 1])


def test_every_figure_is_the_mean_of_the_seeds_own():
    seeds = [answers(1, seed) for seed in range(3)]
    found = describe_test(TARGET, repeated(*seeds), ["sex"])
    test = found.metrics["test"]
    alone = [describe_test(TARGET, seed, ["sex"]).metrics["test"] for seed in seeds]
    for level in (
        lambda t: t["slide"],
        lambda t: t["patient"],
        lambda t: t["by"]["sex"]["F"]["slide"],
    ):
        expected = np.mean([level(one)["auc"]["value"] for one in alone])
        assert level(test)["auc"]["value"] == pytest.approx(expected)
    assert [seed["auc"]["value"] for seed in test["seeds"]] == pytest.approx([*map(auc, seeds)])
    assert test["average_of_seeds"]["auc"]["value"] == pytest.approx(auc(repeated(*seeds)))
    assert "3 seeds" in found.tables[0].method and "luck of training" in found.tables[0].method
    assert [row[0] for row in found.tables[1].rows][-2:] == ["3 of 3", "Their average"]


def test_seeds_that_disagree_widen_the_interval_and_twins_do_not():
    good, poor = answers(4, patients=200), answers(0, patients=200)
    np.testing.assert_allclose(resampled(repeated(good, good))["auc"], resampled(good)["auc"])
    mixed = summarise(repeated(good, poor))["slide"]["auc"]
    assert mixed["low"] < auc(poor) + 0.02 and mixed["high"] > auc(good) - 0.02


def test_methods_stay_paired_over_seeds_and_patients_are_called_so():
    seeds = [answers(seed, seed, slides=1, unit="patient") for seed in range(2)]
    found = describe_test(TARGET, repeated(*seeds), ["sex"])
    assert list(found.rows.columns) == [
        "case_id",
        "fold",
        "label",
        "prediction",
        "p_a",
        "p_b",
        "threshold",
    ]
    assert [row["case_id"] for row in found.rows.rows] == [f"p{n}" for n in range(60)]
    assert found.metrics["test"]["patients"] == 60
    assert [caution.partition(":")[0] for caution in found.cautions] == [
        "The scores are not calibrated probabilities"
    ]
    assert found.tables[0].columns == ["Figure", "Per patient"]
    assert "slide" not in str([*found.blocks, *found.details]).lower()
