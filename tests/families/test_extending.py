"""A family and a target from another package work with no edit to zoo."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

import zoo
from tests.support.bags import AGGREGATORS
from tests.support.labs.toy_lab import ENTRY_POINTS, LineModel
from tests.support.results import read_csv


@pytest.fixture(autouse=True)
def toys(install):
    return install("toys", ENTRY_POINTS)


@pytest.fixture
def points(tmp_path):
    x = np.random.default_rng(0).normal(size=60)
    np.save(tmp_path / "points.npy", np.stack([x, 2 * x + 1], axis=1))
    return tmp_path / "points.npy"


@pytest.fixture
def sized(tmp_path):
    """Forty bags whose first feature, times ten, is the label."""
    rng, folder = np.random.default_rng(0), tmp_path / "bags"
    folder.mkdir()
    labels = pd.DataFrame({"slide_id": [f"s{n}" for n in range(40)], "size": rng.normal(0, 10, 40)})
    for name, size in labels.to_numpy():
        np.save(folder / f"{name}.npy", rng.normal([size / 10, 0, 0, 0], 0.1, (6, 4)))
    data = {"features": folder, "labels": labels, "target": "size", "device": "cpu"}
    return data | {"target_kind": {"name": "amount", "unit": "cm"}, "train": {"epochs": 6}}


def test_a_family_trains_saves_loads_and_resumes(points, tmp_path):
    run = zoo.train(points=points, out=tmp_path / "run", device="cpu")
    assert run.metrics["test"]["squared_error"] < 0.01
    run.model.save(tmp_path / "copy")
    model = zoo.load(tmp_path / "copy", device="cpu")
    assert isinstance(model, LineModel) and model.config.family == "line"
    assert model.predict([0, 1]) == pytest.approx([1, 3], abs=0.1)
    assert zoo.train(run.path / "recipe.yaml", out=run.path, device="cpu").metrics == run.metrics
    assert "Fits a line." in zoo.publish(model, "lab/line", dry_run=True).card
    with pytest.raises(zoo.ZooError, match="does not support"):
        zoo.predict(model, [points], out=tmp_path / "answers")
    with pytest.raises(zoo.ZooError, match="does not take --encoder-weights"):
        zoo.load(run.path, encoder_weights=tmp_path)


def test_a_missing_or_broken_family_is_named_and_harms_no_other(points, toys, install, tmp_path):
    run = zoo.train(points=points, out=tmp_path / "run", train={"epochs": 1}, device="cpu")
    install("broken", "[zoo.families]\nabsent = no_such_module:FAMILY\n")
    with pytest.raises(zoo.ZooError, match="'absent' cannot be imported"):
        zoo.train(family="absent", out=tmp_path / "other")
    with pytest.raises(zoo.ZooError, match="Did you mean 'seed'"):
        zoo.train(points=points, sed=1, out=tmp_path / "other")
    shutil.rmtree(toys / "toys-1.0.dist-info")
    with pytest.raises(zoo.ZooError, match="No family of models 'line'"):
        zoo.load(run.path)


@pytest.mark.slow
def test_a_target_is_compared_saved_loaded_and_evaluated(sized, tmp_path):
    zoo.testing.check_plugin("amount")
    rates = [{"name": "mean", "train": {"lr": 0.003}}, {"name": "max", "train": {"lr": 1e-7}}]
    run = zoo.train(out=tmp_path / "run", aggregator=rates[::-1], **sized)
    errors = {name: one.metrics["validation_error"] for name, one in run.runs.items()}
    assert run.metrics["best"] == "mean" and errors["mean"] < 3 < errors["max"]

    rows, truth = run.predictions, sized["labels"].set_index("slide_id")["size"]
    assert list(rows)[:-3] == ["slide_id", "case_id", "fold", "label", "prediction"]
    assert rows["label"].tolist() == pytest.approx(truth[rows["slide_id"]].tolist())
    error = run.runs["mean"].metrics["test"]["slide"]["error"]["value"]
    assert error == pytest.approx((rows["label"] - rows["prediction"]).abs().mean())

    model = zoo.load(run.path, device="cpu")
    assert (model.config.target.kind, model.config.target.unit) == ("toys/amount", "cm")
    assert "Measures an amount in cm." in model.readme() and "Mean error" in model.readme()
    first = sized["features"] / f"{rows['slide_id'][0]}.npy"
    assert model.predict(first).label == pytest.approx(rows["prediction"][0])
    written = zoo.predict(model, first, out=tmp_path / "answers").path / "predictions.csv"
    assert float(read_csv(written)[0]["prediction"]) == pytest.approx(rows["prediction"][0])
    cohort = {key: sized[key] for key in ("features", "labels", "target")}
    scored = zoo.evaluate(model, out=tmp_path / "scored", **cohort)
    assert scored.metrics["test"]["slides"] == len(rows)
    assert scored.tables[0].rows[0][0] == "Mean error"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "a"}, "--positive is for --target-kind classification or multilabel"),
        ({"class_weights": True}, "cannot be balanced"),
        ({"monitor": "auc"}, "'auc' cannot be monitored"),
        ({"target_kind": {"name": "amount", "spread": 2}}, "'spread' is not a setting"),
    ],
)
def test_what_a_target_lacks_is_refused_before_the_folder_is_claimed(
    sized, tmp_path, settings, message
):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(out=tmp_path / "run", aggregator="mean", **sized | settings)
    assert not (tmp_path / "run" / "recipe.yaml").exists()


@pytest.mark.parametrize("name", [name for name in AGGREGATORS if "clam" not in name])
def test_every_aggregator_learns_by_the_criterion_that_it_is_given(name):
    model, truth = zoo.create(name, in_dim=4, num_outputs=3), torch.tensor([0.5, -1.0, 2.0])
    output = model(torch.randn(20, 4), torch.randn(20, 2))
    once = sum(model.loss(output, truth, F.mse_loss).values())
    twice = sum(model.loss(output, truth, lambda *pair: 2 * F.mse_loss(*pair)).values())
    assert once > 0 and twice.item() == pytest.approx(2 * once.item())


@pytest.mark.ray
def test_both_are_tuned_with_the_lowest_error_as_the_best(points, sized, tmp_path):
    search = {"search": {"train.lr": [1e-7, 0.02]}, "tune": {"scheduler": "none"}}
    line = zoo.tune(points=points, out=tmp_path / "line", device="cpu", **search)
    assert zoo.load(line.path, device="cpu").predict([1]) == pytest.approx([3], abs=0.6)
    amount = zoo.tune(out=tmp_path / "amount", aggregator="mean", **sized, **search)
    for run, column in ((line, "validation_loss"), (amount, "validation_error")):
        trials = sorted(read_csv(run.path / "trials.csv"), key=lambda trial: float(trial[column]))
        searched = [float(trial["train.lr"]) for trial in trials if trial["default"] == "false"]
        assert searched == [0.02, 1e-7]
        assert run.metrics["search"]["best"] == int(trials[0]["trial"])
    assert zoo.load(amount.path).config.target.unit == "cm"


def sources_outside(*homes):
    root = Path(zoo.__file__).parent
    files = {file.relative_to(root).as_posix(): file for file in root.rglob("*.py")}
    return {
        name: file.read_text("utf-8") for name, file in files.items() if not name.startswith(homes)
    }


@pytest.mark.parametrize(
    ("family", "names"),
    [("mil", r"\bmil\b|SlideModel"), ("imagetext", r"(?i)image[-_]?text")],
)
def test_only_the_table_names_a_family(family, names):
    # The command line makes its flags from the built-in families' settings.
    sources = sources_outside(f"{family}/", "families.py", "migrations/", "cli/")
    assert [name for name, text in sources.items() if re.search(names, text)] == []


def test_only_the_target_reads_its_classes_and_threshold():
    pattern = r"target\.(classes|positive|threshold)|positive_index|cross_entropy\("
    sources = sources_outside("targets/")
    assert [name for name, text in sources.items() if re.search(pattern, text)] == []
