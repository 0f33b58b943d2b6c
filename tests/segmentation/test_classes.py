"""Segmenters with several classes: their spelling, their masks, their loss and their answers."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from tests.support.mask_files import with_palette
from tests.support.results import read_csv
from zoo.engine.workers import Workers
from zoo.families import read_draft
from zoo.masks.classes import parse_classes
from zoo.masks.reading.class_maps import stored_classes
from zoo.masks.reading.files import read_raster
from zoo.migrations.recipes import upgrade_recipe
from zoo.registry.build import choose
from zoo.segmentation.answering.cut import Cut, ScoreMap
from zoo.segmentation.answering.judge import Judge, Sample
from zoo.segmentation.networks import binary_logits, build_network, class_probabilities
from zoo.segmentation.references import IGNORED, Reference, check_classes, for_model, read_labels
from zoo.segmentation.settings import TracedSet
from zoo.viewer.answers import find_answers
from zoo.viewer.mask_scene import segmenter_scene
from zoo_segmenters.unet import UNet

BLACK, RED, BLUE, GREEN = PAINTS = [(0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 255, 0)]
NUMBERS = np.repeat(np.uint8([[0, 0, 1, 2, 3, 0]]), 4, axis=0)
BY_NUMBER = {"reference_classes": "artery=1,vein=2", "ignored_classes": 3}
BY_COLOUR = {"reference_classes": "artery=red,vein=blue", "ignored_classes": "green"}
QUICK = {
    "segmenter": {"name": "unet", "width": 4, "levels": 2},
    "crop": 32,
    "crops_per_epoch": 320,
    "train": {"epochs": 1, "lr": 0.02},
    "metrics": "dice",
}


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """Arteries that are dark in green, and veins that are dark in red. Crossings are undecided."""
    folder, rng = tmp_path_factory.mktemp("lines"), np.random.default_rng(0)
    for name in ("images", "numbers", "colours"):
        (folder / name).mkdir()
    for name in "abcdef":
        labels, (row, column) = np.zeros((48, 48), np.uint8), rng.integers(8, 36, 2)
        labels[row : row + 4] += 1
        labels[:, column : column + 4] += 2
        pixels = rng.normal(150, 4, (48, 48, 3))
        pixels[..., 1] -= 50 * (labels % 2)
        pixels[..., 0] -= 50 * (labels > 1)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "images" / f"{name}.png")
        Image.fromarray(labels).save(folder / "numbers" / f"{name}.png")
        Image.fromarray(np.uint8(PAINTS)[labels]).save(folder / "colours" / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def trained(lines):
    data = {"images": lines / "images", "masks": lines / "colours"}
    return zoo.train(out=lines / "run", loss="skeleton-recall", **data, **BY_COLOUR, **QUICK)


def test_each_class_is_learnt_monitored_and_tested(trained):
    test, [epoch] = trained.metrics["test"], trained.metrics["folds"][0]["history"]
    dices = [test[f"dice_{name}"]["value"] for name in ("artery", "vein")]
    assert min(dices) > 0.8 and test["dice"]["value"] == pytest.approx(np.mean(dices))
    by_class = [epoch[f"validation/dice_{name}"] for name in ("artery", "vein")]
    assert epoch["validation/dice"] == pytest.approx(np.mean(by_class))
    assert "| artery | vein |" in zoo.load(trained.path).readme()


def test_written_masks_keep_their_classes_for_scoring_and_viewing(trained, lines, tmp_path):
    photograph, out = lines / "images" / "a.png", tmp_path / "out"
    result = zoo.load(trained.path).predict(photograph, answer_unfamiliar=True)
    assert (sum(result.class_masks.values()) == result.mask).all()
    assert sum(result.class_probabilities.values()) == pytest.approx(result.probabilities, abs=0.01)
    zoo.predict(trained.model, photograph, answer_unfamiliar=True, out=out)
    assert [one.name for one in stored_classes(out / "masks" / "a.png")] == ["artery", "vein"]
    [row] = read_csv(out / "predictions.csv")
    assert float(row["share_vein"]) == pytest.approx(result.class_masks["vein"].mean(), abs=1e-5)
    for references, vein, ignored in (("numbers", "2", 3), ("colours", "blue", "green")):
        scores = tmp_path / references
        settings = {"per_class": True, "metrics": "dice", "missing": "skip"}
        zoo.score_files(out, lines / references, out=scores, ignored_classes=ignored, **settings)
        dices = {row["class"]: row["dice"] for row in read_csv(scores / "scores_by_class.csv")}
        reference = np.asarray(Image.open(lines / "numbers" / "a.png"))
        wanted = zoo.score(result.class_masks["vein"], reference == 2, region=reference != 3)
        assert len(dices) == 2 and float(dices[vein]) == pytest.approx(wanted["dice"], abs=1e-4)
    scene = segmenter_scene(find_answers([out])[0], "a", photograph)
    assert scene.key == {"artery": "#ff0000", "vein": "#0000ff"}
    assert scene.classes == ["Mask", "Probability", "Probability of artery", "Probability of vein"]
    with pytest.raises(zoo.ZooError, match="would not keep the classes"):
        result.save_mask(tmp_path / "mask.jpg")


def test_evaluate_reads_references_as_training_did_unless_told(trained, lines, cli, tmp_path):
    def evaluated(masks, *flags):
        data = ["--images", lines / "images", "--masks", lines / masks, "--metrics", "dice"]
        done = cli("evaluate", trained.path, *data, *flags, "--out", out := tmp_path / "out")
        assert done.status == 0, done.err
        rows = {row["image"]: row for row in read_csv(out / "predictions.csv")}
        shutil.rmtree(out)
        return rows[trained.predictions["image"][0]]

    tested = pytest.approx(trained.predictions["dice_vein"][0], abs=1e-5)
    assert float(evaluated("colours")["dice_vein"]) == tested
    numbered = evaluated("numbers", "--reference-class", "vein=2,artery=1", "--ignore-class", "3")
    assert float(numbered["dice_vein"]) == tested
    joined = evaluated("numbers", "--reference-class", "any")
    assert float(joined["dice"]) > 0.8 and "dice_vein" not in joined


def test_numbers_colours_and_palettes_give_the_same_labels(tmp_path):
    with_palette(tmp_path / "palette.png", NUMBERS, PAINTS)
    nearly = Image.fromarray(np.uint8(PAINTS)[NUMBERS].clip(1, 254))
    forms = [(NUMBERS, BY_NUMBER), (nearly, BY_COLOUR)]
    forms += [(tmp_path / "palette.png", settings) for settings in (BY_NUMBER, BY_COLOUR)]
    for mask, settings in forms:
        labels = read_labels(read_raster(mask, "reference"), TracedSet(**settings))
        assert labels[0].tolist() == [0, 0, 1, 2, IGNORED, 0]


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        ("1,2", [0, 0, 1, 2, 0, 0]),
        ("1+2", [0, 0, 1, 1, 0, 0]),
        ("any", [0, 0, 1, 1, 1, 0]),
        ({"vein": 2, "rest": [1, 3]}, [0, 0, 2, 1, 2, 0]),
    ],
)
def test_only_a_plus_joins_values(classes, labels):
    raster = read_raster(NUMBERS, "reference")
    assert read_labels(raster, TracedSet(reference_classes=classes))[0].tolist() == labels


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference_classes": "artery,vein"}, "neither a class number nor a colour"),
        ({"reference_classes": "a=1+3,b=2+3"}, "3 is in two classes"),
        ({"reference_classes": "a=1,A=2"}, "two classes have one name"),
        ({"reference_classes": "../a=1,b=2"}, "cannot name a class"),
        ({"reference_classes": "1,red"}, "all as colours"),
        ({"reference_classes": "1,2", "ignored_classes": 2}, "2 is in both"),
        ({"reference_classes": "1,2", "reference_threshold": 1}, "makes one class"),
        ({"reference_classes": "1,4"}, "has the class 4. They have 2, 3"),
        ({"reference_classes": "red,blue"}, "has numbers, not colours"),
        ({}, r"--reference-class 1,2,3 to keep them apart, or 1\+2\+3 to join"),
    ],
)
def test_classes_that_do_not_fit_are_refused(lines, settings, message, tmp_path):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(
            images=lines / "images", masks=lines / "numbers", out=tmp_path, **settings | QUICK
        )


def test_classes_take_their_palettes_colours_and_an_unlisted_value_is_named(tmp_path, caplog):
    with_palette(file := tmp_path / "mask.png", NUMBERS, [BLACK, BLUE, RED, GREEN])
    classes = check_classes([file], TracedSet(reference_classes="1,2"), needs_all=True)
    assert [one.colour for one in classes] == ["#0000ff", "#ff0000"]
    assert "also have 3, which counts as background" in caplog.text


def test_a_model_and_references_of_other_classes_are_never_matched_silently(caplog):
    listed = TracedSet(reference_classes="1,2")
    assert for_model(listed, [], []).reference_classes == ("1+2",)
    assert "count as one" in caplog.text
    with pytest.raises(zoo.ZooError, match="--reference-class artery=VALUE,vein=VALUE"):
        for_model(listed, parse_classes(["artery=red", "vein=blue"]), [])
    with pytest.raises(zoo.ZooError, match="or give any to judge them as one"):
        for_model(TracedSet(reference_classes=1), parse_classes(["artery=1", "vein=2"]), [])


def test_a_released_runs_listed_values_stay_one_class(tmp_path):
    stored = {"format_version": 1, "family": "segmentation", "caveat": ""}
    upgraded = upgrade_recipe(stored | {"reference_classes": ["1", "2"]}, tmp_path / "recipe.yaml")
    assert upgraded["reference_classes"] == ["1+2"]


def test_several_classes_have_defaults_of_their_own(tmp_path):
    def recipe(**settings):
        return read_draft(None, {"images": tmp_path, "masks": tmp_path} | settings)[1].recipe()

    several, one = recipe(**BY_NUMBER, **{"segmenter.width": 8}), recipe(reference_classes="1+2")
    assert (several.segmenter.name, several.image.colour) == ("timm-unet", "rgb")
    assert (one.segmenter.name, one.image.colour) == ("unet", "green")
    assert recipe(**BY_NUMBER, image={"colour": "grey"}).image.colour == "grey"


def test_a_segmenter_that_names_no_last_layer_is_trained_for_each_class(monkeypatch):
    record = choose("segmenter", "unet", {"width": 2, "levels": 2})
    shared = build_network(record, 1, 3)
    monkeypatch.delattr(UNet, "last_layer")
    separate = build_network(record, 1, 3)
    assert len([*separate.parameters()]) == 3 * len([*shared.parameters()])
    for network in (shared, separate):
        assert network(torch.ones(2, 1, 8, 8)).shape == (2, 3, 8, 8)


def test_a_loss_sees_the_probabilities_that_a_prediction_has():
    logits = 4 * torch.randn(1, 3, 5, 5, generator=torch.Generator().manual_seed(0))
    chances = class_probabilities(logits[0].numpy())
    wanted = np.concatenate([chances, chances.sum(axis=0, keepdims=True)])
    assert binary_logits(logits)[0].sigmoid().numpy() == pytest.approx(wanted, abs=1e-5)


def test_a_vessel_of_doubtful_class_is_kept():
    logits = np.log([0.35, 0.4])[:, None, None] - np.log(0.25)
    scores = ScoreMap.of([logits], np.ones((1, 1), bool), 1.0)
    assert Cut(threshold=0.7).labels(scores).tolist() == [[2]]


def test_the_monitor_counts_a_wrong_class_and_passes_over_ignored_pixels_and_absent_classes():
    labels = np.repeat(np.uint8([[0, 1, 1, 2, IGNORED]]), 20, axis=0)
    artery = np.uint8(255) * (labels > 0)
    scores = ScoreMap(artery, 1.0, [artery, 0 * artery, 0 * artery])
    judge = Judge("dice", {}, ["artery", "vein", "absent"])
    _, figures = judge.choose([Sample(scores, lambda: Reference(labels))], Workers())
    assert figures == pytest.approx({"dice": 0.4, "dice_artery": 0.8, "dice_vein": 0})


def test_ignored_pixels_are_left_out_of_the_training_crops(trained):
    for file in (trained.path / "prepared").iterdir():
        artery, vein, ignored, _ = np.load(file)[3:]
        assert ignored.sum() == 16 and not (ignored * (artery + vein)).any()
