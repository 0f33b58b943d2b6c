"""A run's own patients are answered by members that held them out, and flatter no figure."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zoo
from tests.support.bags import needle_cohort
from tests.support.labs import toy_lab
from tests.support.results import read_csv
from tests.support.traced import QUICK_CROPS, traced_photographs

QUICK = {"aggregator": "mean", "train": {"epochs": 2, "lr": 0.03}}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return needle_cohort(tmp_path_factory.mktemp("own"), 18)


@pytest.fixture(scope="module")
def crossed(own, tmp_path_factory):
    return zoo.train(out=tmp_path_factory.mktemp("crossed"), folds=3, **own, **QUICK)


@pytest.fixture(scope="module")
def single(own, tmp_path_factory):
    return zoo.train(out=tmp_path_factory.mktemp("single"), **own, **QUICK)


def rows_of(run, *roles):
    return [row for row in read_csv(run.path / "splits.csv") if row["role"] in roles]


def cohort_of(folder, bags):
    """A cohort from (slide, patient, label, features). Features that are a path are copied."""
    (folder / "bags").mkdir()
    for name, _, _, features in bags:
        if isinstance(features, np.ndarray):
            np.save(folder / "bags" / f"{name}.npy", features)
        else:
            shutil.copy(features, folder / "bags" / f"{name}.npy")
    labels = pd.DataFrame([bag[:3] for bag in bags], columns=["slide_id", "case_id", "label"])
    return {"features": folder / "bags", "labels": labels, "out": folder / "out"}


def other_files(own):
    """The run's ids and labels, each with features that the run never read."""
    rng = np.random.default_rng(1)
    rows = read_csv(own["labels"])
    return [(r["slide_id"], r["case_id"], r["label"], rng.normal(size=(6, 8))) for r in rows]


def test_evaluating_a_cross_validation_on_its_cohort_repeats_its_test(crossed, own, tmp_path):
    scored = zoo.evaluate(crossed.path, out=tmp_path, **own)
    assert scored.metrics["test"]["slide"]["auc"] == crossed.metrics["test"]["slide"]["auc"]
    got, tested = (one.predictions.set_index("slide_id").sort_index() for one in (scored, crossed))
    np.testing.assert_allclose(got["p_tumor"], tested["p_tumor"], atol=1e-5)
    assert list(got["fold"]) == list(tested["fold"]) and not got["seen_in_training"].any()
    assert got["input_fingerprint"].nunique() == 36 and got["model_fingerprint"].nunique() == 1
    assert (tmp_path / "provenance.json").is_file() and not (tmp_path / "left_out.csv").exists()


def test_python_knows_a_renamed_copy_and_a_part_of_the_model_its_patients(crossed, own, tmp_path):
    row = crossed.predictions.iloc[0]
    copy = shutil.copy(own["features"] / f"{row['slide_id']}.npy", tmp_path / "unknown.npy")
    for model in (crossed.model, zoo.load(crossed.path)):
        answer = model.predict(copy)
        assert answer.probabilities["tumor"] == pytest.approx(row["p_tumor"], abs=1e-5)
        assert not answer.seen_in_training and model.predict(copy, fold="all").seen_in_training
    fold = int(row["fold"])
    assert not crossed.model.member(fold).predict(copy).seen_in_training
    assert crossed.model.member((fold + 1) % 3).predict(copy).seen_in_training


def test_patients_that_every_member_saw_are_left_out_and_counted(single, own, tmp_path):
    scored, seen = zoo.evaluate(single.path, out=tmp_path, **own), rows_of(single, "train")
    seen += rows_of(single, "validation")
    assert set(scored.predictions["slide_id"]) == set(single.predictions["slide_id"])
    assert f"trained on their patients: {len(seen)} of 36 slides" in scored.tables[0].method
    assert scored.metrics["patients_seen_in_training"] == sorted({one["case_id"] for one in seen})
    left_out = {(row["slide_id"], row["status"]) for row in read_csv(tmp_path / "left_out.csv")}
    assert left_out == {(one["slide_id"], "seen in training") for one in seen}
    assert scored.failed == []


def test_a_renamed_copy_gives_away_its_patients_new_slide_and_nothing_is_left(
    single, own, tmp_path
):
    trained = own["features"] / f"{rows_of(single, 'train')[0]['slide_id']}.npy"
    bags = [("x", "Q", "normal", trained), ("y", "Q", "tumor", np.ones((5, 8)))]
    with pytest.raises(zoo.ZooError, match=r"Nothing is left: .* all 2 slides \(Q\)"):
        zoo.evaluate(single.path, **cohort_of(tmp_path, bags))


