"""Patients' bags, covariates, growing cohorts, held-out answers, embeddings and reports."""

import shutil

import numpy as np
import pandas as pd
import pytest

import zoo
from tests.released import cases
from tests.support.results import read_csv
from tests.support.study import QUICK, SURVIVAL
from zoo.cohort.column_groups import group_rows
from zoo.mil.network.covariates import Covariate
from zoo.mil.network.pooling import pool
from zoo.slides.features.bags import Bag

TP53 = QUICK | {"target": "TP53"}
BRIEF = TP53 | {"train": QUICK["train"] | {"epochs": 1}}  # where nothing need be learned


@pytest.fixture(scope="module")
def folded(study, tmp_path_factory):
    return zoo.train(out=tmp_path_factory.mktemp("run"), folds=3, **study, **TP53)


@pytest.fixture(scope="module")
def clinical(study, tmp_path_factory):
    settings = {"bag": "patient", "covariates": "age,sex", "seeds": 2, "folds": 2}
    return zoo.train(out=tmp_path_factory.mktemp("run"), **study, **QUICK, **SURVIVAL, **settings)


def test_pooled_slides_do_not_touch():
    corners = np.argwhere(np.ones((2, 2)))
    bags = [Bag(np.zeros((4, 3), "f"), corners * side + 900, side) for side in (256, 512)]
    pooled = pool(bags, {})
    tiles = pooled.coords / pooled.tile_extent
    np.testing.assert_array_equal(tiles[:4], corners)
    np.testing.assert_array_equal(tiles[4:] - tiles[4], corners)
    assert tiles[4:, 0].min() - tiles[:4, 0].max() > 16


def test_a_patient_gets_one_answer_and_each_slide_its_heatmap(clinical, study, tmp_path):
    assert list(clinical.predictions)[:2] == ["case_id", "fold"] and len(clinical.predictions) == 90
    files = [study["features"] / f"P000_{slide}.h5" for slide in "ab"]
    given = {"labels": study["labels"], "fold": "held-out"}
    [row] = zoo.predict(clinical.path, files, out=tmp_path, **given).predictions.to_dict("records")
    own = clinical.predictions.set_index("case_id")["risk"]["P000"]
    assert (row["case_id"], row["risk"]) == ("P000", pytest.approx(own, abs=1e-5))
    assert len(list(tmp_path.glob("P000_?.heatmap.png"))) == 2


def test_covariates_add_what_the_slides_lack(clinical):
    found = {k: v["c_index"] for k, v in clinical.metrics["covariates"].items() if k != "columns"}
    assert found["both_minus_slides"]["low"] > 0 and found["both_minus_covariates"]["low"] > 0
    gap = found["both"]["value"] - found["slides"]["value"]
    assert found["both_minus_slides"]["value"] == pytest.approx(gap)
    assert len(clinical.metrics["test"]["seeds"]) == 2 and len(clinical.model.networks) == 4


def test_covariates_are_learned_from_training_and_stored(clinical, study):
    splits = pd.read_csv(clinical.path / "splits.csv").merge(pd.read_csv(study["labels"][1]))
    training = splits.query("fold == 1 and role == 'train'").drop_duplicates("case_id")
    model, file = zoo.load(clinical.path, device="cpu"), study["features"] / "P001_a.h5"
    assert model.config.covariates[1][0].mean == pytest.approx(training["age"].mean())
    young, unknown, old = (
        model.predict(file, covariates={"age": age, "sex": "Male"}).risk for age in (40, None, 80)
    )
    assert young < unknown < old
    with pytest.raises(zoo.ZooError, match="also takes age, sex"):
        model.predict(file)


def test_a_missing_or_unknown_value_is_the_training_average():
    stage = Covariate.learn("stage", ["I", "i.", "II", ""])
    assert stage.encode("IV") == [0, 0, -0.25] and stage.encode("") == [0, 0, 0.75]
    assert stage.encode("ii") == pytest.approx([-2 / 3, 2 / 3, -0.25])


def test_dsmil_trains_the_covariates_weights_too(study, tmp_path):
    quick = QUICK | {"aggregator": "dsmil", "train": {"epochs": 1}, "covariates": "age"}
    runs = [
        zoo.train(out=tmp_path / str(lr), overrides={"train.lr": lr}, **study, **quick, **SURVIVAL)
        for lr in (1e-5, 1e-2)
    ]
    first, second = (run.model.networks[0].clinical.weight for run in runs)
    assert (first - second).abs().max() > 0.01


