"""A training step waits neither for the disk nor for the device."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import zoo
from tests.support.bags import AGGREGATORS
from zoo.engine.loop import Trainer
from zoo.engine.settings import TrainSettings
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.settings import SlideSettings
from zoo.mil.training.task import BagTask
from zoo.slides.features.bags import make_bag
from zoo.targets.classification.target import Classification


@dataclass
class Example:
    target: int
    tiles: int = 300
    on_load: object = None

    def load(self):
        if self.on_load:
            self.on_load()
        rng = np.random.default_rng(self.target)
        return make_bag(rng.normal(size=(self.tiles, 8)), rng.integers(0, 99, (self.tiles, 2)), "")


def task_of(name, examples, **settings):
    network = BagNetwork(zoo.create(name, in_dim=8, num_outputs=2), standardize=True)
    target, validation = Classification(classes=("a", "b")), [Example(0), Example(1)]
    return BagTask(network, target, examples, validation, SlideSettings(**settings))


def trainer_of(task, folder, device="cpu", **settings):
    settings = TrainSettings(**{"epochs": 1} | settings)
    return Trainer(task, settings, folder=folder, device=torch.device(device))


@pytest.mark.parametrize("name", AGGREGATORS)
def test_no_loss_reads_a_value_back_from_the_device(name, monkeypatch):
    """The meta device has shapes and no values, so reading one is an error."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    examples = [Example(0), Example(1, tiles=5)]
    task = task_of(name, examples, class_weights=True, max_tiles=280)
    task.module.to("meta")
    for terms in task.losses(examples):
        assert {type(term) for term in terms.values()} == {torch.Tensor}
        sum(terms.values()).backward()
    assert any(param.grad is not None for param in task.module.parameters())


@pytest.mark.gpu
@pytest.mark.parametrize("name", AGGREGATORS)
def test_a_step_never_waits_for_the_gpu(name, tmp_path):
    trainer = trainer_of(task_of(name, []), tmp_path, "cuda", clip_norm=1)
    totals = dict.fromkeys(["loss", "bag", "instance", "top_tile"], 0.0)
    trainer._step([Example(0)], 1, totals)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._step([Example(1)], 1, totals)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert totals["loss"].isfinite()


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_next_bag_is_read_during_a_step_and_no_more(tmp_path, batch_size):
    readers, leads = [], []
    loaded = threading.Condition()

    def on_load():
        with loaded:
            readers.append(threading.current_thread())
            loaded.notify()

    def during_a_pass(module, inputs):
        if module.training:
            with loaded:
                loaded.wait_for(lambda: len(readers) >= min(len(leads) + 2, 9), 20)
                leads.append(len(readers) - len(leads) - 1)

    task = task_of("mean", [Example(n % 2, on_load=on_load) for n in range(9)])
    task.module.register_forward_pre_hook(during_a_pass)
    trainer_of(task, tmp_path, batch_size=batch_size).fit()
    assert leads == [1] * 8 + [0] and threading.main_thread() not in readers


def test_a_bag_that_cannot_be_read_stops_training_with_its_message(tmp_path):
    def fail():
        raise zoo.ZooError("a.h5 does not exist.")

    threads = set(threading.enumerate())
    task = task_of("mean", [Example(0), Example(1, on_load=fail), Example(1)])
    with pytest.raises(zoo.ZooError, match=r"a\.h5 does not exist"):
        trainer_of(task, tmp_path).fit()
    assert not [
        thread for thread in set(threading.enumerate()) - threads if "Executor" in thread.name
    ]
