"""On a real cluster of two one-CPU nodes on loopback, the second of which may be lost."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event

import numpy as np
import pytest
import ray
import torch

import zoo
from benchmarks.datasets import damage
from benchmarks.datasets.vessels import vessel_tree
from tests.support.bags import needle_cohort
from tests.support.chest import all_weights
from tests.support.cluster.ray_nodes import loopback_cluster
from tests.support.results import assert_same_weights, read_csv
from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.core.environment import environment
from zoo.slides.features.bags import read_bag

pytestmark = pytest.mark.ray
SGD = {"optimizer": "sgd", "lr": 0.05, "batch_size": 4, "epochs": 5, "patience": None}


@pytest.fixture(scope="module")
def nodes(far_lab):
    with loopback_cluster(head_cpus=1) as nodes:
        yield nodes


@pytest.fixture
def cluster(nodes):
    cluster, add_node = nodes
    if not cluster.worker_nodes:
        add_node()
    return cluster


@pytest.fixture
def on_cluster(cluster):
    return {"address": cluster.address, "workers": 2}


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    return needle_cohort(tmp_path_factory.mktemp("needles"), 20)


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").mkdir()
    return tmp_path / "notes"


def events(notes, name):
    return [
        line for file in notes.iterdir() for line in file.read_text().splitlines() if name in line
    ]


@contextmanager
def losing_a_node(cluster, notes, after_steps):
    [node] = cluster.worker_nodes
    own, over = notes / node.node_id, Event()

    def lose():
        while not over.wait(0.05):
            if own.exists() and own.read_text().count("step") > after_steps:
                return cluster.remove_node(node, allow_graceful=False)
        raise AssertionError("the work ended before the node was lost")

    with ThreadPoolExecutor(1) as thread:
        lost = thread.submit(lose)
        try:
            yield
        finally:
            over.set()
        lost.result()


def test_what_the_cluster_lacks_is_named_before_any_work(on_cluster, needles, install, tmp_path):
    install("only_here", "[zoo.aggregators]\nlocal-mean = zoo_mil.mean:MeanPool\n")
    train = partial(zoo.train, folds=2, **needles | on_cluster)
    with pytest.raises(zoo.ZooError, match=r"needs the package only_here 1\.0, and has none"):
        train(out=tmp_path / "a", aggregator="local-mean")
    too_large = pytest.raises(zoo.ZooError, match="No node with room for a worker with 2 CPU")
    with too_large, environment(ZOO_WAIT_MINUTES="0"):
        train(out=tmp_path / "b", cpus_per_worker=2)
    unread = pytest.raises(zoo.ZooError, match=r"cannot read 1 files: .*gone\.h5")
    with unread, Compute(tmp_path, **on_cluster) as compute:
        compute.cluster([tmp_path / "gone.h5"], [])
    assert not ray.is_initialized()


def test_a_job_that_always_kills_its_worker_fails_alone(on_cluster, tmp_path):
    class Calls(Work):
        def run(self, item):
            return item()

        def lost(self, item, error):
            return str(error)

    jobs = [partial(abs, -1), partial(os._exit, 1), partial(abs, -3)]
    with Compute(tmp_path, **on_cluster) as compute:
        results = dict(compute.map(Calls(), jobs, names="abc"))
        abandoned = compute.map(Calls(), jobs[::2])
        next(abandoned)
    assert (results[0], results[2]) == (1, 3) and "worker for b died 3 times" in results[1]
    assert not list(abandoned) and not ray.is_initialized()


def test_a_worker_gets_no_item_until_its_report_is_accepted(on_cluster, tmp_path):
    class Refused(Work):
        def start(self, device, threads):
            return device, threads

        def check(self, report):
            raise zoo.ZooError(f"refused {report}")

        def run(self, item):
            item.touch()

    refused = pytest.raises(zoo.ZooError, match=r"refused \('cpu', 1\)")
    with refused, Compute(tmp_path, **on_cluster) as compute:
        list(compute.map(Refused(), [tmp_path / "ran"]))
    assert not (tmp_path / "ran").exists()


def test_extraction_survives_a_lost_node(cluster, on_cluster, cohort, notes, tmp_path):
    settings = {
        "encoder": "slow",
        "encoder_options": {"notes": str(notes)},
        "mpp": 1,
        "tile_size": 32,
    }
    with losing_a_node(cluster, notes, after_steps=1):
        outcomes = zoo.extract(cohort / "slides", out=tmp_path / "far", **settings, **on_cluster)
    assert [(outcome.slide_id, outcome.status) for outcome in outcomes] == [
        (f"{n:03d}", "done") for n in range(16)
    ]
    assert len(events(notes, "load")) == 2 and len(events(notes, "step")) <= 16 + 1
    alone = zoo.extract(cohort / "slides", out=tmp_path / "here", **settings)
    for far, here in zip(outcomes, alone, strict=True):
        np.testing.assert_array_equal(read_bag(far.path).features, read_bag(here.path).features)


def test_prediction_survives_a_lost_node(cluster, on_cluster, cohort, notes, tmp_path):
    encoding = {"encoder": "slow", "encoder_options": {"notes": str(notes)}}
    zoo.extract(cohort / "slides", out=tmp_path / "features", mpp=1, tile_size=32, **encoding)
    data = {"features": tmp_path / "features", "labels": cohort / "labels.csv"}
    zoo.train(out=tmp_path / "a", aggregator="mean", train={"epochs": 1}, **data)
    shutil.copytree(tmp_path / "a" / "model", tmp_path / "b")
    models, slides = [tmp_path / "a", tmp_path / "b"], sorted((cohort / "slides").iterdir())[:8]
    with losing_a_node(cluster, notes, after_steps=1):
        far = zoo.predict(models, slides, out=tmp_path / "far", **on_cluster)
    assert not far.failed and len(events(notes, "load")) == 2
    assert len(events(notes, "step")) <= len(slides) + 1
    here = zoo.predict(models, slides, out=tmp_path / "here")
    assert far.rows == here.rows and len(list(far.path.glob("*/*.heatmap.png"))) == 16


def test_a_search_survives_a_lost_node_and_a_broken_trial(
    cluster, on_cluster, needles, notes, tmp_path
):
    recipe = {
        "aggregator": {"name": "dawdler", "notes": str(notes), "pause": 0.4},
        "train": SGD,
        "search": {"train.lr": [0.001, 0.01, 0.05], "aggregator.broken": [False, True]},
        "tune": {"scheduler": "none", "average": 1},
        "folds": 1,
    }
    with losing_a_node(cluster, notes, after_steps=2):
        run = zoo.tune(out=tmp_path / "run", **recipe, **needles, **on_cluster)
    trials = read_csv(run.path / "trials.csv")
    ends = sorted(
        (trial["aggregator.broken"], trial["status"], trial["epochs"]) for trial in trials
    )
    assert ends == [("false", "done", "5")] * 3 + [("true", "failed", "0")] * 3
    assert all(
        "broken on purpose" in trial["message"] for trial in trials if trial["status"] == "failed"
    )
    assert len(events(notes, "step")) <= 3 * 5 + 3 + 1  # the lost node costs an epoch at most
    # The best recipe gives the same model again, with no Ray.
    again = zoo.train(run.path / "best.yaml", out=tmp_path / "again", device="cpu")
    assert_same_weights(run, again)
    assert run.metrics["test"]["slide"]["auc"] == again.metrics["test"]["slide"]["auc"]


def test_a_shared_model_goes_on_without_a_lost_node(cluster, on_cluster, needles, notes, tmp_path):
    recipe = {"aggregator": {"name": "dawdler", "notes": str(notes), "pause": 0.7}, "train": SGD}
    with losing_a_node(cluster, notes, after_steps=2):
        run = zoo.train(out=tmp_path / "far", **recipe, **needles, **on_cluster)
    assert_same_weights(run, zoo.train(out=tmp_path / "here", **recipe, **needles))


def test_folds_and_aggregators_run_side_by_side_in_a_programs_own_ray(
    cluster, needles, notes, tmp_path, cli
):
    far = {"name": "dawdler", "notes": str(notes), "pause": 0.2}
    recipe = {"aggregator": [far, "abmil"], "folds": 2, "train": SGD, **needles}
    here = zoo.train(out=tmp_path / "here", **recipe)
    with ray.init(cluster.address):
        spread = zoo.train(out=tmp_path / "far", workers=2, **recipe)
        assert ray.is_initialized()
    assert len(list(notes.iterdir())) == 2
    for name in ("dawdler", "abmil"):
        assert_same_weights(spread.runs[name], here.runs[name])


def test_a_search_over_tilings_ends_on_time_and_finishes_its_best(on_cluster, cohort, tmp_path):
    recipe = {
        "slides": cohort / "slides",
        "labels": cohort / "labels.csv",
        "encoder": "slow",
        "aggregator": {"name": "dawdler", "pause": 0.5},
        "train": SGD,
        "tiling": {"mpp": 1},
        "search": {"tiling.tile_size": [32, 64]},
        "folds": 1,
        "tune": {"scheduler": "none"},
    }
    run = zoo.tune(out=tmp_path, minutes=0.001, **recipe, **on_cluster)
    trials = read_csv(tmp_path / "trials.csv")
    assert [trial["status"] for trial in trials] == ["unfinished"] * 2
    assert run.metrics["folds"][0]["epochs"] == 5
    size = int(trials[run.metrics["search"]["best"]]["tiling.tile_size"])
    assert run.model.preprocessing.tiling.tile_size == size
    assert len(list((tmp_path / "features").glob("set-*/*.h5"))) == 2 * 16


def test_a_trial_may_have_several_workers_and_folds(on_cluster, needles, notes, tmp_path):
    recipe = {
        "aggregator": {"name": "dawdler", "notes": str(notes)},
        "search": {"train.lr": {"log": [0.01, 0.1]}},
        "train": SGD,
        "folds": 2,
    }
    run = zoo.tune(
        out=tmp_path / "run", trials=1, workers_per_trial=2, **recipe, **needles, **on_cluster
    )
    assert [file.read_text().count("step") for file in notes.iterdir()] == [2 * 5, 2 * 5]
    assert_same_weights(run, zoo.train(run.path / "best.yaml", out=tmp_path / "again"))
    # The test predictions come from the saved model itself, with one row for each slide.
    rows = read_csv(run.path / "predictions.csv")
    assert len(rows) == len({line["slide_id"] for line in rows}) == 8
    for row in rows:
        result = zoo.load(run.path).predict(needles["features"] / f"{row['slide_id']}.npy")
        assert result.probabilities["tumor"] == pytest.approx(float(row["p_tumor"]))
        assert result.label == row["prediction"]


def test_two_workers_match_one_large_image_text_batch(on_cluster, unpaired, tmp_path):
    train = SGD | {"batch_size": 12, "epochs": 1, "clip_norm": None}
    settings = unpaired | {"train": train, "split": {"test": 0}}
    alone = zoo.train(out=tmp_path / "one", **settings)
    shared = zoo.train(out=tmp_path / "two", micro_batch=4, **settings | on_cluster)
    torch.testing.assert_close(
        all_weights(shared.model), all_weights(alone.model), atol=1e-4, rtol=0
    )
    assert shared.metrics["history"][0] == pytest.approx(alone.metrics["history"][0], rel=1e-3)
    assert abs(shared.model.heads.objective.scale().item() - 1 / 0.07) > 0.1


def test_a_search_over_image_text_objectives(on_cluster, unpaired, chest, tmp_path):
    settings = unpaired | {"labels": None, "reports": chest / "pairs.csv", "objective": None}
    settings |= {"freeze": True, "train": {"epochs": 8, "batch_size": 16, "lr": 0.02}}
    search = {"objective": ["clip", "medclip"], "objective.target_temperature": [0.1, 0.2]}
    run = zoo.tune(out=tmp_path / "search", search=search, trials=5, **settings | on_cluster)
    trials = read_csv(run.path / "trials.csv")
    assert [trial["objective"] for trial in trials] == ["clip", "medclip", "medclip", "medclip"]
    assert [trial["default"] for trial in trials] == ["true", "true", "false", "false"]
    best = trials[run.metrics["search"]["best"]]
    assert run.metrics["validation_auc"] == pytest.approx(float(best["validation_auc"]))
    again = zoo.train(run.path / "best.yaml", out=tmp_path / "again", device="cpu")
    torch.testing.assert_close(all_weights(again.model), all_weights(run.model), atol=1e-3, rtol=0)


def test_workers_score_masks_as_one_process_does(on_cluster, tmp_path):
    for side, number in np.ndindex(2, 5):
        (tmp_path / str(side)).mkdir(exist_ok=True)
        np.save(
            tmp_path / str(side) / f"{number}.npy", damage.lost(vessel_tree(), 25 * number + side)
        )
    score = partial(zoo.score_files, tmp_path / "0", tmp_path / "1")
    shared, alone = score(out=tmp_path / "far", **on_cluster), score(out=tmp_path / "here")
    assert shared.metrics == alone.metrics and len(read_csv(shared.path / "scores.csv")) == 5
