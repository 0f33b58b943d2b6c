import shutil
from collections import Counter

import h5py
import numpy as np
import pytest
import torch
import yaml
from filelock import FileLock

import zoo
from tests.support.bags import SMALL_TRANSMIL
from tests.support.results import read_csv
from tests.support.tissue import marked_slide


def roles(run):
    return {row["slide_id"]: row["role"] for row in read_csv(run.path / "splits.csv")}


@pytest.fixture
def features(cohort, tmp_path):
    return shutil.copytree(cohort / "features", tmp_path / "features")


def test_the_run_folder_holds_what_the_model_predicts(run, cohort):
    assert Counter(roles(run).values()) == {"train": 10, "validation": 2, "test": 4}
    figures = run.metrics["test"]["slide"]
    assert figures["auc"]["value"] == figures["accuracy"]["value"] == 1
    model, rows = zoo.load(run.path), read_csv(run.path / "predictions.csv")
    assert list(rows[0]) == [
        "slide_id",
        "case_id",
        "fold",
        "label",
        "prediction",
        "p_normal",
        "p_tumor",
        "threshold",
        "model",
        "model_fingerprint",
        "input_fingerprint",
    ]
    assert [roles(run)[row["slide_id"]] for row in rows] == ["test"] * 4
    for row in rows:
        result = model.predict(cohort / "slides" / f"{row['slide_id']}.tif")
        assert result.label == row["prediction"]
        assert result.probabilities["tumor"] == pytest.approx(float(row["p_tumor"]), abs=1e-6)


@pytest.mark.slow
def test_test_slides_have_no_say_in_the_model(recipe, features, tmp_path):
    first = zoo.train(out=tmp_path / "a", **recipe)
    for name in (name for name, role in roles(first).items() if role == "test"):
        with h5py.File(features / f"{name}.h5", "r+") as file:
            file["features"][...] = 7
    second = zoo.train(out=tmp_path / "b", **recipe | {"features": features})
    assert second.model.threshold == first.model.threshold
    torch.testing.assert_close(
        *(run.model.networks[0].state_dict() for run in (first, second)), atol=0, rtol=0
    )


def test_features_are_standardised_by_the_training_tiles(run, cohort):
    files = [
        cohort / "features" / f"{slide}.h5" for slide, role in roles(run).items() if role == "train"
    ]
    tiles = torch.cat([torch.from_numpy(h5py.File(file)["features"][()]) for file in files])
    standardised = zoo.load(run.path).networks[0].standardizer(tiles)
    assert standardised.mean(dim=0).abs().max() < 1e-4
    assert standardised.std(dim=0, correction=0).tolist() == pytest.approx([1] * 6, abs=1e-4)


def test_the_stored_recipe_resumes_its_run(run, cli):
    result = cli("train", run.path / "recipe.yaml", "--out", run.path, "--device", "cpu", "--json")
    assert "Already trained" in result.err and "Epoch" not in result.err
    assert result.json["metrics"] == run.metrics


@pytest.mark.slow
def test_a_run_is_safe_from_another_recipe_other_data_and_another_process(
    recipe, features, tmp_path
):
    out, recipe = tmp_path / "run", recipe | {"features": features}
    zoo.train(out=out, **recipe)
    before = {path: path.read_bytes() for path in out.rglob("*.*") if path.name != ".lock"}
    with pytest.raises(zoo.ZooError, match="seed: 0 there, 1 now"):
        zoo.train(out=out, seed=1, **recipe)
    with FileLock(out / ".lock"), pytest.raises(zoo.ZooError, match="Another run"):
        zoo.train(out=out, **recipe)
    with h5py.File(features / "000.h5", "r+") as file:
        file["features"][0, 0] += 1
    with pytest.raises(zoo.ZooError, match="have changed"):
        zoo.train(out=out, **recipe)
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_refused_start_does_not_claim_the_folder(recipe, tmp_path):
    with pytest.raises(zoo.ZooError, match="Did you mean 'tumor'"):
        zoo.train(out=tmp_path, positive="tumour", **recipe)
    with pytest.raises(zoo.ZooError, match="heads divides"):
        zoo.train(out=tmp_path, overrides={"aggregator.heads": 3}, **recipe)
    assert (
        zoo.train(out=tmp_path, positive="normal", **recipe).model.config.target.positive_index == 0
    )


