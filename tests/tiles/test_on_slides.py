"""A classifier of tiles answers for slides."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import zoo
from tests.support.results import read_csv
from tests.support.slide_files import write_geojson
from tests.support.tissue import EOSIN, MARKER, texture
from zoo.demo.drawing import write_pyramid
from zoo.registry.build import PluginChoice, build
from zoo.store.card import Card
from zoo.targets.classification.target import Classification
from zoo.targets.multilabel import Multilabel
from zoo.targets.regression import Regression
from zoo.tiles.model import TileConfig, TileModel
from zoo.tiles.network import TileNetwork
from zoo.viewer.answers import find_answers

BLUE, TILE_MM2 = (120, 110, 230), 0.032**2
TWO = Classification(
    classes=("tumor", "zone"), positive="tumor", threshold=0.2, scaling=(0.7, 0, 1)
)
THREE = Classification(classes=("tumor", "stroma", "mucus"))


def classifier(target, gains=(1.0,), **changes):
    """A model for each of whose classes one colour is nearest. It has a member for each gain."""
    plugin, networks = PluginChoice(name="colour").record("encoder"), []
    colours = torch.tensor([MARKER, EOSIN, BLUE][: target.num_outputs]) / 255
    for gain in gains:
        networks.append(TileNetwork(build("encoder", plugin, gain=gain), target.num_outputs))
        weight = nn.functional.pad(100 * colours / gain, (0, 3))
        networks[-1].head.load_state_dict({"weight": weight, "bias": -50 * colours.square().sum(1)})
    records = tuple(network.record() for network in networks)
    if len(gains) > 1:
        changes |= {"member_records": records, "member_targets": (target,) * len(gains)}
    fields = {"backbone": plugin, "record": records[0], "tile_size": 32, "mpp": 1, "target": target}
    config = TileConfig(card=Card(name="ours", summary=""), **fields | changes)
    return TileModel(config, nn.ModuleList(networks) if gains[1:] else networks[0], device="cpu")


@pytest.fixture(scope="module")
def pixels():
    """Six tiles by four: a lesion of four tiles and one of a single tile, and three blue tiles."""
    pixels = texture((128, 192), contrast=5)
    pixels[32:96, 32:96] = texture((64, 64), MARKER, contrast=5)
    pixels[96:, 160:] = texture((32, 32), MARKER, contrast=5)
    pixels[:32, 96:] = texture((32, 96), BLUE, contrast=5)
    return pixels


@pytest.fixture(scope="module")
def slide(pixels, tmp_path_factory):
    path = tmp_path_factory.mktemp("slides") / "a.tif"
    write_pyramid(path, pixels, 1, downsamples=(1,), compression="zlib")
    return path


@pytest.mark.parametrize(
    ("target", "gains"),
    [(TWO, (1.0,)), (THREE, (1.0, 2.0)), (Multilabel.untrained(["a", "b"]), (1.0,))],
)
def test_a_tile_has_the_same_probabilities_in_a_slide_as_alone(slide, pixels, target, gains):
    model = classifier(target, gains)
    result = model.predict(slide, tissue="all")
    alone = model.predict([pixels[y : y + 32, x : x + 32] for x, y in result.coords.astype(int)])
    for name, scores in result.class_scores.items():
        assert scores == pytest.approx([one.probabilities[name] for one in alone], abs=1e-4)


def test_each_class_has_its_heatmap_regions_and_area(slide, tmp_path):
    [row] = zoo.predict(classifier(THREE), slide.parent, out=tmp_path, tissue="all").outcomes
    areas = [row[f"area_mm2_{name}"] / TILE_MM2 for name in THREE.classes]
    assert areas == pytest.approx([5, 16, 3]) and row["p_stroma"] > 0.6
    regions = [(one["class"], one["tiles"]) for one in read_csv(tmp_path / "regions.csv")]
    assert regions == [("tumor", "4"), ("tumor", "1"), ("stroma", "16"), ("mucus", "3")]
    assert all((tmp_path / f"a.{name}.heatmap.png").exists() for name in THREE.classes)
    features = [
        one["properties"] for one in json.loads((tmp_path / "a.geojson").read_text())["features"]
    ]
    assert [one["classification"]["name"] for one in features[24:]] == [name for name, _ in regions]
    assert "p_mucus" in features[0]["measurements"]
    assert find_answers([tmp_path])[0].kind == "slides"


def test_a_small_finding_is_scored_and_outlined_but_gives_no_label(slide):
    model = classifier(TWO)
    known = [texture((32, 32), colour, contrast=5) for colour in (MARKER, EOSIN, BLUE) * 4]
    model.learn_familiarity(model.features(known), list("abcdefghijkl"))
    result = model.predict(slide, top_k=4, tissue="all", answer_unfamiliar=True)
    assert result.label is None and result.probabilities["tumor"] > 0.5
    assert (result.score_class, list(result.class_regions)) == ("tumor", ["tumor"])


@pytest.mark.parametrize("target", [TWO, Multilabel.untrained(["a", "b"])])
def test_a_classifier_with_no_check_maps_a_slide_and_gives_no_label(slide, tmp_path, target):
    zoo.predict(classifier(target), slide, out=tmp_path, tissue="all")
    [row] = read_csv(tmp_path / "predictions.csv")
    assert not any(row[column] for column in row if column.startswith("prediction"))
    assert row["status"] == "done" and "no check" in row["message"]
    assert read_csv(tmp_path / "regions.csv")
    assert find_answers([tmp_path])[0].rows["a"].answer == "no label"


def test_the_shipped_classifier_judges_slides_as_the_models_over_its_encoder_do():
    model = zoo.load("resnet18-lymphnode", device="cpu")
    features = np.random.default_rng(0).random((4, 256), dtype=np.float32)
    mapper, corners = zoo.zero_shot_slides(model), [(0, 0), (96, 0), (0, 96), (96, 96)]
    result = mapper.predict(features, coords=corners)
    judged = zoo.load("abmil-camelyon16", device="cpu").judge_familiarity(features)
    assert (result.unfamiliar, result.distance) == judged and result.unfamiliar
    assert result.label is None and model.familiarity is None


def test_the_class_that_prevails_is_not_taken_for_the_lesion(slide, tmp_path):
    areas = {
        name: [[(x, 32), (x + 64, 32), (x + 64, 96), (x, 96), (x, 32)]]
        for name, x in {"tumor": 32, "stroma": 96}.items()
    }
    write_geojson(tmp_path / "drawn" / "a.geojson", areas)
    scored = zoo.evaluate(
        classifier(THREE), slides=slide.parent, annotations=tmp_path / "drawn", out=tmp_path / "out"
    )
    assert "localisation" not in scored.metrics


def test_annotations_score_it_with_no_labels(slide, tmp_path):
    lesion = [(32, 32), (96, 32), (96, 96), (32, 96), (32, 32)]
    write_geojson(tmp_path / "drawn" / "a.geojson", {"tumor": [lesion]})
    scored = zoo.evaluate(
        classifier(THREE), slides=slide.parent, annotations=tmp_path / "drawn", out=tmp_path / "out"
    )
    assert scored.metrics["localisation"]["dice"]["value"] == pytest.approx(2 * 4 / (4 + 5))


def test_a_model_that_knows_no_scale_asks_for_one(slide, tmp_path):
    model = classifier(TWO, mpp=None)
    with pytest.raises(zoo.ZooError, match=r"does not know the scale.*--mpp"):
        zoo.predict(model, slide, out=tmp_path)
    assert len(model.predict(slide, mpp=2, tissue="all").scores) == 6


def test_a_slide_with_no_resolution_is_not_taken_for_a_tile(tmp_path):
    write_pyramid(tmp_path / "a.tif", np.zeros((64, 2048, 3), np.uint8), None, downsamples=(1,))
    with pytest.raises(zoo.ZooError, match="--slide-mpp"):
        classifier(TWO).predict(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("model", "message"),
    [({"target": TWO, "unit": "image"}, "whole images"), ({"target": Regression()}, "regression")],
)
def test_only_a_classifier_of_tiles_takes_slides(model, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.zero_shot_slides(classifier(**model))