def test_a_new_slide_of_a_training_patient_is_left_out(single, own, tmp_path):
    labels = {row["slide_id"]: row["label"] for row in read_csv(own["labels"])}
    tested = [(row["slide_id"], row["case_id"]) for row in rows_of(single, "test")]
    bags = [(name, case, labels[name], own["features"] / f"{name}.npy") for name, case in tested]
    patient = rows_of(single, "train")[0]["case_id"]
    cohort = cohort_of(tmp_path, [*bags, ("later", patient, "tumor", np.ones((5, 8)))])
    scored = zoo.evaluate(single.path, **cohort)
    assert scored.metrics["patients_seen_in_training"] == [patient]
    assert len(scored.predictions) == len(tested)


def test_ids_that_may_coincide_are_refused_until_the_user_says(single, own, tmp_path):
    cohort = cohort_of(tmp_path, other_files(own))
    with pytest.raises(zoo.ZooError, match=r"with other files .*--fold held-out.*--fold all"):
        zoo.evaluate(single.path, **cohort)
    others = zoo.evaluate(single.path, fold="all", **cohort)
    assert len(others.predictions) == 36 and others.metrics["patients_seen_in_training"] == []
    same = zoo.evaluate(single.path, fold="held-out", **cohort)
    assert len(same.predictions) == len(single.predictions)


def test_patients_that_a_registry_lists_are_left_out(single, own, tmp_path, monkeypatch):
    alone = shutil.copytree(single.path / "model", tmp_path / "alone")
    by_file, by_name = read_csv(own["labels"])[0], read_csv(own["labels"])[-1]
    entry = {
        "default": "v1",
        "tags": {"v1": {"source": "alone", "license": "mit", "summary": "", "sha256": {}}},
        "learned_files": [zoo.file_fingerprint(own["features"] / f"{by_file['slide_id']}.npy")],
        "learned_names": f"absent {by_name['slide_id']}",
    }
    registry = {"format_version": 1, "models": {single.model.config.card.name: entry}}
    (file := tmp_path / "registry.yaml").write_text(json.dumps(registry), encoding="utf-8")
    monkeypatch.setenv("ZOO_REGISTRY", str(file))
    for fold, seen in ((None, [by_file, by_name]), ("all", [by_file])):
        scored = zoo.evaluate(alone, fold=fold, out=tmp_path / str(fold), **own)
        assert scored.metrics["patients_seen_in_training"] == [row["case_id"] for row in seen]
        assert len(scored.predictions) == 36 - 2 * len(seen)


def test_a_barcode_names_its_patient_whatever_the_file(tmp_path):
    rng = np.random.default_rng(0)
    patients = [f"TCGA-AB-A1B{letter}" for letter in "ABCDEFGHJKLM"]
    bags = [
        (f"{case}-01Z-00-DX1", case, ["normal", "tumor"][at % 2], rng.normal(size=(5, 8)))
        for at, case in enumerate(patients)
    ]
    run = zoo.train(**cohort_of(tmp_path, bags), **QUICK)
    for role in ("train", "test"):
        file = tmp_path / f"{rows_of(run, role)[0]['case_id']}-01Z-00-DX2.npy"
        np.save(file, rng.normal(size=(5, 8)))
        assert run.model.predict(file, fold="all").seen_in_training == (role == "train")


def test_a_few_own_patients_do_not_outweigh_many_new_ones(crossed, own, tmp_path):
    cohort = needle_cohort(tmp_path, 20, prefix="new")
    tested = crossed.predictions
    mine = tested[tested["fold"] == 0].groupby("label").head(1)[["slide_id", "case_id", "label"]]
    for name in mine["slide_id"]:
        shutil.copy(own["features"] / f"{name}.npy", cohort["features"])
    mine["label"] = list(mine["label"])[::-1]  # so that their figure differs from the others'
    labels = pd.concat([pd.read_csv(cohort["labels"]).drop(columns="site"), mine])
    scored = zoo.evaluate(crossed.path, out=tmp_path / "out", **cohort | {"labels": labels})
    auc = scored.metrics["test"]["slide"]["auc"]
    assert auc["folds"][0] != auc["folds"][1]
    assert auc["value"] == pytest.approx(np.average(auc["folds"], weights=[2, 40]))
    assert zoo.report(tmp_path / "out").metrics["test"]["slide"]["auc"] == auc


def test_a_comparisons_model_knows_its_patients_and_its_folder_names_none(own, tmp_path):
    run = zoo.train(out=tmp_path / "run", **own, **QUICK | {"aggregator": ["mean", "max"]})
    name = rows_of(run, "train")[0]["slide_id"]
    for model in (run.model, zoo.load(run.path), zoo.load(run.path / "max")):
        assert model.predict(own["features"] / f"{name}.npy").seen_in_training
    alone = shutil.copytree(run.path / "model", tmp_path / "elsewhere" / "model")
    (alone.parent / "splits.csv").write_text(f"slide_id,case_id,role\n{name},p,train")
    assert not zoo.load(alone).predict(own["features"] / f"{name}.npy").seen_in_training
    secrets = [name.encode(), zoo.file_fingerprint(own["features"] / f"{name}.npy").encode()]
    assert not any(word in file.read_bytes() for file in alone.iterdir() for word in secrets)


