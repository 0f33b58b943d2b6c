import json
import shutil

import h5py
import numpy as np
import pytest
import torch

import zoo
from tests.support.results import read_csv
from tests.support.tissue import glass, marked_slide, texture
from zoo.demo.drawing import write_pyramid
from zoo.migrations.models import MODEL
from zoo.targets.classification.target import Classification


@pytest.fixture
def features(cohort):
    with h5py.File(cohort / "features" / "001.h5") as file:
        return file["features"][()], file["coords"][()]


def test_a_slide_its_feature_file_and_its_array_agree(run, cohort, features):
    model = zoo.load(run.path / "model")
    from_slide = model.predict(cohort / "slides" / "001.tif")
    assert from_slide.label == "tumor" and from_slide.scores.shape == (16,)
    assert sum(from_slide.probabilities.values()) == pytest.approx(1)
    for other in (
        run.model.predict(str(cohort / "features" / "001.h5")),
        model.predict(features[0], coords=features[1]),
        model.predict(torch.from_numpy(features[0]).double(), coords=features[1].tolist()),
    ):
        assert other.probabilities == pytest.approx(from_slide.probabilities)
        np.testing.assert_allclose(other.scores, from_slide.scores, atol=1e-6)
        assert (other.coords == from_slide.coords).all() and other.tile_extent == 32


def test_encoded_tiles_are_ready_for_predict(run):
    tiles = np.stack([texture((32, 32), seed=seed) for seed in range(3)])
    encoded = run.model.encode_tiles(tiles)
    np.testing.assert_allclose(encoded[:, :3], tiles.mean(axis=(1, 2)) / 255, atol=1e-5)
    assert run.model.predict(encoded[:1]).scores.shape == (1,)
    for wrong in (tiles / 255, tiles[:, :16], tiles[0]):
        with pytest.raises(zoo.ZooError, match=r"uint8 tiles of shape \(N, 32, 32, 3\)"):
            run.model.encode_tiles(wrong)


def test_aggregators_get_coords_in_tiles(marker_model, tmp_path, features):
    result = marker_model.predict(marked_slide(tmp_path / "a.tif", 0.25, (160, 96), None))
    assert result.embedding.tolist() == [4, 2]
    with pytest.raises(zoo.ZooError, match="needs the tiles' coordinates"):
        marker_model.predict(features[0])


def test_features_made_differently_are_refused_with_the_difference(run, cohort, tmp_path):
    settings = {"encoder": "colour", "encoder_options": {"gain": 2}, "mpp": 2, "tile_size": 32}
    [made] = zoo.extract(cohort / "slides" / "001.tif", out=tmp_path, **settings)
    shown = r"mpp: 2\.0 in the file, 1\.0 for the model\n  weights_sha256"
    for assume in (False, True):
        with pytest.raises(zoo.ZooError, match=shown):
            run.model.predict(made.path, assume_compatible=assume)


@pytest.mark.parametrize("name", ["a.h5", "a.pt", "a.npy"])
def test_features_with_no_record_need_assume_compatible(run, features, tmp_path, cli, name):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["features"], file["coords"] = features
    torch.save(torch.from_numpy(features[0]), tmp_path / "a.pt")
    np.save(tmp_path / "a.npy", features[0])
    command = ["predict", run.path, tmp_path / name, "--out", tmp_path / "out", "--json"]
    refused = cli(*command)
    assert refused.status == 2 and "--assume-compatible" in refused.err
    [answer] = cli(*command, "--assume-compatible").json
    assert answer["probabilities"] == pytest.approx(run.model.predict(features[0]).probabilities)
    assert (tmp_path / "out" / "a.heatmap.png").exists() == (name == "a.h5")


@pytest.mark.parametrize(
    ("array", "coords", "message"),
    [
        (np.zeros((3, 5)), None, "has 5 features a tile, and this model takes 6"),
        (np.zeros((2, 3, 6)), None, r"not \(tiles, features\)"),
        (np.zeros((0, 6)), None, "no tiles"),
        (np.full((3, 6), np.nan), None, "NaN"),
        (np.zeros((3, 6)), np.zeros((2, 2)), r"coords of shape \(3, 2\)"),
        ([["a", "b"]], None, "not an array of numbers"),
    ],
)
def test_bad_arrays_are_explained(run, array, coords, message):
    with pytest.raises(zoo.ZooError, match=message):
        run.model.predict(array, coords=coords)


