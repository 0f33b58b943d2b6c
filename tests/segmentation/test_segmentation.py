"""Training, tuning and using a segmenter, as a user does."""

import gzip
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom.examples import get_path

import zoo
from tests.support.results import assert_same_weights, read_csv
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.cohort.splits.supplied import read_folds
from zoo.segmentation.training.task import SegmentationTask
from zoo.viewer.answers import find_answers

FIRST = "Image_00L"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return traced_photographs(tmp_path_factory.mktemp("traced"))


@pytest.fixture(scope="module")
def trained(traced, tmp_path_factory):
    settings = QUICK_CROPS | {"crops_per_epoch": 400, "train": {"epochs": 2, "lr": 0.02}}
    del settings["image"]  # so that the field of view is found
    out = tmp_path_factory.mktemp("segmenter")
    return zoo.train(out=out, monitor="cldice", loss="skeleton-recall", **traced, **settings)


@pytest.fixture
def own(traced, tmp_path):
    """A copy of the photographs and masks that a test may change."""
    copies = {key: shutil.copytree(traced[key], tmp_path / key) for key in ("images", "masks")}
    return traced | copies | QUICK_CROPS


def test_it_learns_and_keeps_a_childs_eyes_together(trained):
    assert trained.metrics["test"]["cldice"]["value"] > 0.6
    splits = pd.read_csv(trained.path / "splits.csv")
    assert (splits.groupby("case_id")["role"].nunique() == 1).all()
    assert set(splits["role"]) == {"train", "validation", "test"}
    assert set(trained.predictions["image"]) == set(splits["image"][splits["role"] == "test"])


def test_the_monitor_chooses_the_epoch_and_its_cut(trained):
    [fold], [cut] = trained.metrics["folds"], trained.model.config.cuts
    best = max(fold["history"], key=lambda epoch: epoch["validation/cldice"])
    assert (cut.threshold, cut.speck) == (best["validation/threshold"], best["validation/speck"])
    assert trained.metrics["validation_cldice"] == best["validation/cldice"]


def test_the_saved_model_gives_the_validation_figure_again(trained, traced):
    model, scores = zoo.load(trained.path), []
    for row in read_csv(trained.path / "splits.csv"):
        if row["role"] == "validation":
            mask = model.predict(traced["images"] / f"{row['image']}.png").mask
            scores.append(zoo.score(mask, traced["masks"] / f"{row['image']}_1stHO.png")["cldice"])
    assert np.mean(scores) == pytest.approx(trained.metrics["validation_cldice"], abs=0.005)


def test_predictions_are_scored_as_they_are_and_agree_with_evaluate(trained, traced, cli, tmp_path):
    out = tmp_path / "vessels"
    assert cli("predict", trained.path, traced["images"], "--out", out).status == 0
    mask = Image.open(out / "masks" / f"{FIRST}.png")
    assert mask.size == (96, 96) and set(np.unique(mask)) == {0, 255}
    assert (out / "overlays" / f"{FIRST}.jpg").is_file()
    scored = zoo.score_files(out, traced["masks"], metrics="dice,roc_auc", out=tmp_path / "scores")
    evaluated = zoo.evaluate(trained.path, out=tmp_path / "evaluated", **traced)
    tested = scored.predictions.set_index("id").loc[evaluated.predictions["image"]]
    for column in ("dice", "roc_auc"):
        assert list(tested[column]) == pytest.approx(evaluated.predictions[column])
    assert len(evaluated.metrics["patients_seen_in_training"]) == 4


def test_a_larger_photograph_gets_the_same_vessels_at_its_own_size(trained, traced):
    picture = Image.open(traced["images"] / f"{FIRST}.png")
    small = trained.model.predict(picture).mask
    large = trained.model.predict(picture.resize((384, 384), Image.Resampling.BICUBIC)).mask
    assert zoo.score(large, np.kron(small, np.ones((4, 4))) > 0, metrics="dice")["dice"] > 0.7


