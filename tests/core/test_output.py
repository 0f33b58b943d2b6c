"""How every command owns its --out."""

import errno
import shutil

import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.bags import needle_cohort
from tests.support.results import read_csv
from tests.support.tissue import marked_slide
from zoo.core.folders.claims import claim
from zoo.core.settings.recipes import write_yaml
from zoo_mil.mean import MeanPool

QUICK = {"aggregator": "mean", "train": {"epochs": 1}}


def names(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def needles(tmp_path):
    return needle_cohort(tmp_path / "data", patients=12) | QUICK


@pytest.mark.parametrize("name", ["splits.csv", "predictions.csv", "trials.csv"])
def test_labels_under_an_outputs_name_are_kept(needles, tmp_path, name):
    (out := tmp_path / "out").mkdir()
    labels = shutil.copy(needles["labels"], out / name)
    with pytest.raises(zoo.ZooError, match=f"{name} is an input"):
        zoo.train(out=out, **needles | {"labels": labels})
    assert labels.read_bytes() == needles["labels"].read_bytes()


@pytest.mark.slow
def test_a_users_recipe_is_kept_and_a_run_resumes_from_its_own(needles, tmp_path):
    write_yaml(file := tmp_path / "mine" / "recipe.yaml", {"seed": 1})
    with pytest.raises(zoo.ZooError, match=r"recipe\.yaml is an input"):
        zoo.train(file, out=file.parent, **needles)
    first = zoo.train(out=tmp_path / "run", **needles)
    assert zoo.train(first.path / "recipe.yaml", out=first.path).metrics == first.metrics


def test_evaluate_and_predict_keep_their_inputs(run, cohort, tmp_path):
    labels = shutil.copy(cohort / "labels.csv", tmp_path / "predictions.csv")
    with pytest.raises(zoo.ZooError, match="is an input"):
        zoo.evaluate(run.model, labels=labels, features=cohort / "features", out=tmp_path)
    (tmp_path / "001.geojson").write_text("my annotations")
    with pytest.raises(zoo.ZooError, match=r"001\.geojson is not a result"):
        zoo.predict(run.model, cohort / "slides" / "001.tif", out=tmp_path)
    assert names(tmp_path) == {"predictions.csv", "001.geojson"}
    assert labels.read_bytes() == (cohort / "labels.csv").read_bytes()


@pytest.mark.slow
def test_a_retry_merges_and_other_results_move(run, marker_model, cohort, tmp_path, caplog):
    bare = marked_slide(tmp_path / "bare.tif", 1, (128, 128), None, state_mpp=False)
    out, good = tmp_path / "out", cohort / "features" / "001.h5"
    assert zoo.predict(run.model, [good, bare], out=out).failed == ["bare"]
    first = read_csv(out / "predictions.csv")[0]
    zoo.predict(run.path, bare, out=out, slide_mpp=1)
    kept, retried = read_csv(out / "predictions.csv")
    assert kept == first and (retried["slide_id"], retried["status"]) == ("bare", "done")

    before = names(out)
    zoo.predict(marker_model, good, out=out)
    assert names(out / "earlier-1") == before and "earlier-1" in caplog.text
    assert len(read_csv(out / "predictions.csv")) == 1 and "bare.heatmap.png" not in names(out)
    zoo.evaluate(run.model, labels=cohort / "labels.csv", features=good.parent, out=out)
    assert not list(out.glob("*.png"))
    Image.fromarray(vessel_tree()).save(mask := tmp_path / "mask.png")
    zoo.score_files(mask, mask, out=out)
    assert {"metrics.json", "predictions.csv", "figures"} <= names(out / "earlier-3")
    assert "metrics.json" not in names(out)


def test_the_scores_of_images_merge_with_their_embeddings(chest_run, chest, tmp_path):
    files = sorted((chest / "images").iterdir())[:3]
    for some in (files[:2], files[1:]):
        zoo.predict(chest_run.model, some, out=tmp_path, search="An effusion.")
    rows = read_csv(tmp_path / "predictions.csv")
    likeness = [float(row["similarity"]) for row in rows]
    assert len(rows) == 3 and likeness == sorted(likeness, reverse=True)
    expected = chest_run.model.encode_images([row["image"] for row in rows])
    np.testing.assert_allclose(np.load(tmp_path / "embeddings.npy"), expected, atol=1e-4)


def test_a_folder_is_shared_only_for_one_purpose_and_is_cleared_after_a_kill(tmp_path):
    with claim(tmp_path, "one"):
        [held] = tmp_path.iterdir()
        (partial := tmp_path / ".1234.partial").touch()
        with claim(tmp_path, "one"):
            assert partial.exists()
        with pytest.raises(zoo.ZooError, match="other settings"), claim(tmp_path, "two"):
            pass
    held.touch()  # as a killed command leaves it
    with claim(tmp_path, "two"):
        pass
    assert not list(tmp_path.iterdir())


def test_two_extractions_cannot_mix_unsaid(cohort, tmp_path, caplog):
    slides = sorted((cohort / "slides").iterdir())[:2]
    how = {"out": tmp_path, "encoder": "colour", "mpp": 1}
    with claim(tmp_path, "another"), pytest.raises(zoo.ZooError, match="other settings"):
        zoo.extract(slides, tile_size=32, **how)
    zoo.extract(slides, tile_size=32, **how)
    zoo.extract(slides[0], tile_size=64, overwrite=True, **how)
    assert "mixes" in caplog.text and "001.h5" in caplog.text


def test_a_read_only_folder_is_named(needles, run, cohort, tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(FileLock, "acquire", refuse)
    for call in (
        lambda: zoo.train(out=tmp_path / "out", **needles),
        lambda: zoo.predict(run.model, cohort / "features", out=tmp_path / "out"),
        lambda: zoo.extract(cohort / "slides", out=tmp_path / "out", encoder="colour"),
    ):
        with pytest.raises(zoo.ZooError, match="out cannot be written to: Permission denied"):
            call()


def test_old_weights_do_not_run_through_edited_code(needles, tmp_path, monkeypatch):
    run, forward = zoo.train(out=tmp_path / "run", **needles), MeanPool.forward
    monkeypatch.setattr(MeanPool, "forward", lambda self, bag, coords: forward(self, -bag, coords))
    for call in (lambda: zoo.load(run.path), lambda: zoo.train(out=run.path, **needles)):
        with pytest.raises(zoo.ZooError, match="a plugin's code has changed"):
            call()
    monkeypatch.setattr(MeanPool, "forward", lambda self, bag, at: forward(self, bag * 1.002, at))
    assert zoo.load(run.path).config.probe


def test_a_bag_too_large_for_memory_is_named(run, monkeypatch):
    network = run.model.networks[0].aggregator
    monkeypatch.setattr(network, "forward", lambda *bag: torch.empty(2**50))
    with pytest.raises(zoo.ZooError, match="A bag of 5 tiles needs more memory"):
        run.model.predict(np.ones((5, network.in_dim)))


def test_a_test_slide_with_huge_features_is_named(needles, tmp_path):
    np.save(needles["features"] / "s00.0.npy", np.full((400, 8), 3e38))
    with pytest.raises(zoo.ZooError, match=r"not finite for .*s00\.0\.npy"):
        zoo.train(out=tmp_path / "run", split={"test_ids": "s0[01].*"}, **needles)


def test_a_need_for_coordinates_shows_before_any_training(needles, tmp_path, monkeypatch):
    monkeypatch.setattr(MeanPool, "needs_coords", True)
    with pytest.raises(zoo.ZooError, match="mean needs the tiles' coordinates"):
        zoo.train(out=tmp_path / "run", **needles | {"aggregator": "max,mean"})
    assert not list(tmp_path.rglob("*.pt"))
