"""Labelled bags and a slide model's module, in a user's own loop."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import zoo
from tests.support.bags import needle_cohort
from zoo.slides.features.bags import read_bag


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    cohort = needle_cohort(tmp_path_factory.mktemp("needles"), 12)
    header, *rows = cohort["labels"].read_text().split()
    aged = [f"{row},{40 + at // 2}" for at, row in enumerate(rows)]
    cohort["labels"].write_text("\n".join([f"{header},age", *aged]))
    return cohort


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_a_loader_gives_each_bag_with_its_truth(needles):
    data = zoo.BagDataset(needles["features"], needles["labels"], where="site!=site3")
    assert (len(data), data.in_dim, data.target.classes) == (18, 8, ("normal", "tumor"))
    assert data.patients[:3] == ["s00", "s00", "s01"] and data.truths[:3] == [0, 0, 1]
    [(bags, coords, truths)] = DataLoader(data, 18, num_workers=1, collate_fn=data.collate)
    assert truths.tolist() == data.truths and coords == [None] * 18
    for name, bag in zip(data.slide_ids, bags, strict=True):
        np.testing.assert_array_equal(bag, read_bag(needles["features"] / f"{name}.npy").features)


def test_any_target_can_be_read_and_a_wrong_setting_is_named(needles):
    places = needles["features"], needles["labels"]
    ages = zoo.BagDataset(*places, target="age", target_kind="regression")
    assert ages[2][2] == 41 and ages.target.criterion(torch.zeros(1), ages[2][2]) > 0
    with pytest.raises(zoo.ZooError, match="'folds' is not a setting"):
        zoo.BagDataset(*places, folds=2)
    with pytest.raises(zoo.ZooError, match="record"):
        zoo.BagDataset(*places, for_model=zoo.load("abmil-camelyon16"))


def test_a_module_takes_the_datasets_items(run, cohort):
    data = zoo.BagDataset(cohort / "features", cohort / "labels.csv", for_model=run.model)
    features, coords, truth = data[1]
    assert coords.max() == 3 and data.target.decode(truth) == "tumor"
    wanted = run.model.predict(cohort / "features" / "001.h5").probabilities
    assert run.model.as_module()(features, coords).tolist() == pytest.approx([*wanted.values()])
    with pytest.raises(zoo.ZooError, match=r"one bag of shape \(tiles, 6\)"):
        run.model.as_module()(torch.stack([features, features]))


def test_a_module_averages_the_folds_with_their_covariates(needles, tmp_path):
    settings = {"aggregator": "mean", "folds": 2, "covariates": "age", "train": {"epochs": 1}}
    model = zoo.train(out=tmp_path, local_evidence=True, **needles, **settings).model
    features, patient = torch.rand(5, 8), {"age": 44}
    found = model.as_module()(features, covariates=patient)
    wanted = model.predict(features, covariates=patient).probabilities
    assert found.tolist() == pytest.approx([*wanted.values()])
    found[1].backward()
    assert all(network.clinical.weight.grad.any() for network in model.networks)
