import os
import signal
import socket
import sys
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import distributed, multiprocessing, nn

from zoo import ZooError
from zoo.engine.loop import Trainer, seeded
from zoo.engine.optimizer import learning_rate, make_optimizer, quick_step
from zoo.engine.settings import TrainSettings
from zoo.engine.workers import Workers


class Regression:
    """A task with eleven examples, a prime number, so that batches come out uneven.

    One head gets a gradient from a single example, and another head never gets one.
    """

    def __init__(self, dropout=0.0, per_pass=1, script=None, kill_in_epoch=None):
        with seeded(1):
            self.inputs = torch.randn(11, 4)
            body = nn.Sequential(nn.Linear(4, 8), nn.Dropout(dropout), nn.Linear(8, 1))
            self.module = nn.ModuleList([body, nn.Linear(4, 1), nn.Linear(4, 1)])
        self.per_pass, self.script, self.kill_in_epoch = per_pass, script, kill_in_epoch
        self.epochs, self.dtypes, self.snapshots = 0, set(), []

    def examples(self, rng):
        self.epochs += 1
        return rng.permutation(11).tolist()

    def error(self, index):
        row = self.inputs[index].to(self.module[1].weight.device)
        output = self.module[0](row) + (self.module[1](row) if index == 3 else 0)
        self.dtypes.add(output.dtype)
        return (output.float() - row.sum()).square().sum()

    def losses(self, examples):
        for start in range(0, len(examples), self.per_pass):
            yield {"error": sum(map(self.error, examples[start : start + self.per_pass]))}

    def validate(self, workers):
        if self.epochs == self.kill_in_epoch:
            os.kill(os.getpid(), signal.SIGKILL)
        self.snapshots.append(weights(self))
        errors = workers.map(lambda index: self.error(index).item(), range(11))
        return {"loss": self.script[self.epochs - 1] if self.script else sum(errors) / 11}


def weights(task):
    return nn.utils.parameters_to_vector(task.module.parameters()).detach().cpu()


def fit(task, folder, device="cpu", seed=0, workers=None, **settings):
    settings = TrainSettings(**{"epochs": 4, "batch_size": 5, "lr": 0.02} | settings)
    where = {"folder": folder, "device": torch.device(device), "seed": seed, "workers": workers}
    return Trainer(task, settings, **where).fit()


def test_accumulation_gives_the_gradient_of_the_batchs_mean(tmp_path):
    by_hand, accumulated = Regression(), Regression(per_pass=4)
    (sum(map(by_hand.error, range(11))) / 11).backward()
    torch.optim.SGD(by_hand.module.parameters(), lr=0.02).step()
    fit(accumulated, tmp_path, epochs=1, batch_size=16, optimizer="sgd")
    torch.testing.assert_close(weights(accumulated), weights(by_hand))


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    script = [5, 3, 4, 3, 6, 1, 2, 2, 2]
    task = Regression(script=script)
    history = fit(task, tmp_path / "a", epochs=9, patience=3)
    assert (len(history.epochs), history.best_epoch) == (5, 2)
    assert torch.equal(weights(task), task.snapshots[1])
    later = fit(Regression(script=script), tmp_path / "b", epochs=9, patience=2, min_epochs=6)
    assert (len(later.epochs), later.best_epoch) == (8, 6)


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched(tmp_path):
    tasks = [Regression(dropout=0.3) for _ in range(3)]
    for number, (task, seed) in enumerate(zip(tasks, (0, 0, 1), strict=True)):
        before = torch.manual_seed(number).get_state()
        fit(task, tmp_path / str(number), seed=seed)
        assert torch.equal(torch.get_rng_state(), before)
    first, again, other = map(weights, tasks)
    assert torch.equal(first, again) and not torch.equal(first, other)


PAPER = {"optimizer": "radam", "lookahead": True, "schedule": "cosine", "epochs": 6}


