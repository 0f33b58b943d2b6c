"""Training one model on several workers, through Ray Train."""

import shutil
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import ray
import torch
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.torch.config import _TorchBackend
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.exceptions import TrainingFailedError

from zoo.cluster.connection import Cluster
from zoo.cluster.memory import explain_full_device
from zoo.cluster.messages import send_messages
from zoo.cluster.nodes import wait_for_losses
from zoo.cluster.pool import ATTEMPTS
from zoo.core.device import claim_device
from zoo.core.environment import environment
from zoo.core.errors import ZooError, first_line
from zoo.core.progress import log
from zoo.engine.workers import Workers

Job = Callable[[torch.device, Workers], Any]


def share_batches(job: Job, cluster: Cluster, batch_size: int) -> Any:
    """Run `job` on the largest number of `cluster`'s workers that divides `batch_size`."""
    size = max(count for count in range(1, cluster.workers + 1) if batch_size % count == 0)
    log.info("Workers that share each batch of %d: %d.", batch_size, size)
    cluster.wait_for_room(size)  # a worker that came later could not join the others
    return train_data_parallel(job, cluster, size)


def train_data_parallel(
    job: Job, cluster: Cluster, size: int, *, callbacks: Sequence[Any] = (), quiet: bool = False
) -> Any:
    """Run `job` on several workers, and return the leader's result.

    After a failure the job is run again, and resumes from its checkpoint. If a node has gone, it
    continues on fewer workers. The result is the same, because the batch size is global.
    On a busy cluster it waits for its turn, however long that takes.

    Args:
        job: What every worker runs.
        cluster: The Ray to run on.
        size: The number of workers.
        callbacks: Callbacks for Ray Train.
        quiet: Hide the leader's messages.
    """
    deaths = 0
    while True:
        cluster.wait_for_room()
        try:
            return _fit(job, cluster, min(size, cluster.slot.room()), callbacks, quiet)
        except TrainingFailedError as error:
            causes = list(getattr(error, "worker_failures", {}).values())
            causes.append(getattr(error, "controller_failure", error))
            for cause in causes:
                if isinstance(cause, ZooError):
                    raise cause from None
            if isinstance(causes[-1], WorkerGroupStartupTimeoutError):
                cluster.say_waiting()
                continue
            cluster.check_new_nodes()  # a node that lacks zoo cannot say so itself
            if (deaths := deaths + 1) == ATTEMPTS:
                raise ZooError(
                    f"The workers failed {ATTEMPTS} times: {first_line(causes[0])}. "
                    f"Ray's log is in {cluster.logs}. The same command resumes."
                ) from error
            log.warning("A worker was lost. Going on from the last epoch.")
            wait_for_losses(cluster.slot)


def _fit(job: Job, cluster: Cluster, size: int, callbacks: Sequence[Any], quiet: bool) -> Any:
    slot, name = cluster.slot, f"train-{uuid.uuid4().hex}"
    # NCCL cannot put two workers on one GPU.
    backend = "nccl" if slot.gpus == 1 else "gloo"
    config = TorchConfig(backend)
    if cluster.private_folder:
        config = _OneMachine(backend, meeting_place=cluster.private_folder / name)
    trainer: Any = _Trainer(
        partial(_work, job, cluster, quiet),
        torch_config=config,
        scaling_config=ScalingConfig(
            num_workers=size, use_gpu=bool(slot.gpus), resources_per_worker=slot.resources
        ),
        run_config=RunConfig(  # type: ignore[arg-type]  # annotated as the older Train's
            name=name,
            storage_path=str(cluster.logs),
            # Ray would retry at the same size, and wait for ever for a node that has gone.
            failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),
            callbacks=list(callbacks),
        ),
    )
    try:
        # Workers wait until Ray polls for their report, by default up to 2 s in every epoch.
        with environment(RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="0.5"):
            return trainer.fit().return_value
    except KeyboardInterrupt:
        if trainer.controller:
            ray.kill(trainer.controller)  # this also ends its workers
        raise
    finally:
        shutil.rmtree(cluster.logs / name, ignore_errors=True)


def _work(job: Job, cluster: Cluster, quiet: bool) -> Any:
    slot, workers = cluster.slot, Workers.of_process_group()
    if workers.is_leader:  # a node may have joined while the workers waited for their turn
        cluster.check_new_nodes()
    speaks = workers.is_leader and not quiet
    with send_messages(cluster.inbox) if speaks else nullcontext(), explain_full_device(slot):
        device = claim_device(get_device() if slot.device == "cuda" else slot.device, slot.cpus)
        result = job(device, workers)
    return result if workers.is_leader else None


class _Trainer(TorchTrainer):
    """Leaves Ctrl-C a KeyboardInterrupt. Ray Train's own handler exits the caller's program."""

    controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        self.controller = controller


@dataclass
class _OneMachine(TorchConfig):
    """Workers find each other through a file, since torch's TCP store listens on all interfaces."""

    meeting_place: Path = Path()

    @property
    def backend_cls(self) -> Any:
        return _FileBackend


class _FileBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        size = len(worker_group)
        path = backend_config.meeting_place.as_posix().lstrip("/")  # or C:/..., on Windows
        where = (backend_config.backend, f"file:///{path}")
        timeout = timedelta(seconds=backend_config.timeout_s)  # NCCL's own is a third of Ray's
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, where, rank, size, timeout)
                for rank in range(size)
            ]
        )


def _join(where: tuple[str, str], rank: int, size: int, timeout: timedelta) -> None:
    torch.distributed.init_process_group(*where, rank=rank, world_size=size, timeout=timeout)
