"""Fine-tuning an encoder on tiles, and using it in a slide model."""

import shutil
import zipfile

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import zoo
from tests.support.chest import write_csv
from tests.support.results import read_csv
from tests.support.tissue import EOSIN, MARKER, texture
from zoo.engine.loop import Trainer
from zoo.images.stain import TileAugmentation, restain, turned
from zoo.tiles.data.labels import read_tiles
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.settings import TileSet
from zoo.tiles.training.task import TileTask

COLOURS = {"normal": EOSIN, "tumor": MARKER}


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    for label, colour in COLOURS.items():
        (folder / label).mkdir()
        for number in range(16):
            pixels = texture((32, 32), colour, contrast=5, seed=number)
            Image.fromarray(pixels).save(folder / label / f"{number:02d}.png")
    return folder


@pytest.fixture(scope="module")
def settings(tiles, tmp_path_factory):
    start = tmp_path_factory.mktemp("start")
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=0)
    timm.models.save_for_hf(network, start, safe_serialization=True)
    return {
        "tiles": tiles,
        "encoder": {"name": f"timm:{start}", "stage": 2, "resize": None},
        "tiling": {"mpp": 1},
        "hard_negatives": 0.25,
        "train": {"epochs": 2, "batch_size": 8, "lr": 0.003},
        "device": "cpu",
    }


@pytest.fixture(scope="module")
def trained(settings, tmp_path_factory):
    changes = {"learn_norm": True, "train": settings["train"] | {"epochs": 12}}
    return zoo.train(out=tmp_path_factory.mktemp("encoder"), **settings | changes)


@pytest.mark.parametrize("options", [{}, {"calibration": False}])
def test_a_tile_run_is_calibrated_unless_it_is_told_not_to(settings, tmp_path, options):
    changes = {"split": {"test": 0, "validation": 0.7}, "train": {"epochs": 1}}
    target = zoo.train(out=tmp_path, **settings | changes | options).model.config.target
    assert bool(target.scaling) == (not options)


def test_a_tile_unlike_the_training_tiles_has_probabilities_and_no_prediction(trained):
    model = zoo.load(trained.path, device="cpu")
    usual = texture((32, 32), EOSIN, contrast=5, seed=99)
    noise = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    answered, withheld = model.predict([usual, noise])
    given = model.predict([usual, noise], answer_unfamiliar=True)[1]
    assert (answered.prediction, answered.unfamiliar) == ("normal", False)
    assert (withheld.prediction, withheld.unfamiliar) == (None, True)
    assert given.prediction in COLOURS and given.probabilities == withheld.probabilities


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(folder.rglob("*.png"), reverse=True):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
        archive.writestr(f"__MACOSX/{prefix}normal/._00.png", "not a picture")
    return path


def found(*places):
    target = TileRecipe().new_target()
    return [(t.name, *t.values, t.role) for t in read_tiles(places, TileSet(), target)]


@pytest.mark.slow
def test_it_learns_and_loads_with_the_same_answers(trained, tiles):
    assert trained.metrics["test"]["tile"]["auc"]["value"] == 1
    assert list(trained.predictions.columns[:2]) == ["tile_id", "case_id"]
    loaded = zoo.load(trained.path)
    answers = loaded.predict(tiles)
    assert [answer.prediction for answer in answers] == ["normal"] * 16 + ["tumor"] * 16
    assert answers == trained.model.predict(tiles)
    assert loaded.predict(tiles / "tumor" / "03.png").details == pytest.approx(answers[19].details)
    assert "test tiles" in (trained.path / "report.html").read_text(encoding="utf-8")


def test_the_network_is_cut_and_stays_cut(trained, settings):
    backbone = trained.path / "model" / "backbone"
    encoder = zoo.create(f"timm:{backbone}", kind="encoder", resize=None)
    assert encoder.record == trained.model.config.record
    assert not [name for name in encoder.state_dict() if "layer3" in name]
    with pytest.raises(zoo.ZooError, match="saved up to stage 2"):
        zoo.create(f"timm:{backbone}", kind="encoder", stage=3)
    with pytest.raises(zoo.ZooError, match="are 0 to 4"):
        zoo.create(settings["encoder"]["name"], kind="encoder", stage=5)


def test_a_folder_a_zip_and_a_table_hold_the_same_tiles(tiles, tmp_path):
    clean = found(tiles)
    assert clean[0] == ("normal/00.png", "normal", None) and len(clean) == 32
    assert found(zipped(tiles, tmp_path / "a.zip")) == clean
    assert found(zipped(tiles, tmp_path / "b.zip", "my tiles/")) == clean
    shutil.copytree(tiles, tmp_path / "copy")
    write_csv(table := tmp_path / "copy" / "t.csv", [["Path", "Label"], *(t[:2] for t in clean)])
    assert found(table) == clean


def test_subfolders_may_name_the_roles(tiles, tmp_path):
    for role in ("train", "Val"):
        shutil.copytree(tiles, tmp_path / role)
    assert {tile[1:] for tile in found(tmp_path)} == {
        (label, role) for label in COLOURS for role in ("train", "validation")
    }