def test_a_runs_own_slides_get_their_held_out_member_or_a_warning(folded, study, tmp_path):
    files = sorted(study["features"].iterdir())[:3]
    everyone = zoo.predict(folded.path, files, out=tmp_path / "all", fold="all").predictions
    assert everyone["message"].str.contains("flatters").all()
    held = zoo.predict(folded.path, files, out=tmp_path / "held").predictions
    own = folded.predictions.set_index("slide_id").loc[held["slide_id"]]
    np.testing.assert_allclose(held["p_mutated"], own["p_mutated"], atol=1e-5)
    assert list(held["prediction"]) == list(own["prediction"])
    assert not held["message"].str.contains("flatters").any()
    one = folded.model.predict(files[0], fold=int(own["fold"].iloc[0]))
    assert one.probabilities["mutated"] == pytest.approx(own["p_mutated"].iloc[0], abs=1e-5)
    with pytest.raises(zoo.ZooError, match="no fold 3"):
        zoo.predict(folded.path, files, out=tmp_path / "none", fold=3)


def test_by_default_the_finding_is_positive_and_its_probability_calibrated(folded):
    target = zoo.load(folded.path).config.target
    assert target.positive == "mutated" and len(target.scaling) == 3
    rows = folded.predictions
    assert ((rows["p_mutated"] >= rows["threshold"]) == (rows["prediction"] == "mutated")).all()


def test_calibration_can_be_turned_off(cli, study, tmp_path):
    tables = [word for table in study["labels"] for word in ("--labels", table)]
    flags = "--target TP53 --aggregator mean --no-calibration --device cpu --set train.epochs=1"
    larger = "--set", "split.validation=0.5"
    given = "--features", study["features"], *tables, *flags.split(), *larger
    assert cli("train", *given, "--out", tmp_path).status == 0
    config = zoo.load(tmp_path, device="cpu").config
    assert config.target.scaling == ()
    assert "are not calibrated probabilities: none was fitted" in " ".join(config.card.limits)


def test_a_new_case_with_an_unknown_covariate_value_is_refused(clinical, study, tmp_path):
    file = study["features"] / "P001_a.h5"
    with pytest.raises(zoo.ZooError, match="no sex 'M', only female, male"):
        clinical.model.predict(file, covariates={"age": 60, "sex": "M"})
    slides, patients = map(pd.read_csv, study["labels"])
    patients.loc[1, "sex"] = "M"
    files = [file, study["features"] / "P002_a.h5"]
    rows = zoo.predict(clinical.path, files, labels=[slides, patients], out=tmp_path).predictions
    assert list(rows["status"]) == ["failed", "done"] and "no sex 'M'" in rows["message"][0]


def test_a_runs_own_test_keeps_a_rare_covariate_value_and_names_it(study, tmp_path):
    slides, patients = map(pd.read_csv, study["labels"])
    patients.loc[1, "sex"] = "other"
    settings = study | TP53 | {"labels": [slides, patients], "train": {"epochs": 1}}
    run = zoo.train(out=tmp_path, folds=2, covariates="sex", **settings)
    assert "P001" in set(run.predictions["case_id"])
    assert "as the average: sex 'other'" in " ".join(run.model.config.card.limits)


def test_a_cohort_grows_and_its_patients_keep_their_folds(study, tmp_path):
    slides, patients = (pd.read_csv(table) for table in study["labels"])
    few = slides[(slides["case_id"] < "P060") & ~slides["slide_id"].str.endswith("b")]
    settings = study | TP53 | {"train": {"epochs": 1}}
    first = zoo.train(
        out=tmp_path / "first", folds=3, **settings | {"labels": [few, patients[:60]]}
    )
    earlier = first.path / "splits.csv"
    grown = pd.read_csv(
        zoo.train(out=tmp_path / "grown", splits=earlier, **settings).path / "splits.csv"
    )
    roles = grown.drop(columns="slide_id").drop_duplicates()
    assert len(grown) == 3 * len(slides) and len(roles) == 3 * 90
    assert len(pd.read_csv(earlier).merge(roles)) == 3 * 60
    tested = roles.query("role == 'test'")
    assert tested["case_id"].is_unique and set(tested["fold"].value_counts()) <= {29, 30, 31}
    again = zoo.train(out=tmp_path / "grown", splits=earlier, **settings)
    assert again.metrics["test"]["patients"] == 90
    same = zoo.train(out=tmp_path / "same", splits=earlier, split={"grow": False}, **settings)
    assert same.metrics["test"]["slides"] == len(few)
    assert {
        "step": "Left out. No place in the split",
        "slides": 60,
        "patients": 30,
    } in same.metrics["flow"]