def test_every_faulty_file_is_listed_before_training(recipe, features, tmp_path):
    (features / "002.h5").write_bytes(b"cut short")
    with h5py.File(features / "005.h5", "r+") as file:
        file["features"][0, 0] = np.nan
    with h5py.File(features / "000.h5", "w") as file:
        file["features"] = np.ones((3, 5))
    faults = (
        r"002\.h5 cannot be read.*\n.*005\.h5 holds NaN.*\n.*000\.h5 has 5 features, and 13 other"
    )
    with pytest.raises(zoo.ZooError, match=faults):
        zoo.train(out=tmp_path / "run", **recipe | {"features": features})


def test_features_of_two_kinds_are_refused(recipe, cohort, features, tmp_path):
    settings = {"encoder": "colour", "mpp": 2, "tile_size": 32, "overwrite": True}
    zoo.extract(cohort / "slides" / "003.tif", out=features, **settings)
    with pytest.raises(zoo.ZooError, match=r"003\.h5 were made differently:\n  mpp"):
        zoo.train(out=tmp_path / "run", **recipe | {"features": features})


def test_three_classes_of_bare_arrays_give_a_model_for_features_only(recipe, cohort, tmp_path):
    classes = ["<b>|a", "=b", "c"]
    for number in range(12):
        np.save(tmp_path / f"{number}.npy", np.full((number + 1, 6), number % 3))
    labels = tmp_path / "labels.csv"
    labels.write_text("slide_id,label\n" + "".join(f"{n},{classes[n % 3]}\n" for n in range(12)))
    run = zoo.train(out=tmp_path / "run", **recipe | {"features": tmp_path, "labels": labels})
    assert list(run.model.predict(tmp_path / "0.npy").probabilities) == classes
    assert run.model.threshold is None
    assert r"\<b\>\|a" in (run.path / "model" / "README.md").read_text()
    assert "'=b" in {row["label"] for row in read_csv(run.path / "predictions.csv")}
    with pytest.raises(zoo.ZooError, match="takes features only"):
        run.model.predict(cohort / "slides" / "000.tif")
    with pytest.raises(zoo.ZooError, match="--assume-compatible"):
        run.model.predict(cohort / "features" / "000.h5")


@pytest.mark.slow
def test_the_camelyon16_recipe_from_slides_to_model(tmp_path, cli):
    """Drawn slides with the real names; the encoder and the model's width are overridden."""
    names = [f"{kind}_{number:03d}" for kind in ("normal", "tumor") for number in range(1, 11)]
    names += ["test_001", "test_002", "test_003"]
    rows = ["image,type,class,center"]
    for number, name in enumerate(names):
        tumor = name.startswith("tumor") or name == "test_001"
        marker = (64, 64) if tumor else None
        marked_slide(tmp_path / "images" / f"{name}.tif", 0.25, (256, 128), marker, seed=number)
        rows.append(f"{name}.tif,{'tumor,macro' if tumor else 'normal,negative'},0")
    (tmp_path / "images" / "test_003.tif").write_bytes(b"half a download")
    (tmp_path / "reference.csv").write_text("\n".join(rows))
    out = tmp_path / "run"
    small = [
        f"--set=aggregator.{key}={value}" for key, value in SMALL_TRANSMIL.items() if key != "name"
    ]
    inputs = ["--slides", tmp_path / "images", "--labels", tmp_path / "reference.csv"]
    result = cli(
        "train",
        "camelyon16",
        *inputs,
        "--out",
        out,
        "--encoder=colour",
        "--set=train.epochs=2",
        *small,
    )

    assert result.status == 1 and "left out: test_003" in result.err
    splits = read_csv(out / "splits.csv")
    assert [row["slide_id"] for row in splits if row["role"] == "test"] == ["test_001", "test_002"]
    assert Counter(row["role"] for row in splits) == {"train": 18, "validation": 2, "test": 2}
    tiling = yaml.safe_load((out / "recipe.yaml").read_text())["tiling"]
    assert (tiling["mpp"], tiling["tile_size"], tiling["tissue"]) == (0.5, 256, "saturation")
    answer = zoo.load(out).predict(tmp_path / "images" / "test_001.tif")
    assert answer.coords.tolist() == [[0, 0], [512, 0]]
