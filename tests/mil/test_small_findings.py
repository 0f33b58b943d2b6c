"""True neighbours, local evidence, regions and unfamiliar slides."""

import json

import h5py
import numpy as np
import pytest
import shapely
import torch
from torch.nn import functional as F

import zoo
from benchmarks import unfamiliar
from tests.support.bags import AGGREGATORS, SMALL_TRANSMIL
from tests.support.chest import write_csv
from tests.support.results import read_csv
from zoo.mil.answering.regions import find_regions
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.network.evidence import LocalEvidence
from zoo.slides.features.bags import Bag

GRID = np.argwhere(np.ones((12, 12)))[:, ::-1]


def drawn_bag(rng, together):
    """Nine tiles stand out in a block, or else two lone ones do, and as strongly."""
    features, (x, y) = rng.normal(size=(12, 12, 4)), rng.integers(6, size=2)
    rows, columns = (slice(y, y + 3), slice(x, x + 3)) if together else ([y, y + 5], x)
    features[rows, columns, 0] += 8
    return features.reshape(-1, 4).astype(np.float32)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("local"), np.random.default_rng(0)
    (folder / "bags").mkdir()
    for number in range(40):
        with h5py.File(folder / "bags" / f"s{number}.h5", "w") as file:
            file["features"], file["coords"] = drawn_bag(rng, number % 2), GRID * 256
    rows = [[f"s{number}", f"p{number}", ("normal", "tumor")[number % 2]] for number in range(40)]
    write_csv(folder / "labels.csv", [["slide_id", "case_id", "label"], *rows])
    data = {"features": folder / "bags", "labels": folder / "labels.csv", "device": "cpu"}
    how = {"aggregator": {"name": "abmil", "hidden_dim": 8}, "train": {"epochs": 20, "lr": 0.02}}
    return zoo.train(out=folder / "run", local_evidence=True, **data, **how)


