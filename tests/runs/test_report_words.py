"""A report explains its figures, and speaks of patients only where they are known."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.results import held_out
from zoo.core.numbers.meanings import MEANINGS, explain
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.assessment.presentation import result_tables
from zoo.imagetext.data.truth import independent_unit
from zoo.masks.scoring.scorer import Scorer
from zoo.masks.settings import ScoreSettings
from zoo.registry.plugins import list_plugins
from zoo.runs.report.held_out import describe_test
from zoo.runs.seeds.reporting import SavedModel, report_seeds
from zoo.segmentation.inference import held_out as segmenter
from zoo.segmentation.settings import TracedSet
from zoo.store.card import Card
from zoo.targets.classification.target import Classification
from zoo.targets.regression import Regression
from zoo.targets.survival import report as survival

CASES = held_out([(at // 2, 0, at // 2 % 2, at / 8) for at in range(8)])


def test_each_figure_of_a_classifier_is_explained_in_its_report(tmp_path):
    found = describe_test(CASES.target, CASES, ())
    assert found.meanings.keys() >= {row[0] for row in found.results[0].rows} | {"F1"}
    replace(found, blocks=found.results).write(tmp_path, "A run")
    assert MEANINGS["brier"] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_every_figure_that_zoo_ships_has_a_meaning():
    evaluators = [entry.load() for entry in list_plugins("evaluator")]
    shipped = [one for one in evaluators if one.__module__.startswith("zoo_topology.")]
    names = {name for evaluator in shipped for name in evaluator.ideals}
    timed = survival.wording("days", [1], False, None, False, "")
    names |= {*timed.titles, *Regression().wording().titles, *CASES.target.wording().titles}
    assert "dice" in names and names <= MEANINGS.keys()
    assert explain({"auc": "AUC"}, timed.meanings) == {"AUC": MEANINGS["auc_by_time"]}


def test_a_target_can_give_its_own_words(monkeypatch):
    wording = replace(CASES.target.wording(), meanings={"auc": "Our own."})
    monkeypatch.setattr(Classification, "wording", lambda self, folds=1: wording)
    assert describe_test(CASES.target, CASES, ()).meanings["AUC"] == "Our own."


def test_an_evaluator_can_give_its_own_words():
    scorer = Scorer(ScoreSettings(metrics=["pixel"]))
    scorer.evaluators[0].meanings = {"dice": "Our own."}
    expected = {"dice": "Our own.", "accuracy": MEANINGS["accuracy"]}
    assert scorer.meanings(["dice", "accuracy", "unheard_of"]) == expected


def test_mistakes_have_a_patient_only_if_patients_are_known(is_known):
    [mistakes] = CASES.target.tables(cases_of(is_known))
    assert ("Patient" in mistakes.columns) == is_known
    assert {len(row) for row in mistakes.rows} == {len(mistakes.columns)}


@pytest.fixture(params=[True, False], ids=["known", "unknown"])
def is_known(request):
    return request.param


def cases_of(is_known, **changes):
    cases = [replace(case, **changes) for case in CASES.cases]
    if not is_known:
        cases = [replace(case, patient=case.name) for case in cases]
    return replace(CASES, cases=cases)


def test_cautions_subgroups_and_seeds_count_what_is_known(is_known):
    cases, unit = cases_of(is_known, cells={"sex": "f"}), "patient" if is_known else "slide"
    found = describe_test(cases.target, replace(cases, seeds=[cases, cases]), ["sex"])
    _, by_seed, by_sex = found.tables
    assert found.independent_unit == unit
    assert f"With under 20 {unit}s of a class, the" in " ".join(found.cautions)
    assert by_seed.method.endswith(f"resample the {unit}s alone.")
    assert f"rests on under 10 {unit}s, in" in by_sex.method


def test_risk_groups_count_what_is_known(is_known, monkeypatch):
    counts = {name: {"patients": 2, "events": 1} for name in survival.GROUPS}
    ratio = {"value": 1.0, "low": 0.5, "high": 2.0}
    groups = counts | {"log_rank_p": 0.5, "hazard_ratio": ratio}
    monkeypatch.setattr(survival, "risk_groups", lambda _: groups)
    table = survival.groups_table(cases_of(is_known))
    assert table.columns[1] == ("Patients" if is_known else "Slides")


def test_a_segmenter_has_one_wording_for_terminal_report_and_seeds(is_known):
    scored = {name: SimpleNamespace(patient="one" if is_known else name) for name in "ab"}
    figures = {"a": {"dice": 0.5}, "b": {"dice": 0.7}}
    found = segmenter._describe(figures, scored, {"dice": 1.0}, TracedSet())
    assert found.tables == found.blocks == found.tabulate(found.metrics["test"])
    assert ("2 images of 1 patient," in found.tables[0].method) == is_known
    unit = "patient" if is_known else "image"
    assert found.tables[0].method.endswith(f"resampling {unit}s.")

    monitor = SimpleNamespace(key="validation_dice", figure="dice", title="Dice")
    saved = SavedModel(None, [0, 1], [0.5, 0.5], monitor)
    card = Card.model_construct(training="", results=found.tables)
    _, card = report_seeds(found, card, [found, found], saved)
    assert all(f"{unit}s" in table.method for table in card.results)
    assert ("patient" in str(card.results)) == is_known


def test_image_text_tables_count_what_is_known(is_known):
    patients = ["one", "one"] if is_known else ["a.png", "b.png"]
    unit = independent_unit(["a.png", "b.png"], patients)
    auc = {"value": 0.8, "low": 0.7, "high": 0.9}
    figures = {"images": 2, "patients": 1, "with_finding": {}, "calibrated": {}}
    figures |= {"zero_shot": {"mean_auc": auc}, "retrieval": None, "pair_retrieval": None}
    thresholds = Calibration(prompts={}, cuts={}).table(patients, unit)
    tables = [*result_tables(figures, unit), thresholds]
    assert ["patient" in table.method for table in tables] == [is_known] * 3
