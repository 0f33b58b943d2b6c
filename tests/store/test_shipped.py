"""The models in the wheel."""

import os
import subprocess
import sys
import tempfile
from functools import cache

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from sklearn.metrics import f1_score, roc_auc_score

import zoo
from benchmarks.datasets.pcam import PATCH_MPP, read_patches
from scripts.camelyon16.mosaics import drawn_bubbles, lay_piece, normal_mosaic
from scripts.camelyon16.pieces import read_pieces
from tests.support.results import read_csv
from tests.support.tissue import texture
from zoo.demo.drawing import write_pyramid
from zoo.demo.fundus import draw_fundus

NAMES = sorted({entry.name for entry in zoo.list_models() if entry.name.endswith("-camelyon16")})
CAVEATS = [
    "misses many small real lesions",
    "not validated on whole slides",
    "not the paper's model",
    "lymph node only",
    "research use only",
]


@pytest.fixture(scope="module")
def model():
    return zoo.load("transmil-camelyon16", device="cpu")


@pytest.fixture(scope="module")
def pcam():
    return zoo.load("transmil-camelyon16.pcam", device="cpu")


@cache
def valid_patches(data):
    return read_patches(data / "pcam" / "valid.zip")


@pytest.fixture(scope="module")
def pool(pcam, data):
    patches, is_tumor = valid_patches(data)
    features = pcam.encode_tiles(patches)
    return features[~is_tumor], features[is_tumor]


def answers(model, pool, size, tumor, count):
    """Predict shuffled bags of that `size`, of which `tumor` tiles are tumour."""
    rng, (normal, tumour) = np.random.default_rng([size, tumor]), pool
    bags = ([*rng.choice(normal, size - tumor), *rng.choice(tumour, tumor)] for _ in range(count))
    return [model.predict(rng.permutation(bag)) for bag in bags]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_caveats_are_logged_and_on_the_card(name, cli, caplog):
    loaded = zoo.load(name)
    [logged] = caplog.messages
    assert logged.startswith(f"{name}.lesions: ")
    card = (loaded.folder / "README.md").read_text(encoding="utf-8")
    for text in (logged, card, " ".join(cli("info", name).out.split())):
        assert all(caveat in text.lower() for caveat in CAVEATS)
    parts = "Real lesions found", "Its aggregator adds", "monai-metastasis", ".simulated"
    assert all(part in card for part in parts)
    assert loaded.preprocessing.encoder_name == "trained:resnet18-lymphnode.v1"
    assert not (loaded.folder / "encoder").exists()  # the four share one file


@pytest.mark.parametrize("name", NAMES)
def test_tiles_count_only_when_they_lie_together(name):
    model = zoo.load(name, device="cpu")
    model.use_familiarity(None)  # the features below are made up, and would be screened out
    scaler, evidence = model.networks[0].standardizer, model.networks[0].evidence
    # The first hidden unit is the log odds of tumour, so features can be made to have any.
    weight, bias = (part[0].detach() for part in evidence.embed.parameters())
    coords = np.argwhere(np.ones((90, 90))) * 96

    def answer(tumour_tiles, coords=coords):
        odds = torch.full((len(coords), 1), -6.0)
        odds[tumour_tiles] = 12
        features = (odds - bias) * weight / weight.square().sum() * scaler.std + scaler.mean
        return model.predict(features, coords=coords, answer_unfamiliar=True)

    lone = answer([1000, 3000, 5000, 7000])
    lesion = answer([row * 90 + column for row in (40, 41, 42) for column in (7, 8, 9, 10)])
    assert (lone.label, lone.regions, lesion.label) == ("normal", [], "tumor")
    assert answer(list(range(9)), np.argwhere(np.ones((3, 3)))).label == "tumor"  # a crop
    assert 0.05 < answer([]).probabilities["tumor"] < model.threshold  # some lesions leave no sign
    [region] = lesion.regions
    assert region.diameter_mm == pytest.approx(5 * 96 * PATCH_MPP / 1000)


@pytest.mark.slow
def test_another_tags_features_or_weights_are_refused_with_its_name(pcam, tmp_path):
    for number in range(2):
        Image.fromarray(texture((192, 192), seed=number)).save(tmp_path / f"s{number}.png")
    zoo.extract(tmp_path, out=tmp_path / "features", slide_mpp=1, mpp=PATCH_MPP, tile_size=96)
    model, file = zoo.load("transmil-camelyon16"), tmp_path / "features" / "s0.h5"
    for features in (file, np.ones((3, 1024))):
        with pytest.raises(zoo.ZooError, match=r"use the tag transmil-camelyon16\.pcam"):
            model.predict(features)
        assert pcam.predict(features).probabilities
    with pytest.raises(zoo.ZooError, match=r"use the tag transmil-camelyon16\.pcam"):
        zoo.load("transmil-camelyon16", encoder_weights=tmp_path).pull()
    with pytest.raises(zoo.ZooError, match=r"takes 256\. They come from another encoder\.$"):
        model.predict(np.ones((3, 7)))