def test_the_headline_counts_slides_with_no_answer(crossed, tmp_path):
    cohort = needle_cohort(tmp_path, 4, prefix="t")
    (cohort["features"] / "t00.0.npy").write_text("cut short")
    scored = zoo.evaluate(crossed.path, out=tmp_path / "out", **cohort)
    assert "With no answer, and in no figure: 1 of 8 slides." in scored.tables[0].method
    [row] = read_csv(tmp_path / "out" / "left_out.csv")
    assert (row["slide_id"], row["status"]) == ("t00.0", "failed") and row["message"]


def test_unfamiliar_slides_are_scored_and_counted(crossed, tmp_path):
    cohort = needle_cohort(tmp_path, 4, prefix="t")
    np.save(cohort["features"] / "t00.0.npy", np.full((6, 8), 100.0))
    scored = zoo.evaluate(crossed.path, out=tmp_path / "out", **cohort)
    row = scored.predictions.set_index("slide_id").loc["t00.0"]
    assert row["unfamiliar"] and row["prediction"] in ("normal", "tumor")
    assert "t00.0" in scored.metrics["unfamiliar"] and scored.metrics["test"]["slides"] == 8
    assert "Unfamiliar, and scored all the same" in scored.tables[0].method


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    traced = traced_photographs(tmp_path_factory.mktemp("traced"))
    out = tmp_path_factory.mktemp("segmenter")
    return zoo.train(out=out, folds=2, **traced, **QUICK_CROPS), traced


def test_a_segmenter_answers_its_own_image_by_the_fold_that_tested_it(segmenter):
    run, traced = segmenter
    for row in rows_of(run, "test")[::3]:
        [file] = traced["images"].glob(f"{row['image']}.*")
        result = run.model.predict(file)
        saved = np.array(Image.open(run.path / "probabilities" / f"{row['image']}.png"))
        np.testing.assert_array_equal(np.rint(result.probabilities * 255), saved)
        assert not result.seen_in_training
        assert run.model.predict(file, fold=1 - int(row["fold"])).seen_in_training


def test_an_image_that_gets_no_mask_stays_in_a_segmenters_mean(segmenter, tmp_path):
    run, traced = segmenter
    images = shutil.copytree(traced["images"], tmp_path / "images")
    min(images.iterdir()).write_bytes(b"cut short")
    scored = zoo.evaluate(run.path, out=tmp_path / "out", **traced | {"images": images})
    rows, [name] = scored.predictions.set_index("image"), scored.failed
    assert len(rows) == len(run.predictions) and rows.loc[name, "status"] == "failed"
    assert rows.loc[name, "dice"] == 0
    assert scored.metrics["test"]["dice"]["value"] == pytest.approx(rows["dice"].mean())
    assert f"counted as the worst: 1 of {len(rows)} images" in scored.tables[0].method


def test_calibration_leaves_out_training_patients_and_keeps_validation(
    chest_run, unpaired, tmp_path
):
    given = {key: unpaired[key] for key in ("images", "labels", "prompts")}
    count = {
        role: sum(bool(row["image"]) for row in rows_of(chest_run, role))
        for role in ("train", "validation", "test")
    }
    table = zoo.calibrate(chest_run.path, out=tmp_path / "a", **given).config.card.results[-1]
    assert f"Fitted on {count['validation'] + count['test']} images" in table.method
    assert f"trained on their patients: {count['train']} of" in table.method
    labels = pd.read_csv(given["labels"], dtype=str)
    trained = labels[labels.isin({row["image"] for row in rows_of(chest_run, "train")}).any(axis=1)]
    with pytest.raises(zoo.ZooError, match="Nothing is left"):
        zoo.calibrate(chest_run.path, out=tmp_path / "b", **given | {"labels": trained})


def test_an_outside_family_is_evaluated_by_its_held_out_members(install, tmp_path):
    install("toy_lab", toy_lab.ENTRY_POINTS)
    cohort = toy_lab.spectra_cohort(tmp_path)
    run = zoo.train(out=tmp_path / "run", family="spectra", device="cpu", **cohort)
    scored = zoo.evaluate(run.path, out=tmp_path / "out", **cohort)
    np.testing.assert_allclose(
        scored.predictions["prediction"], run.predictions["prediction"], atol=1e-5
    )
    assert scored.metrics["test"]["samples"] == 48 and "input_fingerprint" in scored.predictions
