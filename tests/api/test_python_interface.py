"""The public functions as a program calls them: keywords, DataFrames, lists and the monitor."""

import inspect
import subprocess
import sys

import pandas as pd
import pytest

import zoo
from tests.support.bags import needle_cohort
from tests.support.results import read_csv
from zoo.engine.checkpoint import History
from zoo.engine.monitor import Monitor

FUNCTIONS = [name for name in zoo.__all__ if inspect.isfunction(getattr(zoo, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_each_argument(name):
    function = getattr(zoo, name)
    text = inspect.getdoc(function)
    names = inspect.signature(function).parameters
    assert [name for name in names if f"{name}:" not in text and f"`{name}`" not in text] == []


def test_importing_zoo_imports_nothing_heavy_and_load_is_typed():
    script = "import sys, zoo; sys.exit(bool({'numpy', 'torch', 'ray'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert inspect.signature(zoo.load).return_annotation is zoo.Model


@pytest.mark.slow
def test_a_dataframe_trains_as_its_file_does_and_resumes(recipe, tmp_path):
    frame = pd.read_csv(recipe["labels"], dtype=str)
    from_file = zoo.train(out=tmp_path / "file", **recipe)
    run = zoo.train(out=tmp_path / "frame", **recipe | {"labels": frame.set_index("slide_id")})
    pd.testing.assert_frame_equal(run.predictions, from_file.predictions)
    written = pd.read_csv(run.path / "predictions.csv", dtype={"slide_id": str})
    pd.testing.assert_frame_equal(run.predictions, written)
    assert zoo.train(out=run.path, **recipe | {"labels": frame}).metrics == run.metrics
    with pytest.raises(zoo.ZooError, match="another recipe"):
        zoo.train(out=run.path, **recipe | {"labels": frame[1:]})


def test_whole_numbers_beside_a_gap_in_a_dataframe_stay_whole(tmp_path):
    cohort = needle_cohort(tmp_path, 16, classes=("0", "1"))
    frame = pd.read_csv(cohort["labels"], dtype={"slide_id": str})
    frame.loc[0, "label"] = None
    settings = cohort | {"labels": frame, "aggregator": "mean", "train": {"epochs": 1}}
    assert zoo.train(out=tmp_path / "run", **settings).model.classes == ("0", "1")


def test_slides_are_given_as_a_list_a_folder_a_table_or_a_dataframe(
    run, cohort, tmp_path, monkeypatch
):
    files = sorted((cohort / "features").glob("*.h5"))
    alone = [run.model.predict(file).probabilities for file in files]
    monkeypatch.chdir(cohort)
    frame = pd.DataFrame({"path": [file.relative_to(cohort) for file in files]})
    pd.DataFrame({"path": files}).to_csv(table := tmp_path / "slides.csv", index=False)
    for inputs in (files, cohort / "features", frame, table):
        assert [result.probabilities for result in run.model.predict(inputs)] == alone
    scored = zoo.evaluate(run.model, features=frame, labels="labels.csv", out=tmp_path / "scored")
    by_id = {file.stem: answer["tumor"] for file, answer in zip(files, alone, strict=True)}
    assert scored.predictions["p_tumor"].tolist() == [by_id[n] for n in run.predictions["slide_id"]]
    with pytest.raises(zoo.ZooError, match="are for one slide"):
        run.model.predict(files, preview=tmp_path / "preview.png")


def test_predict_goes_on_after_a_failure_and_returns_its_table(run, cohort, tmp_path):
    (tmp_path / "bad.h5").write_text("not features")
    inputs = [tmp_path / "bad.h5", cohort / "features" / "001.h5"]
    result = zoo.predict(run.path, inputs, out=tmp_path / "out")
    assert result.failed == ["bad"]
    assert list(result.predictions) == list(read_csv(result.path / "predictions.csv")[0])
    assert result.predictions["p_tumor"][1] == run.model.predict(inputs[1]).probabilities["tumor"]
    with pytest.raises(zoo.ZooError, match="does not take --search"):
        zoo.predict(run.model, inputs, out=tmp_path / "out", search="effusion")


def test_extract_and_label_take_dataframes(cohort, tmp_path):
    slides = pd.DataFrame({"path": [cohort / "slides" / "001.tif"], "slide_id": ["007"]})
    [outcome] = zoo.extract(slides, out=tmp_path, encoder="colour", mpp=1, tile_size=32)
    assert (outcome.path, outcome.tiles) == (tmp_path / "007.h5", 16)
    rows = zoo.label(pd.DataFrame({"report": ["Mild edema;\nno mass.", "No edema."]}))
    assert [row["Edema"] for row in rows] == [1, 0]


@pytest.mark.slow
def test_an_image_text_model_takes_dataframes_and_predicts(chest_run, unpaired, tmp_path):
    tables = {key: pd.read_csv(unpaired[key], dtype=str) for key in ("labels", "reports")}
    shared = {"images": unpaired["images"], "prompts": unpaired["prompts"]}
    files = {key: unpaired[key] for key in tables}
    first = zoo.evaluate(chest_run.model, out=tmp_path / "frames", **shared, **tables)
    second = zoo.evaluate(chest_run.model, out=tmp_path / "files", **shared, **files)
    pd.testing.assert_frame_equal(first.predictions, second.predictions)
    scores = chest_run.model.predict(unpaired["images"], unpaired["prompts"])
    table = zoo.predict(
        chest_run.model, out=tmp_path / "out", inputs=shared.pop("images"), **shared
    )
    assert table.predictions.filter(like="score_").to_numpy() == pytest.approx(scores.scores)


@pytest.mark.parametrize(("asked", "kept"), [(None, 2), ("loss", 2), ("auc", 3)])
def test_the_loss_keeps_the_epoch_unless_a_monitor_is_asked_for(asked, kept):
    monitor, history = Monitor.choose(asked, {"auc": ("AUC", "max")}), History()
    module = zoo.create("mean", in_dim=2, num_outputs=2)
    for loss, auc in [(0.5, 0.6), (0.3, 0.7), (0.4, 0.9), (0.3, 0.9)]:
        history.add({"validation/loss": loss, "validation/auc": auc}, module, monitor)
    assert (history.best_epoch, monitor.figure) == (kept, asked or "auc")


@pytest.mark.slow
def test_a_monitor_reaches_the_run(recipe, tmp_path):
    run = zoo.train(out=tmp_path, monitor="auc", **recipe | {"train": {"epochs": 6, "lr": 0.01}})
    [fold] = run.metrics["folds"]
    aucs = [epoch["validation/auc"] for epoch in fold["history"]]
    assert fold["best_epoch"] == 1 + aucs.index(max(aucs))
    assert "the highest validation AUC was kept" in run.model.config.card.training


def test_a_single_run_does_not_take_over_a_comparisons_folder(recipe, tmp_path):
    data = {key: recipe[key] for key in ("features", "labels", "device")}
    zoo.train(out=tmp_path, aggregator="mean,max", train={"epochs": 1}, **data)
    with pytest.raises(zoo.ZooError, match="another recipe"):
        zoo.train(out=tmp_path, **data)