def test_a_patients_tiles_stay_on_one_side(settings, tiles, tmp_path):
    rows = [[file, file.parent.name, f"p{int(file.stem) // 2}"] for file in tiles.rglob("*.png")]
    write_csv(tmp_path / "t.csv", [["path", "label", "case_id"], *rows])
    zoo.train(out=tmp_path / "run", **settings | {"tiles": tmp_path / "t.csv"})
    splits = read_csv(tmp_path / "run" / "splits.csv")
    assert len({(row["case_id"], row["role"]) for row in splits}) == 8
    assert {row["role"] for row in splits} == {"train", "validation", "test"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("normal/odd.png", Image.new("RGB", (20, 32)), r"odd.png \(20 by 32\).*--tile-size"),
        ("loose.png", Image.new("RGB", (32, 32)), "outside any label's subfolder: loose.png"),
        ("tumor/broken.png", None, "broken.png cannot be read"),
    ],
)
def test_a_bad_tile_is_named_before_training(settings, tiles, tmp_path, name, content, message):
    folder = shutil.copytree(tiles, tmp_path / "tiles")
    content.save(folder / name) if content else (folder / name).write_text("no")
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(out=tmp_path / "run", **settings | {"tiles": folder})
    assert not (tmp_path / "run" / "recipe.yaml").exists()


@pytest.mark.slow
def test_a_killed_run_mines_and_ends_the_same(settings, tmp_path, monkeypatch):
    drawn, examples, epoch = [], TileTask.examples, Trainer._epoch

    def watched(task, rng):
        draws = examples(task, rng)
        drawn.append([task.training[draw.index].truth for draw in draws])
        return draws

    def killed(trainer, number):
        if number == 2:
            raise KeyboardInterrupt
        return epoch(trainer, number)

    monkeypatch.setattr(TileTask, "examples", watched)
    whole = zoo.train(out=tmp_path / "whole", **settings)
    assert [np.bincount(truths).tolist() for truths in drawn] == [[10, 10], [15, 10]]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_epoch", killed)
        zoo.train(out=tmp_path / "killed", **settings)
    resumed = zoo.train(out=tmp_path / "killed", **settings)
    assert resumed.metrics["history"] == whole.metrics["history"]


def test_the_commands_predict_and_evaluate(trained, tiles, cli, tmp_path):
    folder = shutil.copytree(tiles, tmp_path / "tiles")
    (folder / "tumor" / "broken.png").write_text("no")
    assert cli("predict", trained.path, folder, "--out", tmp_path / "a").status == 1
    rows = read_csv(tmp_path / "a" / "predictions.csv")
    assert [row["prediction"] for row in rows] == ["normal"] * 16 + ["tumor"] * 16 + [""]
    scored = cli("evaluate", trained.path, "--tiles", tiles, "--out", tmp_path / "b", "--json")
    assert scored.json["metrics"]["test"]["tiles"] == len(trained.predictions)
    assert "trained on their patients" in scored.err


@pytest.mark.slow
def test_a_slide_model_carries_its_encoder_to_the_hub(trained, recipe, cohort, hub, tmp_path):
    encoder = shutil.copytree(trained.path, tmp_path / "encoder")
    slides = {"slides": cohort / "slides", "tiling": {"mpp": 1, "tile_size": 32}, "features": None}
    run = zoo.train(out=tmp_path / "run", encoder=encoder, **recipe | slides)
    shutil.rmtree(encoder)
    zoo.publish(run.path, "ours/whole", license="mit")
    for name, content in hub.repos["ours/whole"].files.items():
        assert str(tmp_path.parent).encode() not in content, name
    expected = run.model.predict(tmp_path / "run" / "features" / "001.h5").probabilities
    for name in (run.path, "hf://ours/whole"):
        assert zoo.load(name).predict(cohort / "slides" / "001.tif").probabilities == expected


def test_tiles_of_another_scale_get_a_warning(trained, cohort, tmp_path, caplog):
    zoo.extract(
        cohort / "slides" / "001.tif", out=tmp_path, encoder=str(trained.path), mpp=2, tile_size=32
    )
    assert "give --tile-size 32 --mpp 1" in caplog.text


def test_averaging_over_flips_makes_a_turn_not_matter(trained):
    tile = texture((32, 32), contrast=40)
    forms = torch.from_numpy(np.stack([turned(tile, form) for form in range(8)]))
    for flips in (False, True):
        features = zoo.create(str(trained.path), kind="encoder", flips=flips)(forms)
        assert torch.allclose(features, features[0], atol=1e-5) == flips


@pytest.mark.slow
def test_a_trained_encoder_can_be_trained_further(trained, settings, tmp_path):
    again = zoo.train(out=tmp_path, **settings | {"encoder": trained.path})
    record = zoo.create(str(tmp_path), kind="encoder").record
    assert record == again.model.config.record != trained.model.config.record


@pytest.mark.parametrize("change", [{"stain": 0.3}, {"flip": True}, {"blur": 1}, {"jpeg": 1}])
def test_each_augmentation_changes_a_tile_by_its_seed(change):
    tile, off = texture((32, 32), contrast=30), {"stain": 0, "flip": False, "blur": 0, "jpeg": 0}
    assert (TileAugmentation(**off)(tile, 0) == tile).all()
    augment = TileAugmentation(**off | change)
    assert (augment(tile, 0) == augment(tile, 0)).all()
    assert len({augment(tile, seed).tobytes() for seed in range(8)}) > 3


def test_no_change_of_stain_gives_the_same_pixels():
    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    assert (restain(pixels, 0, np.random.default_rng(0)) == pixels).all()


@pytest.mark.ray
def test_two_workers_train_the_same_network_and_a_search_runs(settings, tmp_path):
    sgd = settings | {"train": settings["train"] | {"optimizer": "sgd"}}
    alone = zoo.train(out=tmp_path / "one", **sgd)
    shared = zoo.train(out=tmp_path / "two", workers=2, **sgd)
    weights = (run.model.module.state_dict() for run in (alone, shared))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)
    search = {"augment.stain": [0, 0.1]}
    tuned = zoo.tune(out=tmp_path / "search", search=search, trials=2, **settings)
    assert [row["status"] for row in read_csv(tuned.path / "trials.csv")] == ["done"] * 2
    assert tuned.metrics["test"]["tiles"] == 8