@pytest.mark.draws
def test_the_command_writes_a_row_for_every_slide(run, cohort, tmp_path, cli):
    slides, out = tmp_path / "slides", tmp_path / "out"
    write_pyramid(slides / "blank.tif", glass((128, 128)), 1)
    (slides / "broken.svs").write_text("not a slide")
    odd = "=1+1 [red] $\\bad$"
    shutil.copy(cohort / "slides" / "001.tif", slides / f"{odd}.tif")
    result = cli("predict", run.path, slides, "--out", out)
    assert result.status == 1 and odd in result.out
    rows = [
        (row["slide_id"], row["status"], row["prediction"])
        for row in read_csv(out / "predictions.csv")
    ]
    assert rows == [
        (f"'{odd}", "done", "tumor"),
        ("blank", "no tissue", ""),
        ("broken", "failed", ""),
    ]
    written = {f"{odd}{end}" for end in (".heatmap.png", ".geojson", ".tissue.png")}
    assert {file.name for file in out.iterdir()} == written | {
        ".zoo-answers",
        ".zoo-results",
        "blank.tissue.png",
        "predictions.csv",
        "provenance.json",
        "quality.csv",
        "tile_scores",
        "view.json",
    }

    assert cli("predict", run.path, slides / "broken.svs", "--out", out).status == 2
    assert len(read_csv(out / "predictions.csv")) == 3


def test_a_blank_slide_is_no_tissue_unless_told_otherwise(run, tmp_path):
    write_pyramid(tmp_path / "blank.tif", glass((64, 64)), 1)
    with pytest.raises(zoo.NoTissueError, match="No tissue"):
        run.model.predict(tmp_path / "blank.tif")
    assert len(run.model.predict(tmp_path / "blank.tif", tissue="all").scores) == 4


def test_the_threshold_decides_for_either_positive_class():
    probabilities = np.array([[0.9, 0.1], [0.7, 0.3], [0.1, 0.9]])
    for positive, expected in (("b", [0, 1, 1]), ("a", [0, 0, 1])):
        target = Classification(classes=("a", "b"), positive=positive, threshold=0.3)
        assert target.decide(probabilities).tolist() == expected


def test_saving_replaces_a_model_and_nothing_else(run, marker_model, tmp_path):
    marker_model.save(tmp_path / "model")
    run.model.save(tmp_path / "model")
    names = sorted(path.name for path in (tmp_path / "model").iterdir())
    assert names == ["README.md", "config.json", "familiarity.safetensors", "model.safetensors"]
    assert zoo.load(tmp_path / "model").config == run.model.config
    (tmp_path / "README.md").write_text("My project")
    with pytest.raises(zoo.ZooError, match="would overwrite"):
        run.model.save(tmp_path)
    assert (tmp_path / "README.md").read_text() == "My project"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"format_version": {MODEL.version}', '"format_version": 99', "Upgrade medzoo"),
        ('"distribution": "medzoo"', '"distribution": "gone"', "Install the package gone"),
        ('"in_dim": 6', '"in_dim": 7', "does not fit its config"),
        ('"positive": "tumor"', '"positive": "cat"', "positive class"),
        ("{", "", "not valid JSON"),
    ],
)
def test_a_config_that_cannot_be_used_is_explained(run, tmp_path, old, new, message):
    run.model.save(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(tmp_path)


def test_truncated_weights_are_explained(run, tmp_path):
    run.model.save(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with pytest.raises(zoo.ZooError, match="missing or damaged"):
        zoo.load(tmp_path)


def test_the_model_records_how_its_features_were_made(run):
    made = json.loads((run.path / "model" / "config.json").read_text())["preprocessing"]
    assert (made["tiling"]["mpp"], made["tiling"]["tile_size"]) == (1, 32)
    assert {"weights_sha256", "pooling", "resize", "mean", "std"} <= made["encoder"].keys()
    assert "lab-only" in (run.path / "model" / "README.md").read_text()


def test_an_unusable_device_is_explained(run):
    with pytest.raises(zoo.ZooError, match="--device cpu"):
        zoo.load(run.path, device="abacus")