def test_nothing_is_found_outside_the_field_of_view(trained, traced, tmp_path):
    region = np.zeros((96, 96), bool)
    region[:, :40] = True
    Image.fromarray(region).save(file := tmp_path / "region.png")
    zoo.predict(trained.model, traced["images"], region=file, out=tmp_path / "out")
    for folder in ("masks", "probabilities"):
        saved = np.asarray(Image.open(tmp_path / "out" / folder / f"{FIRST}.png"))
        assert saved[region].any() and not saved[~region].any()
    result = trained.model.predict(traced["images"] / f"{FIRST}.png")
    assert not result.field[0, 0] and not result.probabilities[~result.field].any()


def test_every_kind_of_file_is_read_and_a_bad_one_stops_no_other(trained, traced, cli, tmp_path):
    picture, folder = Image.open(traced["images"] / f"{FIRST}.png"), tmp_path / "in"
    (folder / "site").mkdir(parents=True)
    picture.save(packed := io.BytesIO(), "PPM")
    (folder / "a.ppm.gz").write_bytes(gzip.compress(packed.getvalue()))
    picture.convert("RGBA").save(folder / "site" / "a.TIF")
    picture.split()[1].save(folder / "green.png")
    shutil.copy(get_path("ct"), folder / "scan.dcm")
    (folder / "cut.jpg").write_bytes(b"\xff\xd8")
    for _ in range(2):  # the second call must not take the first one's pictures for photographs
        assert cli("predict", trained.path, folder, "--out", folder / "out").status == 1
    rows = {row["image"]: row["status"] for row in read_csv(folder / "out" / "predictions.csv")}
    grey = dict.fromkeys(["green", "scan"], "unfamiliar")  # it learned from colour photographs
    assert rows == {"a": "done", "site/a": "done", "cut": "failed"} | grey
    for name in ("a", "site/a"):
        saved = np.asarray(Image.open(folder / "out" / "masks" / f"{name}.png")) > 0
        assert (saved == trained.model.predict(picture).mask).all()


def test_the_users_masks_and_another_models_results_are_never_replaced(trained, own, tmp_path):
    with pytest.raises(zoo.ZooError, match="a segmenter did not write"):
        zoo.predict(trained.model, own["images"], out=tmp_path)
    with pytest.raises(zoo.ZooError, match="a segmenter did not write"):
        zoo.train(out=tmp_path, **own)
    zoo.predict(trained.model, own["images"], out=(out := tmp_path / "out"))
    other = zoo.train(out=tmp_path / "other", **own).model
    zoo.predict(other, own["images"] / f"{FIRST}.png", out=out)
    counts = [
        len(list(folder.glob("masks/*.png"))) for folder in (tmp_path, out / "earlier-1", out)
    ]
    assert counts == [10, 10, 1]


def test_two_images_with_one_id_are_refused(trained, own, tmp_path):
    shutil.copy(own["images"] / f"{FIRST}.png", own["images"] / f"{FIRST}.jpg")
    with pytest.raises(zoo.ZooError, match="share an id"):
        zoo.predict(trained.model, own["images"], out=tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mask: mask.resize((50, 60)), "50 × 60 pixels, and its image is 96 × 96"),
        (lambda mask: Image.linear_gradient("L").resize(mask.size), "--reference-threshold"),
    ],
)
def test_a_mask_that_cannot_be_used_is_named(own, change, message, tmp_path):
    file = own["masks"] / f"{FIRST}_1stHO.png"
    change(Image.open(file)).save(file)
    with pytest.raises(zoo.ZooError, match=f"{FIRST}_1stHO.*{message}"):
        zoo.train(out=tmp_path / "run", **own)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": "Image"}, "at least 3 patients"),
        ({"monitor": "auc"}, "cannot be monitored"),
        ({"monitor": "betti2_error"}, "undefined for every validation mask"),
        ({"loss": "cldic"}, "No loss 'cldic'"),
        ({"images": None}, "Give --images and --masks"),
    ],
)
def test_a_mistake_shows_before_training(traced, settings, message, tmp_path):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(out=tmp_path, **traced | QUICK_CROPS | settings)
    assert not (tmp_path / "recipe.yaml").exists()