def test_a_refusal_to_resume_names_what_changed(study, tmp_path):
    bags, table = shutil.copytree(study["features"], tmp_path / "bags"), tmp_path / "patients.csv"
    (patients := pd.read_csv(study["labels"][1])).to_csv(table, index=False)
    settings = TP53 | {"features": bags, "labels": table, "train": {"epochs": 1}}
    zoo.train(out=tmp_path / "run", **settings)
    patients.loc[1, "TP53"] = "mutated" if patients["TP53"][1] != "mutated" else "wild type"
    patients.to_csv(table, index=False)
    (bags / "P002_a.h5").replace(bags / "P004_a.h5")
    with pytest.raises(zoo.ZooError) as refusal:
        zoo.train(out=tmp_path / "run", **settings)
    for line in ("Gone (1): P002_a", "label (1): P001_a", "features (1): P004_a", "--splits"):
        assert line in str(refusal.value)


def test_a_site_that_gives_the_label_away_gets_a_warning(folded, study, tmp_path):
    assert folded.metrics["site"]["column"] == "hospital" and not folded.metrics["site"]["rivals"]
    run = zoo.train(out=tmp_path, site_column="referrer", **study, **BRIEF)
    assert run.metrics["site"]["site"]["auc"]["value"] == 1
    assert any("site alone rivals" in limit for limit in run.model.config.card.limits)


def test_sites_of_one_class_have_an_accuracy_and_a_pooled_auc(study, tmp_path):
    run = zoo.train(out=tmp_path, fold_by="referrer", report_by="referrer", **study, **TP53)
    test = run.metrics["test"]
    assert test["slide"]["auc"]["folds"] == [None] * 4
    assert test["slide"]["auc"]["value"] == test["pooled"]["auc"]["value"] > 0.7
    row = run.tables[-2].rows[0]
    assert row[0] == "A1" and row[2] == "undefined" and row[3].startswith(("0.", "1."))
    assert (tmp_path / "figures" / "roc.svg").exists()


def test_the_flow_and_the_methods_are_the_runs_own(study, tmp_path):
    run = zoo.train(
        out=tmp_path, where="sex=male", **study, **BRIEF | {"target": "KRAS", "positive": None}
    )
    table = pd.read_csv(study["labels"][0]).merge(pd.read_csv(study["labels"][1]))
    used = table.query("sex == 'male'").dropna()
    flow = {row["step"]: (row["slides"], row["patients"]) for row in run.metrics["flow"]}
    left_out = np.sum([counts for step, counts in flow.items() if "Left out" in step], axis=0)
    assert (
        flow["In the study"]
        == (len(used), used["case_id"].nunique())
        == tuple((120, 90) - left_out)
    )
    assert f"{len(used)} slides" in run.metrics["methods"] and "sex=male" in run.metrics["methods"]
    assert "at a rate of 0.003" in (run.path / "report.html").read_text(encoding="utf-8")


def test_measurements_are_cut_into_ranges_and_codes_are_not():
    ages = [str(age) for age in range(40, 70)]
    groups = group_rows("age", [*ages, ""])
    assert {name: len(rows) for name, rows in groups.items()} == {
        "": 1, "40 to 49": 10, "50 to 59": 10, "60 to 69": 10,
    }  # fmt: skip
    assert len(group_rows("Center", ages)) == 30


