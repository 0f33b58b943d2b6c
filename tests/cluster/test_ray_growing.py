"""On a real cluster on loopback that starts with a head alone. Its GPUs are only declared.

The tests play the autoscaler, and add a node when zoo says that it is waiting. Ray's own fake one
is not used, because it stops every Ray on the machine.
"""

import logging
import os
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
import ray
import torch
from ray.util import placement_group, placement_group_table, remove_placement_group

import zoo
from tests.support.bags import needle_cohort
from tests.support.cluster.ray_nodes import loopback_cluster
from tests.support.results import assert_same_weights, read_csv
from zoo.cluster import accelerators
from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.contracts.records import PluginRecord
from zoo.core.progress import log
from zoo.engine import data_parallel

pytestmark = pytest.mark.ray
NO_NODES = "Waiting for nodes to join"
SGD = {"optimizer": "sgd", "lr": 0.05, "batch_size": 2, "epochs": 2}
LACKS_THE_PLUGIN = r"needs the package far_lab 1\.0, and has none"


@pytest.fixture(scope="module")
def head(far_lab):
    with loopback_cluster(head_cpus=0) as nodes:
        yield nodes


@pytest.fixture
def cluster(head):
    yield head[0]
    for node in list(head[0].worker_nodes):
        head[0].remove_node(node)


@pytest.fixture
def add_node(head, cluster):
    return head[1]


@pytest.fixture
def add_bare_node(add_node, far_lab):
    """Adds a node on which the plugins of `far_lab` are not installed."""
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if folder != str(far_lab))
    return partial(add_node, variables={"PYTHONPATH": path})


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    return needle_cohort(tmp_path_factory.mktemp("needles"), 12)


@contextmanager
def on_message(start, *actions):
    """Run the next of `actions` whenever zoo logs a message with this `start`. All must be run."""
    left = list(actions)

    class Listener(logging.Handler):
        def emit(self, record):
            if left and record.getMessage().startswith(start):
                left.pop(0)()

    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(listener := Listener())
    try:
        yield
    finally:
        log.removeHandler(listener)
        log.setLevel(level)
    assert not left, f"zoo did not say '{start}' often enough"


def unmet_demand():
    """The resources of the placement groups that wait for a node, as an autoscaler sees them."""
    groups = [group for group in placement_group_table().values() if group["state"] == "PENDING"]
    return [bundle for group in groups for bundle in group["bundles"].values()]


def test_extraction_asks_for_its_workers_and_starts_with_the_first(
    cluster, add_node, cohort, tmp_path
):
    asked, settings = [], {"encoder": "slow", "mpp": 1, "tile_size": 32}

    def grow():
        asked.extend(unmet_demand())
        add_node()

    with on_message(NO_NODES, grow):
        outcomes = zoo.extract(
            cohort / "slides", out=tmp_path, address=cluster.address, workers=3, **settings
        )
    assert asked == [{"CPU": 1}] * 3
    assert [outcome.status for outcome in outcomes] == ["done"] * 16


def test_a_shared_model_waits_for_all_its_workers(cluster, add_node, needles, tmp_path, caplog):
    recipe = {"aggregator": "dawdler", "train": SGD, **needles}
    with on_message(NO_NODES, add_node, add_node):
        run = zoo.train(out=tmp_path / "far", address=cluster.address, workers=2, **recipe)
    assert "Waiting for nodes to join: there is room for 1 of 2" in caplog.text
    assert_same_weights(run, zoo.train(out=tmp_path / "here", **recipe))


def test_a_search_waits_for_a_node_and_checks_a_later_one(
    cluster, add_node, add_bare_node, needles, tmp_path
):
    recipe = {"aggregator": "dawdler", "search": {"train.lr": [0.01, 0.1]}, "train": SGD}
    with (
        on_message(NO_NODES, add_node),
        on_message("Trial 0 ", add_bare_node),
        pytest.raises(zoo.ZooError, match=LACKS_THE_PLUGIN),
    ):
        zoo.tune(out=tmp_path, address=cluster.address, **recipe, **needles)
    assert read_csv(tmp_path / "trials.csv")[0]["status"] == "done"