def test_the_readme_gives_the_caveats(pytestconfig):
    text = " ".join((pytestconfig.rootpath / "README.md").read_text(encoding="utf-8").split())
    assert all(caveat in text.lower() for caveat in CAVEATS)


@pytest.mark.slow
def test_the_default_needs_no_network_and_a_pulled_model_none_either(tmp_path):
    Image.fromarray(texture((192, 192))).save(tmp_path / "slide.png")

    def command(*arguments, offline):
        settings = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": str(int(offline))}
        settings["ZOO_CACHE"] = tempfile.mkdtemp(dir=tmp_path)  # with no encoder's graph in it
        line = [sys.executable, "-m", "zoo", *arguments]
        return subprocess.run(line, env=os.environ | settings, cwd=tmp_path, capture_output=True)

    predict = ["predict", "transmil-camelyon16", "slide.png", "--slide-mpp", "1", "--out", "out"]
    assert command(*predict, offline=True).returncode == 0
    predict[1] += ".pcam"
    assert b"With no network" in command(*predict, offline=True).stderr
    assert command("pull", predict[1], offline=False).returncode == 0
    assert command(*predict, offline=True).returncode == 0


@pytest.mark.realdata
def test_six_tumour_tiles_in_64_are_found_by_pcam(pcam, pool):
    results = answers(pcam, pool, 64, 0, 200) + answers(pcam, pool, 64, 6, 200)
    probabilities = [result.probabilities["tumor"] for result in results]
    assert roc_auc_score(np.repeat([0, 1], 200), probabilities) >= 0.95


@pytest.mark.realdata
@pytest.mark.parametrize(("share", "label"), [(0, "normal"), (0.1, "tumor")])
def test_bags_as_large_as_slides_are_right_by_pcam(pcam, pool, share, label):
    results = answers(pcam, pool, 2_000, round(2_000 * share), 10)
    assert sum(result.label == label for result in results) >= 9