def test_a_report_is_redrawn_with_no_features_and_no_model(folded, cli, tmp_path):
    run = shutil.copytree(folded.path, tmp_path / "run")
    for name in ("checkpoints", "model"):
        shutil.rmtree(run / name)
    (run / "report.html").unlink()
    result = cli("report", run, "--report-by", "sex", "--report-by", "age", "--json")
    groups = result.json["metrics"]["test"]["by"]["sex"]
    [other] = [group for group in groups.values() if "difference" in group]
    gap = other["slide"]["auc"]["value"] - groups[other["against"]]["slide"]["auc"]["value"]
    assert other["difference"]["auc"]["value"] == pytest.approx(gap)
    page, before = ((one / "report.html").read_text("utf-8") for one in (run, folded.path))
    assert "Differences by age" in page and "Patient flow" in page
    assert page.count("<figure>") == before.count("<figure>")
    assert "no column 'height'" in cli("report", run, "--report-by", "height").err.replace(
        "has a", "no"
    )


@pytest.mark.parametrize("name", ["slide", "slide-search", "comparison"])
def test_the_first_releases_runs_are_redrawn(tmp_path, name):
    run = cases.unpack(tmp_path / "released") / "finished" / name
    table = pd.read_csv(run / "splits.csv", dtype=str).drop_duplicates("slide_id")[
        ["slide_id", "case_id"]
    ]
    found = zoo.report(run, labels=table.assign(ward="east"), report_by="ward")
    before = cases.read_json(
        cases.STORED / found.path.relative_to(tmp_path / "released") / "metrics.json"
    )
    for figure, stored in before["test"]["slide"].items():
        assert found.metrics["test"]["slide"][figure]["value"] == pytest.approx(
            stored["value"], abs=1e-4
        )
    assert list(found.metrics["test"]["by"]["ward"]) == ["east"]


@pytest.mark.draws
def test_embeddings_come_from_one_member(folded, study, cli, tmp_path):
    tables = [word for table in study["labels"] for word in ("--labels", table)]
    given = [folded.path, study["features"], *tables, "--color-by", "TP53,age", "--fold", 1]
    assert cli("embed", *given, "--out", tmp_path).status == 0
    rows, vectors = read_csv(tmp_path / "embeddings.csv"), np.load(tmp_path / "embeddings.npy")
    own = folded.model.predict(study["features"] / f"{rows[5]['slide_id']}.h5", fold=1).embedding
    np.testing.assert_allclose(vectors[5], own, atol=1e-6)
    assert len(rows) == 120 and float(rows[5]["embedding_3"]) == pytest.approx(own[3], abs=1e-5)
    assert len(list(tmp_path.glob("figures/embedding-*.svg"))) == 2


def test_patients_and_radiographs_are_embedded_too(clinical, study, chest_run, chest, tmp_path):
    patients = zoo.embed(
        clinical.path, study["features"], labels=study["labels"], out=tmp_path / "a"
    )
    assert len(patients.vectors) == 90 and list(patients.predictions)[:2] == ["case_id", "months"]
    files = sorted((chest / "images").iterdir())[:5]
    (broken := tmp_path / "broken.png").write_text("no picture")
    table = pd.DataFrame({"image": [file.name for file in files], "site": list("aabbc")})
    images = zoo.embed(chest_run.model, [broken, *files], labels=table, out=tmp_path / "b")
    np.testing.assert_allclose(images.vectors, chest_run.model.encode_images(files), atol=1e-5)
    assert images.failed == [str(broken)] and list(images.predictions["site"]) == list("aabbc")


def test_slides_are_extracted_pooled_and_answered_for_a_number(cohort, tmp_path):
    table = pd.read_csv(cohort / "labels.csv", dtype=str)
    table["case_id"] = [f"patient{at % 2}-{at // 4}" for at in range(16)]
    table["size"] = [10 * (at % 2) + at // 4 for at in range(16)]
    settings = QUICK | {"target_kind": "regression", "target": "size", "bag": "patient"}
    how = {"encoder": "colour", "tiling": {"mpp": 1, "tile_size": 32}, "local_evidence": True}
    run = zoo.train(out=tmp_path / "run", slides=cohort / "slides", labels=table, **settings, **how)
    slides = [cohort / "slides" / f"{number}.tif" for number in ("001", "003")]
    first, second = run.model.predict(slides, pooled=True)
    assert first.label == second.label and len(first.scores) == len(second.scores) == 16
    found = zoo.predict(run.model, slides, labels=table, out=tmp_path / "answers").predictions
    assert list(found["prediction"]) == pytest.approx([first.label])
    assert len(list(tmp_path.glob("answers/*.heatmap.png"))) == 2