def test_the_sparse_convolution_equals_a_dense_one_with_its_gradients():
    torch.manual_seed(0)
    rows, columns = (torch.rand(9, 11) < 0.6).nonzero()[torch.randperm(40)].T
    values, kernel = torch.randn(40, 3).requires_grad_(), torch.randn(3, 5, 5).requires_grad_()
    grid = torch.zeros(9, 11, 3).index_put((rows, columns), values).permute(2, 0, 1)
    dense = F.conv2d(grid, kernel[:, None], padding=2, groups=3)[:, rows, columns].T
    sparse = zoo.convolve_tiles(values, torch.stack([columns, rows], dim=1) + 0.01, kernel)
    torch.testing.assert_close(sparse, dense)
    gradients = (
        torch.autograd.grad(out.square().sum(), (values, kernel)) for out in (sparse, dense)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_far_pieces_need_no_grid_and_tiles_in_one_place_are_averaged():
    coords = torch.tensor([[0, 0], [1, 0], [1.2, 0], [1e7, 1e7]])
    summed = zoo.convolve_tiles(torch.tensor([[1.0], [2], [4], [8]]), coords, torch.ones(1, 3, 3))
    assert summed[:, 0].tolist() == [4, 4, 4, 8]


def test_transmil_over_neighbours_reads_coordinates_and_does_without():
    torch.manual_seed(0)
    options = {key: value for key, value in SMALL_TRANSMIL.items() if key != "name"}
    network = zoo.create(
        "transmil", in_dim=4, num_outputs=2, position_encoding="neighbours", **options
    )
    features, coords = torch.randn(144, 4), torch.tensor(GRID.copy()).float()
    together, apart, unknown = (network.eval()(features, at) for at in (coords, coords * 9, None))
    assert not torch.allclose(together.logits, apart.logits)
    assert torch.equal(together.logits, unknown.logits) and unknown.scores.shape == (144, 1)
    assert network(features[:1], coords[:1]).logits.isfinite().all()


def test_a_lone_tile_has_no_support_however_sure_it_is():
    evidence = LocalEvidence(1, 1)
    evidence.start_from(torch.ones(1), 0)
    features = torch.full((144, 1), -50.0)
    features[[20, 100, 101, 112]] = 1e6
    scores = evidence(features, torch.tensor(GRID.copy())).scores[:, 0]
    assert (scores > 1e-9).nonzero()[:, 0].tolist() == [100, 101, 112]


@pytest.mark.parametrize("name", AGGREGATORS)
def test_local_evidence_goes_with_every_aggregator(name):
    network = BagNetwork(zoo.create(name, in_dim=4, num_outputs=3), False, local_evidence=True)
    for tiles in (1, 30):
        output = network(Bag(np.ones((tiles, 4), np.float32)))
        terms = network.aggregator.loss(output, torch.tensor(1), F.cross_entropy)
        sum(terms.values()).backward()
        assert output.evidence.scores.shape == (tiles, 3)
    assert network.evidence.tile_head.weight.grad.any()


@pytest.mark.slow
def test_it_learns_that_tiles_lie_together_and_outlines_them(local):
    assert local.metrics["test"]["slide"]["auc"]["value"] == 1
    model, rng = zoo.load(local.path), np.random.default_rng(1)
    apart, together = (model.predict(bag := drawn_bag(rng, k), coords=GRID * 256) for k in (0, 1))
    assert (apart.label, apart.regions, together.label) == ("normal", [], "tumor")
    [region] = together.regions
    assert set(np.flatnonzero(bag[:, 0] > 4)) == set(region.tiles)
    assert region.area_mm2 is None  # nothing says how large a tile is


def test_a_region_is_measured_in_millimetres():
    ring = [(x, y) for x in range(3) for y in range(4) if (x, y) != (1, 1)]
    cells = np.array([*ring, (3, 4), (9, 9), (1, 1)])
    scores = np.r_[np.full(12, 0.8), 0.9, 0.4]
    large, small = find_regions(scores, (cells * 400.4).round(), 400, mpp=0.25)
    assert (len(large.tiles), large.score, len(small.tiles)) == (12, 0.8, 1)
    assert large.area_mm2 == pytest.approx(0.12, rel=0.01) and large.outline.is_valid
    assert large.diameter_mm == pytest.approx(np.hypot(0.4, 0.5), rel=0.01)
    assert not large.outline.contains(shapely.Point(600, 600))
    assert (small.area_mm2, small.diameter_mm) == pytest.approx((0.01, 0.1 * 2**0.5))


@pytest.mark.slow
@pytest.mark.draws
def test_regions_and_unfamiliar_reach_the_files(recipe, cohort, cli, tmp_path):
    changes = {"aggregator": "max", "train": {"epochs": 30, "lr": 0.01}}
    zoo.train(out=tmp_path / "run", **recipe | changes)
    slides = [cohort / "slides" / name for name in ("000.tif", "001.tif")]
    assert cli("predict", tmp_path / "run", *slides, "--out", tmp_path / "out").status == 0
    [region] = read_csv(tmp_path / "out" / "regions.csv")
    assert (region["slide_id"], float(region["area_mm2"])) == ("001", pytest.approx(0.032**2))
    last = json.loads((tmp_path / "out" / "001.geojson").read_bytes())["features"][-1]
    assert last["properties"]["classification"]["name"] == "tumor"
    inside = shapely.Point(float(region["x"]), float(region["y"]))
    assert shapely.geometry.shape(last["geometry"]).contains(inside)
    for row in read_csv(tmp_path / "out" / "predictions.csv"):
        assert row["unfamiliar"] == "False" and 0 < float(row["distance"]) < 10


def test_an_unfamiliar_slide_has_scores_and_no_label_or_regions(local):
    model, bag = zoo.load(local.path), drawn_bag(np.random.default_rng(1), True)
    shifted = bag + np.float32([0, 3, 3, 3])  # the first feature still marks the finding
    usual, odd = (model.predict(features, coords=GRID) for features in (bag, shifted))
    assert (usual.unfamiliar, odd.unfamiliar) == (False, True) and odd.distance > 2 * usual.distance
    given = model.predict(shifted, coords=GRID, answer_unfamiliar=True)
    assert given.unfamiliar and given.label in model.classes and given.regions
    assert odd.label is None and odd.answer.prediction is None and odd.regions == []
    assert odd.probabilities == given.probabilities and (odd.scores == given.scores).all()
    figure = odd.heatmap()
    assert figure.get_suptitle() == "features: UNFAMILIAR, so the answer is withheld"
    assert f"{odd.distance:.2f}" in figure.get_supxlabel()
    assert given.heatmap().get_suptitle().endswith("but UNFAMILIAR")


@pytest.mark.realdata
def test_a_lung_model_withholds_kidney_slides(data, tmp_path):
    assert [row.name for row in unfamiliar.slides(data, tmp_path) if not row.is_met] == []