@pytest.mark.realdata
@pytest.mark.parametrize("has_tumor", [True, False])
def test_patches_laid_out_as_a_slide(model, data, tmp_path, has_tumor):
    patches, is_tumor = valid_patches(data)
    area = np.zeros((16, 20), bool)
    area[3:9, 12:18] = has_tumor
    tiles = np.empty((*area.shape, 96, 96, 3), np.uint8)
    tiles[area] = patches[is_tumor][: area.sum()]
    tiles[~area] = patches[~is_tumor][: (~area).sum()]
    write_pyramid(tmp_path / "a.tif", tiles.swapaxes(1, 2).reshape(1536, 1920, 3), PATCH_MPP)

    result = model.predict(tmp_path / "a.tif")
    assert result.label == ("tumor" if has_tumor else "normal")
    if has_tumor:
        columns, rows = (result.coords // 96).T
        inside = area[rows, columns]
        assert inside[result.scores >= 0.5].mean() >= 0.9  # the tiles that are coloured
        assert len(result.regions[0].tiles) >= inside.sum() / 2
    assert result.unfamiliar is False


@pytest.mark.realdata
@pytest.mark.parametrize("label", ["normal", "tumor"])
def test_fat_beside_a_node_changes_no_answer(model, data, tmp_path, label):
    (patches, is_tumor), rng = valid_patches(data), np.random.default_rng(0)
    node = normal_mosaic(patches[~is_tumor], 9, 9, False, rng)
    if label == "tumor":
        lay_piece(read_pieces([data / "pcam" / "valid.zip"])[0], node, rng)
    write_pyramid(tmp_path / "a.tif", np.hstack([node, drawn_bubbles(864, 864, rng)]), PATCH_MPP)
    assert model.predict(tmp_path / "a.tif").label == label


@pytest.mark.realdata
@pytest.mark.draws
def test_real_slides_from_the_command_line(cli, data, tmp_path):
    def predict(name, *flags):
        slide = data / "slides" / f"{name}.svs"
        return cli("predict", "transmil-camelyon16", slide, "--out", tmp_path, *flags)

    assert predict("CMU-1-Small-Region").status == 0
    [row] = read_csv(tmp_path / "predictions.csv")
    assert float(row["p_normal"]) + float(row["p_tumor"]) == pytest.approx(1)
    assert 70 < int(row["tiles"]) < 95  # tissue covers half of the slide's 11 x 15 tiles
    assert (tmp_path / "CMU-1-Small-Region.heatmap.png").exists()

    refused = predict("tcga-cr-7395-01a-01-ts1")
    assert refused.status == 2 and "--slide-mpp" in refused.err
    assert predict("tcga-cr-7395-01a-01-ts1", "--slide-mpp", 0.25).status == 0
    rows = read_csv(tmp_path / "predictions.csv")
    # Neither is lymph node.
    assert [(row["status"], row["prediction"]) for row in rows] == [("unfamiliar", "")] * 2
    assert [float(row["distance"]) for row in rows] == pytest.approx([1.12, 1.19], abs=0.02)


def test_the_starter_admits_its_limits(cli):
    card = " ".join(cli("info", "medclip-chestxray14").out.split())
    assert "saw very little data" in card and "Trained on 1,530 images" in card
    assert "prompts resemble them" in card


@pytest.mark.slow
def test_the_starter_puts_like_sentences_together():
    starter = zoo.load("medclip-chestxray14", device="cpu")
    texts = ["The heart is enlarged.", "Cardiomegaly.", "Small left pneumothorax."]
    heart, same, other = starter.encode_texts(texts)
    assert heart @ same > heart @ other + 0.2


@pytest.mark.realdata
def test_the_starter_takes_real_dicom_files(cli, data, tmp_path):
    files = [data / "chest" / name for name in ("CR-MONO1-10-chest", "RG1_J2KI.dcm")]
    assert cli("predict", "medclip-chestxray14", *files, "--out", tmp_path).status == 0
    rows = read_csv(tmp_path / "predictions.csv")
    assert len(rows) == 2 and all(0 < float(row["score_Edema"]) < 1 for row in rows)


@pytest.mark.realdata
def test_the_chest_model_keeps_the_starters_scores_and_knows_a_retina(data):
    files = [data / "chest" / "RG1_J2KI.dcm", *sorted((data / "retina/chase/images").iterdir())[:2]]
    starter, default = (
        zoo.load(f"medclip-chestxray14{tag}", device="cpu").zero_shot(files)
        for tag in (".starter", "")
    )
    np.testing.assert_array_equal(default.scores, starter.scores)
    assert default.unfamiliar.tolist() == [False, True, True] and default.found.shape == (3, 11)


def test_the_vessel_model_is_small_and_finds_drawn_vessels_at_any_size():
    model = zoo.load("unet-chasedb1", device="cpu")
    assert sum(file.stat().st_size for file in model.folder.iterdir()) < 3e6
    pixels, vessels = draw_fundus(np.random.default_rng(0), size=512)
    mask = model.predict(pixels).mask
    doubled = model.predict(pixels.repeat(2, axis=0).repeat(2, axis=1)).mask
    assert f1_score(vessels.ravel() > 0, mask.ravel()) > 0.6
    assert f1_score(mask.ravel(), doubled[::2, ::2].ravel()) > 0.85


def test_the_vessel_model_withholds_other_pictures_and_the_first_tag_finds_its_field_as_ever():
    first, default = (zoo.load(f"unet-chasedb1{tag}", device="cpu") for tag in (".v1", ""))
    assert first.config.image.field_rule == "brightness" != default.config.image.field_rule
    withheld, traced = (model.predict(skimage.data.coffee()) for model in (default, first))
    assert withheld.unfamiliar and withheld.mask is None
    assert traced.unfamiliar is None and traced.mask.any()
    assert default.predict(skimage.data.retina()).unfamiliar is False


@pytest.mark.realdata
@pytest.mark.slow
@pytest.mark.parametrize("collection", ["stare", "hrf"])
def test_the_vessel_model_answers_for_other_cameras(data, collection):
    model = zoo.load("unet-chasedb1", device="cpu")
    files = (data / "retina" / collection / "images").iterdir()
    assert np.mean([model.predict(file).unfamiliar for file in files]) <= 0.05


@pytest.mark.realdata
def test_the_vessel_models_folder_is_scored_as_it_is(cli, data, tmp_path):
    chase, out = data / "retina" / "chase", tmp_path / "vessels"
    photographs = sorted((chase / "images").glob("Image_01*"))
    assert cli("predict", "unet-chasedb1", *photographs, "--out", out).status == 0
    scored = zoo.score_files(
        out, chase / "first", metrics=["dice", "cldice"], missing="skip", out=tmp_path / "s"
    )
    [method] = scored.metrics["methods"].values()
    assert all(method["means"][column]["value"] > 0.77 for column in ("dice", "cldice"))