def test_cross_validation_tests_each_image_by_the_fold_that_never_saw_it(traced, tmp_path):
    names = sorted(file.stem for file in traced["images"].iterdir())
    groups = pd.DataFrame({"image": names, "case_id": [name[:-1] for name in names]})
    run = zoo.train(out=tmp_path, folds=3, **traced | QUICK_CROPS | {"groups": groups})
    assert (
        sorted(run.predictions["image"]) == names and run.metrics["test"]["dice"]["patients"] == 5
    )
    rows = read_csv(tmp_path / "splits.csv")
    [fold] = [int(row["fold"]) for row in rows if (row["image"], row["role"]) == (FIRST, "test")]
    own = zoo.load(tmp_path).segment(traced["images"] / f"{FIRST}.png", folds=[fold])
    saved = np.asarray(Image.open(tmp_path / "probabilities" / f"{FIRST}.png"))
    assert saved == pytest.approx(255 * own.probabilities)


@pytest.mark.parametrize("spelling", ["site/{}", "site/{}.ppm.gz", "site\\{}.BMP"])
def test_a_split_names_images_by_their_folder_and_any_extension(tmp_path, spelling):
    roles = {"a": "train", "b": "validation", "c": "test"}
    table = pd.DataFrame({"image": map(spelling.format, roles), "role": list(roles.values())})
    table.to_csv(tmp_path / "split.csv", index=False)
    wanted = {f"site/{name}": role for name, role in roles.items()}
    assert read_folds(tmp_path / "split.csv", [*wanted, "other/a"]) == [wanted]


def test_the_viewer_lists_each_image_with_a_figure(trained, traced, tmp_path, cli):
    cli("predict", trained.path, traced["images"] / f"{FIRST}.png", "--out", tmp_path)
    for folder, column in ((trained.path, "dice"), (tmp_path, "foreground_share")):
        [answers], [cells, *_] = find_answers([folder]), read_csv(folder / "predictions.csv")
        assert answers.rows[cells["image"]].answer == f"{column} {float(cells[column]):.3f}"


def test_an_interrupted_run_ends_as_a_whole_one(traced, tmp_path, monkeypatch):
    settings, validate, calls = (
        traced | QUICK_CROPS | {"train": {"epochs": 2}},
        SegmentationTask.validate,
        [],
    )
    whole = zoo.train(out=tmp_path / "whole", **settings)

    def interrupted(task, workers):
        calls.append(task)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return validate(task, workers)

    monkeypatch.setattr(SegmentationTask, "validate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        zoo.train(out=tmp_path / "cut", **settings)
    assert_same_weights(zoo.train(out=tmp_path / "cut", **settings), whole)
    assert len(calls) == 3


def test_it_is_published_without_its_images_names(trained, hub, traced):
    zoo.publish(trained.path, "ours/vessels")
    loaded = zoo.load("hf://ours/vessels")
    image = traced["images"] / f"{FIRST}.png"
    assert (loaded.predict(image).mask == trained.model.predict(image).mask).all()
    card = loaded.readme()
    assert "skeleton-recall" in card and "highest validation cldice" in card and FIRST not in card


@pytest.mark.ray
def test_a_search_over_losses_is_won_by_the_monitor(traced, tmp_path):
    run = zoo.tune(out=tmp_path, monitor="betti0_error", trials=3, **traced, **QUICK_CROPS)
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert len(trials) == 3 and "loss" in trials
    assert run.metrics["validation_betti0_error"] == trials["validation_betti0_error"].min()
    assert "cldice" in run.metrics["search"]["default"]["differences"]


@pytest.mark.ray
def test_two_workers_train_the_model_that_one_does(traced, tmp_path):
    settings = traced | QUICK_CROPS | {"loss": "cldice"}
    one, two = (zoo.train(out=tmp_path / str(n), workers=n, **settings).model for n in (1, 2))
    assert one.config.cuts == two.config.cuts
    for name, weight in one.module.state_dict().items():
        assert weight.numpy() == pytest.approx(two.module.state_dict()[name].numpy(), abs=1e-4)
