"""Saliency, calibration, unfamiliar images and the report's examples."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import expit

import zoo
from tests.support.chest import FINDINGS, PROMPTS, draw, write_csv
from tests.support.results import read_csv
from tests.support.tissue import texture
from zoo.imagetext.answering.calibration import Cut
from zoo.viewer.cohort import Cohort


@pytest.fixture(scope="module")
def calibrated(chest_run, chest, tmp_path_factory):
    given = {"images": chest / "images", "labels": chest / "labels.csv", "prompts": PROMPTS}
    zoo.calibrate(chest_run.path, out=(out := tmp_path_factory.mktemp("calibrated")), **given)
    return out


def hottest(saliency, finding):
    """The centre of the hottest cell, as row and column of the image."""
    falls = saliency.maps[finding]
    return (np.array(np.unravel_index(falls.argmax(), falls.shape)) + 0.5) * saliency.cell


@pytest.mark.parametrize("finding", FINDINGS)
def test_saliency_lands_on_the_mark_and_goes_flat_with_random_weights(chest_run, tmp_path, finding):
    image = draw(tmp_path / "a.png", finding, seed=999)
    model = zoo.load(chest_run.path, device="cpu")
    saliency = model.saliency(image, PROMPTS)
    assert np.abs(hottest(saliency, finding) - FINDINGS[finding]).max() <= 6
    assert saliency.tile_scores.heat(finding).levels.max() > 0.3
    generator = torch.Generator().manual_seed(0)
    for part in (model.tower("image"), model.heads.image):
        for weight in part.parameters():
            weight.data.normal_(0, 0.02, generator=generator)
    assert not model.saliency(image, PROMPTS).tile_scores.heat(finding).levels.any()


def test_saliency_is_in_the_pixels_of_an_image_of_any_shape(chest_run, tmp_path):
    square = Image.open(draw(tmp_path / "a.png", "Edema", seed=999))
    tall = square.crop((2, 0, 30, 32)).resize((1400, 1600))
    saliency = chest_run.model.saliency(tall, PROMPTS)
    assert saliency.maps["Edema"].shape == (8, 7)
    assert np.abs(hottest(saliency, "Edema") / 50 - (8, 18)).max() <= 6


def test_the_command_draws_saliency_that_the_viewer_shows(cli, calibrated, tmp_path):
    for folder, finding in (("first", "Edema"), ("second", "Pneumothorax")):
        draw(tmp_path / "images" / folder / "same.png", finding)
    out = tmp_path / "out"
    assert cli("predict", calibrated, tmp_path / "images", "--saliency", "--out", out).status == 0
    assert len(list(out.glob("saliency/same-*.png"))) == 2
    viewed = Cohort([out])
    scenes = [viewed.scene(0, row["id"]) for row in viewed.listing(0)]
    assert [scene.classes[0] for scene in scenes] == ["Edema", "Pneumothorax"]
    assert np.asarray(scenes[0].square("heat", 0, 0, 0, "Edema"))[8, 20] > 0


@pytest.mark.parametrize("scale", [0.02, 1, 40])
def test_calibration_recovers_the_true_chances_at_any_temperature(scale):
    rng = np.random.default_rng(0)
    odds = rng.normal(size=20_000)
    truth = expit(1.5 * odds - 2)
    cut = Cut.fit(rng.random(len(odds)) < truth, scale * (odds + 3))
    assert np.abs(expit(cut.slope * scale * (odds + 3) + cut.offset) - truth).max() < 0.03
    assert cut.threshold == pytest.approx(truth.mean(), abs=0.05)


def test_a_calibrated_model_gives_answers_for_its_own_prompts_only(
    calibrated, chest_run, chest, tmp_path
):
    model = zoo.load(calibrated, device="cpu")
    files = sorted((chest / "images").iterdir())[:4]
    rows = zoo.predict(model, files, out=tmp_path / "out").predictions
    assert "Edema" in rows["prediction"][1].split("; ") and rows["prediction"][3] == "none"
    assert rows["prediction_Edema"].tolist() == [0, 1, 0, 0] and rows["p_Edema"][1] > 0.8
    np.testing.assert_array_equal(
        model.zero_shot(files).scores, chest_run.model.zero_shot(files, PROMPTS).scores
    )
    assert model.zero_shot(files, findings="Edema").found.ravel().tolist() == [0, 1, 0, 0]
    other = {"Edema": {"present": ["Edema."], "absent": ["Clear."]}}
    assert model.zero_shot(files, other).probabilities is None
    assert model.zero_shot(files, single_label=True).probabilities is None
    assert "Thresholds" in (calibrated / "README.md").read_text()


def test_a_run_calibrates_itself_if_its_validation_is_large_enough(
    unpaired, chest_run, chest, tmp_path
):
    assert chest_run.model.config.calibration is None
    changes = {"split": {"test": 0.1, "validation": 0.65}, "train": {"epochs": 1}, "probe": False}
    run = zoo.train(out=tmp_path, freeze=True, **unpaired | changes)
    model, own = zoo.load(run.path, device="cpu"), run.predictions.iloc[0]
    cells = model.zero_shot(chest / "images" / own["image"], answer_unfamiliar=True).cells(0)
    for column in ("p_Edema", "threshold_Edema", "prediction_Edema"):
        assert cells[column] == pytest.approx(own[column], abs=1e-3)
    assert model.prompts(findings="Fracture").names == ["Fracture"]


@pytest.mark.draws
def test_evaluation_reports_the_thresholds_and_examples(calibrated, chest, tmp_path):
    result = zoo.evaluate(
        calibrated, images=chest / "images", labels=chest / "labels.csv", out=tmp_path
    )
    figures = result.metrics["test"]["calibrated"]["Edema"]
    assert figures["sensitivity"]["value"] == figures["specificity"]["value"] == 1
    assert figures["mean_probability"]["value"] == pytest.approx(0.25, abs=0.02)
    sheet = (tmp_path / "figures" / "examples-2.svg").read_text()
    shown = [int(part[-3:]) % 4 == 1 for part in sheet.split(".png")[:-1]]
    assert shown == [True] * 10 + [False] * 5


def test_calibration_needs_both_kinds_of_image_and_a_new_folder(cli, calibrated, chest, tmp_path):
    table = write_csv(tmp_path / "a.csv", [["Image Index", "Finding Labels"], ["001.png", "Edema"]])
    call = "calibrate", calibrated, "--images", chest / "images", "--labels"
    assert "both present and absent" in cli(*call, table, "--out", tmp_path / "new").err
    assert "already holds a model" in cli(*call, chest / "labels.csv", "--out", calibrated).err
    result = cli(*call, chest / "labels.csv", "--findings", "edema", "--out", tmp_path / "new")
    assert result.status == 0 and zoo.load(tmp_path / "new").prompts().names == ["Edema"]


def test_a_picture_of_something_else_is_unfamiliar(cli, chest_run, chest, tmp_path):
    model = zoo.load(chest_run.path, device="cpu")
    fresh = [draw(tmp_path / f"{at}.png", [*FINDINGS, None][at % 4], 900 + at) for at in range(100)]
    assert model.zero_shot(fresh).unfamiliar.mean() <= 0.15
    Image.fromarray(texture((32, 32))).save(tmp_path / "pink.png")
    result = cli("predict", chest_run.path, tmp_path / "pink.png", "--out", tmp_path / "out")
    [row] = read_csv(tmp_path / "out" / "predictions.csv")
    assert (row["status"], row["unfamiliar"]) == ("unfamiliar", "True") and row["score_Edema"]
    assert "withheld" in row["message"] and "--answer-unfamiliar" in result.err