def test_a_node_that_joins_late_is_checked_before_it_gets_an_item(
    cluster, add_node, add_bare_node, tmp_path
):
    class Touching(Work):
        def run(self, item):
            item.touch()

    first = add_node()
    plugin = PluginRecord(name="slow", distribution="far_lab", version="1.0", options={})
    with Compute(tmp_path, address=cluster.address) as compute:
        results = compute.map(Touching(), [tmp_path / "ran"], plugins=[plugin])
        cluster.remove_node(first)
        add_bare_node()
        with pytest.raises(zoo.ZooError, match=LACKS_THE_PLUGIN):
            list(results)
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use CUDA")
def test_a_gpu_that_torch_cannot_use_is_not_taken_for_cuda(cluster, add_node, tmp_path, caplog):
    add_node(num_gpus=1)
    with Compute(tmp_path, address=cluster.address) as compute:
        slot = compute.cluster([], []).slot
    assert slot.device != "cuda" and slot.resources == {"CPU": 1}
    assert ("torch finds no CUDA" in caplog.text) == (slot.device == "cpu")
    refused = pytest.raises(zoo.ZooError, match=f"cannot use cuda on .* --device {slot.device}")
    with refused, Compute(tmp_path, address=cluster.address, device="cuda") as compute:
        compute.cluster([], [])


@pytest.fixture
def pretend_cuda(monkeypatch):
    """Every node answers that its torch can use CUDA."""
    monkeypatch.setattr(accelerators, "_device_check", lambda: lambda: "cuda")


@pytest.mark.parametrize(("workers", "share"), [(2, 1), (4, 0.5)])
def test_workers_are_placed_on_the_gpus_and_share_them_evenly(
    cluster, add_node, pretend_cuda, tmp_path, workers, share
):
    places = []

    class Placed(Work):
        def start(self, device, threads):
            node = ray.get_runtime_context().get_node_id()
            return node, device, os.environ["CUDA_VISIBLE_DEVICES"]

        def run(self, item):
            """Keep the pool running until every worker has started."""
            while not (tmp_path / "all started").exists():
                time.sleep(0.05)

        def check(self, report):
            places.append(report)
            if len(places) == workers:
                (tmp_path / "all started").touch()

    add_node(num_cpus=4)
    gpus = add_node(num_cpus=4, num_gpus=2, variables={"CUDA_VISIBLE_DEVICES": "3,5"}).node_id
    with Compute(tmp_path, address=cluster.address, workers=workers) as compute:
        assert compute.cluster([], []).slot.gpus == share
        list(compute.map(Placed(), range(workers)))
    assert Counter(places) == {(gpus, "cuda", "3"): 1 / share, (gpus, "cuda", "5"): 1 / share}


def test_a_busy_or_full_gpu_is_not_a_lost_worker(
    cluster, add_node, pretend_cuda, tmp_path, monkeypatch, caplog
):
    def fill(device, workers):
        gpus = workers.gather([str(gpu) for gpu in ray.get_gpu_ids()])
        raise torch.OutOfMemoryError(f"CUDA out of memory on {gpus}")

    monkeypatch.setenv("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "3")
    add_node(num_cpus=2, num_gpus=1, variables={"CUDA_VISIBLE_DEVICES": "0"})
    with Compute(tmp_path, address=cluster.address, workers=2) as compute:
        joined = compute.cluster([], [])
        # The workers reserve half a GPU each, and compute on the CPU since there is none.
        joined = replace(joined, slot=replace(joined.slot, device="cpu"))
        ray.get((other_job := placement_group([{"GPU": 1}])).ready())
        with (
            on_message("Waiting for a worker", partial(remove_placement_group, other_job)),
            pytest.raises(zoo.ZooError, match=r"ran out of memory: .* \[\['0'\], \['0'\]\]"),
        ):
            data_parallel.share_batches(fill, joined, batch_size=2)
    assert "was lost" not in caplog.text
