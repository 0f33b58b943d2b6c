"""A cohort is read once, and training on it in memory gives what streaming it gives."""

import os
import pickle
import sys
from collections import Counter
from functools import partial

import h5py
import numpy as np
import pytest
import torch

import zoo
from benchmarks.cluster.openings import openings
from tests.support.bags import needle_cohort
from tests.support.cluster.searches import search_plan
from zoo.cluster.compute import Compute
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.core.memory.node_cache import NodeCache, node_cache
from zoo.mil.experiment import SlideExperiment
from zoo.slides.features import held_bag
from zoo.slides.features.bags import read_and_hash_bag, read_bag
from zoo.slides.features.held_bag import HeldBag


@pytest.fixture
def reads(monkeypatch):
    counted = Counter()

    def count(read, path):
        counted[path] += 1
        return read(path)

    for read in (read_bag, read_and_hash_bag):
        monkeypatch.setattr(held_bag, read.__name__, partial(count, read))
    return counted


@pytest.mark.skipif(sys.platform != "linux", reason="Linux counts the openings.")
@pytest.mark.parametrize("suffix", ["h5", "npy", "pt", "csv"])
def test_one_opening_gives_the_bag_and_the_files_fingerprint(tmp_path, suffix):
    features, path = np.arange(12, dtype="f4").reshape(3, 4), tmp_path / f"a.{suffix}"
    if suffix == "h5":
        with h5py.File(path, "w") as file:
            file["features"] = features
    elif suffix == "npy":
        np.save(path, features)
    elif suffix == "pt":
        torch.save(torch.tensor(features), path)
    else:
        np.savetxt(path, features, delimiter=",", header="a,b,c,d")
    with openings(tmp_path) as counts:
        held = HeldBag(path, NodeCache("unshared", np.inf))
        np.testing.assert_array_equal(held.read().features, features)
    assert counts.total() == 1 and held.fingerprint == file_fingerprint(path)


def test_folds_read_each_file_once_and_end_as_if_streamed(tmp_path, monkeypatch, reads):
    settings = needle_cohort(tmp_path, 12) | {"aggregator": "mean", "folds": 2, "max_tiles": 8}
    settings |= {"standardize": True, "train": {"epochs": 2}}
    held = zoo.train(out=tmp_path / "held", **settings)
    assert len(reads) == 24 and set(reads.values()) == {1}
    monkeypatch.setenv("ZOO_BAGS_GB", "0.00004")  # ten of the bags
    streamed = zoo.train(out=tmp_path / "streamed", **settings)
    assert Counter(reads.values())[2] == 10
    weights = [run.model.module.state_dict() for run in (held, streamed)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert held.rows.rows == streamed.rows.rows


@pytest.mark.parametrize(("dtype", "tiles"), [("f4", 3), ("f2", 3), ("f4", 9001), ("f2", 30_001)])
def test_a_held_bag_is_the_files_own(tmp_path, dtype, tiles):
    rng = np.random.default_rng(0)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["features"] = rng.normal(size=(tiles, 7)).astype(dtype)
        file["coords"] = rng.integers(99, size=(tiles, 2)) * 256
    held, wanted = HeldBag(path, NodeCache("unshared", np.inf)), read_bag(path)
    assert held.is_in_memory and held.is_half == (dtype == "f2")
    held.read().features[:] = 0
    bag = held.read()
    np.testing.assert_array_equal(bag.features, wanted.features, strict=True)
    np.testing.assert_array_equal(bag.coords, wanted.coords, strict=True)
    assert bag.tile_extent == wanted.tile_extent


@pytest.mark.parametrize("limit", [np.inf, 0])
def test_a_changed_file_is_never_served_as_it_was(tmp_path, limit, reads):
    np.save(path := tmp_path / "a.npy", np.ones((3, 4)))
    cache, times = NodeCache("unshared", limit), path.stat()
    held = HeldBag(path, cache)
    np.save(path, np.zeros((3, 4)))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns + 1))
    with pytest.raises(zoo.ZooError, match="has changed since it was first read"):
        held.read()
    assert not HeldBag(path, cache).read().features.any()
    np.save(path, np.ones((3, 4)))
    assert held.read().features.all()
    path.unlink()
    with pytest.raises(zoo.ZooError, match="does not exist"):
        held.read()


def test_a_trial_is_sent_no_way_to_a_test_slide(tmp_path):
    cohort = needle_cohort(tmp_path, 12)
    plan = search_plan(
        None, {"aggregator": "mean"} | {k: cohort[k] for k in ("features", "labels")}
    )
    recipe = plan.prepared()[0]
    experiment = SlideExperiment([recipe], tmp_path, Compute(tmp_path), True)
    sent = pickle.dumps(experiment.without_test())
    for role in ("train", "test"):
        for subject in experiment.cohort(recipe).with_role(0, role):
            [slide] = subject.slides
            assert slide.file.key in node_cache()
            assert (
                (slide.file.key in sent) == (slide.path.name.encode() in sent) == (role != "test")
            )
