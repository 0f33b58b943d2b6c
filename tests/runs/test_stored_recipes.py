"""The recipe that a run stores repeats its experiment, from any directory."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import zoo
from tests.support.bags import needle_cohort
from tests.support.cluster.searches import search_plan
from tests.support.labs.toy_lab import ENTRY_POINTS
from zoo.core.settings.recipes import write_yaml
from zoo.families import read_draft

METHODS = [
    {"name": "mean", "train": {"lr": 0.01}},
    {"name": "abmil", "hidden_dim": 4},
    {"name": "abmil", "hidden_dim": 8},
]
FOLDERS = ["mean", "abmil-hidden_dim=4", "abmil-hidden_dim=8"]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    data = needle_cohort(folder, 20)
    return zoo.train(out=folder / "run", aggregator=METHODS, train={"epochs": 1}, **data)


@pytest.fixture
def move_away(tmp_path, monkeypatch):
    """Start in `tmp_path`, and give a function that stores a recipe there and leaves."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()

    def move_away(values):
        write_yaml(file := tmp_path / "run" / "recipe.yaml", values)
        monkeypatch.chdir(tmp_path.parent)
        return file

    return move_away


def recipes_of(file, **given):
    return {name: one.resolved() for name, one in read_draft(file, given)[1].recipes().items()}


def own_recipes(run):
    return {name: yaml.safe_load((run / name / "recipe.yaml").read_text()) for name in FOLDERS}


def test_a_comparison_repeats(compared, tmp_path):
    again = zoo.train(compared.path / "recipe.yaml", out=tmp_path, device="cpu")
    assert list(again.runs) == FOLDERS and again.metrics == compared.metrics


def test_a_flag_overrides_each_methods_stored_value(compared):
    recipes = recipes_of(compared.path / "recipe.yaml", **{"train.epochs": 7})
    assert [one["train"]["epochs"] for one in recipes.values()] == [7, 7, 7]
    assert recipes["mean"]["train"]["lr"] == 0.01


def test_one_more_method_is_trained_alone(compared, tmp_path):
    run = shutil.copytree(compared.path, tmp_path / "run")
    trained = {file: file.stat().st_mtime_ns for file in run.rglob("last.pt")}
    changes = {"aggregator": [*METHODS, "max"], "train": {"epochs": 1}, "device": "cpu"}
    zoo.train(run / "recipe.yaml", out=run, **changes)
    assert len(trained) == 3 and all(file.stat().st_mtime_ns == trained[file] for file in trained)
    assert list(recipes_of(run / "recipe.yaml")) == [*FOLDERS, "max"]
    with pytest.raises(zoo.ZooError, match="another recipe"):
        zoo.train(run / "max" / "recipe.yaml", out=run, device="cpu")


def test_a_comparison_that_named_no_method_is_read_from_its_subfolders(compared, tmp_path):
    run = shutil.copytree(compared.path, tmp_path / "run")
    values = yaml.safe_load((run / "recipe.yaml").read_text()) | {"format_version": 1}
    del values["aggregator"]
    write_yaml(run / "recipe.yaml", values)
    assert recipes_of(run / "recipe.yaml") == own_recipes(run)
    with pytest.raises(zoo.ZooError, match="must name at least one aggregator"):
        recipes_of(shutil.copy(run / "recipe.yaml", tmp_path))


@pytest.mark.parametrize(
    "given",
    [
        {"slides": "slides", "labels": ["a.csv", "b.csv"], "encoder": "timm:weights"},
        {"slides": "slides", "encoder": "weights", "aggregator": "mean,max"},
        {"tiles": "tiles", "encoder": {"name": "timm", "source": "weights"}},
        {"images": "images", "masks": "masks", "seeds": 2},
        {"images": "images", "reports": "a.csv", "image_tower": "weights", "text_tower": "weights"},
        {"points": "points.npy"},
    ],
)
def test_relative_paths_are_stored_whole(given, move_away, install):
    install("toys", ENTRY_POINTS)
    Path("weights").mkdir()
    family, draft = read_draft(None, given)
    recipes = draft.recipes()
    expected, first = recipes_of(None, **given), next(iter(recipes.values()))
    stored = family.recipe.resolved_comparison(recipes) if len(recipes) > 1 else first.resolved()
    assert recipes_of(move_away(stored)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "given",
    [
        {"aggregator": "mean,abmil", "search": {"features": ["a", "b"]}},
        {"slides": "slides", "search": {"encoder": ["timm:weights", "resnet50"]}},
        {"images": "images", "masks": "masks", "search": {"segmenter": ["unet", "timm-unet"]}},
        {"images": "images", "reports": "a.csv", "search": {"objective": ["medclip", "siglip"]}},
        {"tiles": "tiles", "tune": {"trials": 7}},
    ],
)
def test_a_stored_search_tries_the_same_recipes(given, move_away):
    Path("weights").mkdir()
    plan = search_plan(None, given)
    tried = [one.resolved() for one in plan.prepared()]
    again = search_plan(file := move_away(plan.resolved()), {})
    assert [one.resolved() for one in again.prepared()] == tried
    assert (again.space, again.settings) == (plan.space, plan.settings)
    with pytest.raises(zoo.ZooError, match="Give it to `zoo tune`"):
        zoo.train(file, out=file.parent / "other")


def test_an_outside_familys_run_repeats_from_elsewhere(install, tmp_path, monkeypatch):
    install("toys", ENTRY_POINTS)
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", np.random.default_rng(0).normal(size=(30, 2)))
    first = zoo.train(points="points.npy", out="run", device="cpu")
    monkeypatch.chdir(tmp_path.parent)
    for out in (tmp_path / "run", tmp_path / "again"):
        assert (
            zoo.train(tmp_path / "run/recipe.yaml", out=out, device="cpu").metrics == first.metrics
        )