def die_in_epoch_4(folder):
    fit(Regression(dropout=0.3, kill_in_epoch=4), folder, **PAPER)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights_and_log(tmp_path):
    process = multiprocessing.get_context("spawn").Process(target=die_in_epoch_4, args=[tmp_path])
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    time.sleep(1)  # TensorBoard orders its files by the second in which they began
    resumed, unbroken = Regression(dropout=0.3), Regression(dropout=0.3)
    history = fit(resumed, tmp_path, **PAPER)
    assert history.epochs == fit(unbroken, tmp_path / "unbroken", **PAPER).epochs
    assert resumed.epochs == 3 and torch.equal(weights(resumed), weights(unbroken))
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/error")
    assert [event.step for event in logged] == [1, 2, 3, 4, 5, 6]
    assert [event.value for event in logged] == pytest.approx(
        [epoch["train/loss"] for epoch in history.epochs]
    )


SGD = {"optimizer": "sgd", "weight_decay": 0.1}


def train_as_worker(rank, folder):
    names = [name for _, name in socket.if_nameindex()]
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if "lo" in names else "lo0"
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    task = Regression()
    history = fit(task, folder, workers=Workers.of_process_group(), **SGD)
    torch.save((weights(task), history.epochs[-1]), folder / f"{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform == "win32", reason="no loopback name for Gloo")
@pytest.mark.slow
def test_two_workers_end_as_one_does(tmp_path):
    multiprocessing.spawn(train_as_worker, [tmp_path], nprocs=2)
    alone = Regression()
    history = fit(alone, tmp_path / "alone", **SGD)
    for rank in range(2):
        trained, figures = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(trained, weights(alone), atol=1e-5, rtol=0)
        assert figures == pytest.approx(history.epochs[-1], abs=1e-4)


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "bfloat16"), ("cpu", "float16"), pytest.param("cuda", "auto", marks=pytest.mark.gpu)],
)
def test_mixed_precision_learns(tmp_path, device, precision):
    task = Regression()
    history = fit(task, tmp_path, device, precision=precision, epochs=20, lr=0.05)
    assert task.dtypes & {torch.bfloat16, torch.float16}
    assert history.epochs[-1]["validation/loss"] < history.epochs[0]["validation/loss"] / 5


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(ZooError, match=r"not finite.*train\.lr"):
        fit(Regression(), tmp_path, optimizer="sgd", lr=1e30)


def test_a_damaged_checkpoint_is_explained(tmp_path):
    fit(Regression(), tmp_path, epochs=1)
    checkpoint = tmp_path / "checkpoints" / "last.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:100])
    with pytest.raises(ZooError, match="damaged"):
        fit(Regression(), tmp_path)


def test_radams_decay_is_decoupled_and_spares_biases():
    layer = nn.Linear(2, 2)
    weight, bias = layer.weight.clone(), layer.bias.clone()
    optimizer = make_optimizer(layer, TrainSettings(optimizer="radam", lr=0.5, weight_decay=0.2))
    (0 * layer(torch.ones(2))).sum().backward()
    optimizer.step()
    torch.testing.assert_close((layer.weight, layer.bias), (0.9 * weight, bias))


@pytest.mark.parametrize("name", ["adam", "adamw"])
def test_the_quick_step_is_torchs_own_to_the_last_bit(name):
    def train(step_of):
        with seeded(0):
            layer, inputs = nn.Linear(3, 2), torch.randn(6, 3)
        optimizer = make_optimizer(layer, TrainSettings(optimizer=name, weight_decay=0.2))
        step, hooked = step_of(optimizer), []
        optimizer.register_step_post_hook(lambda *_: hooked.append(None))
        for number, row in enumerate(inputs):
            optimizer.param_groups[0]["lr"] = 0.1 * number
            layer(row).square().sum().backward()
            if number in (0, 3):
                layer.bias.grad = None
            step()
            optimizer.zero_grad()
        return layer.state_dict(), optimizer.state_dict()["state"], len(hooked)

    torch.testing.assert_close(train(quick_step), train(lambda own: own.step), rtol=0, atol=0)


def test_the_cosine_schedule():
    settings = TrainSettings(lr=1, epochs=4, schedule="cosine")
    rates = [learning_rate(settings, epoch) for epoch in (1, 2, 3, 4)]
    assert rates == pytest.approx([1, 0.8536, 0.5, 0.1464], abs=1e-4)
