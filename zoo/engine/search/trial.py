"""One trial, as a worker runs it."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import torch
from ray import train, tune

from zoo.cluster.connection import Cluster
from zoo.core.device import claim_device
from zoo.core.errors import ZooError, first_line
from zoo.core.progress import log
from zoo.engine.loop import Trainer
from zoo.engine.search.ledger import trial_folder
from zoo.engine.workers import Workers


class Subject(Protocol):
    """What a family has searched. It travels to the workers, so it must hold no test data."""

    @property
    def figure(self) -> str:
        """The validation figure to raise, such as `auc`."""

    def trainers(
        self,
        method: str,
        values: dict[str, Any],
        folder: Path,
        device: torch.device,
        workers: Workers,
    ) -> Sequence[Trainer]:
        """One for each fold."""


def run_trial(
    config: dict[str, Any], subject: Subject, out: Path, cluster: Cluster, size: int
) -> None:
    """A fault is a result, not an exception: Tune would retry it, and lose the warm actor."""
    folder = trial_folder(out, config["number"])
    trainers = partial(subject.trainers, config["method"], config["values"], folder)
    try:
        if size == 1:
            device = claim_device(cluster.slot.device, cluster.slot.cpus)
            _train(trainers, subject.figure, tune.report, device, Workers())
        else:
            from ray.tune.integration.ray_train import TuneReportCallback

            from zoo.engine.data_parallel import train_data_parallel

            job = partial(_train, trainers, subject.figure, train.report)
            train_data_parallel(job, cluster, size, callbacks=[TuneReportCallback()], quiet=True)
    except Exception as error:
        log.exception("Trial %d failed.", config["number"])
        unexpected = f"Unexpected {type(error).__name__}: {first_line(error)}."
        fault = str(error) if isinstance(error, ZooError) else unexpected
        tune.report({"fault": fault, "score": math.nan, "done": True})


def _train(
    make_trainers: Callable[[torch.device, Workers], Sequence[Trainer]],
    figure: str,
    report: Callable[[dict[str, Any]], None],
    device: torch.device,
    workers: Workers,
) -> None:
    """The folds keep step, so that the scheduler judges each epoch by all of them."""
    trainers = make_trainers(device, workers)
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(each.epochs())) for each in trainers]
        histories = [next(each) for each in runs]
        while True:
            finished = all(each.is_finished(trainers[0].settings) for each in histories)
            # Of the weights that the trial would keep, were it to end here.
            score = fmean(each.best[f"validation/{figure}"] for each in histories)
            loss = fmean(each.best["validation/loss"] for each in histories)
            epoch = max(len(each.epochs) for each in histories)
            report({"epoch": epoch, "score": score, "loss": loss, "finished": finished})
            if finished:
                return
            histories = [next(run, last) for run, last in zip(runs, histories, strict=True)]
