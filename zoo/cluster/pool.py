"""Running independent items side by side on Ray actors.

Actors are used rather than tasks, so that a worker keeps its GPU and whatever it has loaded. Ray's
own ActorPool is not used because it waits for ever on an actor whose node has gone.
"""

from collections import Counter
from collections.abc import Generator
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from zoo.cluster.connection import Cluster
from zoo.cluster.memory import explain_full_device
from zoo.cluster.messages import send_messages
from zoo.cluster.work import Backlog, Item, Result, Work
from zoo.core.errors import ZooError
from zoo.core.progress import log

ATTEMPTS = 3
_CHECK_EVERY = 30  # seconds

# For each awaited answer: the worker, and the index of its item (None while it is starting).
_Busy = dict[ray.ObjectRef, tuple[Any, int | None]]


class WorkerLostError(ZooError):
    """A worker died at every attempt. `name` says what it was working on, if that is known."""

    def __init__(self, cluster: Cluster, name: str = "") -> None:
        super().__init__(
            f"{f'The worker for {name}' if name else 'Its worker'} died {ATTEMPTS} times. "
            f"If memory ran out, use fewer --workers. Ray's log is in {cluster.logs}."
        )


class _Worker:
    def start(self, work: Work, cluster: Cluster) -> Any:
        self._work, self._inbox, self._slot = work, cluster.inbox, cluster.slot
        with send_messages(self._inbox), explain_full_device(self._slot):
            return work.start(cluster.slot.device, cluster.slot.cpus)

    def run(self, item: Any, name: str) -> Any:
        prefix = f"[{name}] " if name else ""
        with send_messages(self._inbox, prefix), explain_full_device(self._slot):
            return self._work.run(item)


def run_on_pool(
    cluster: Cluster, work: Work[Item, Result], backlog: Backlog[Item]
) -> Generator[tuple[int, Result], None, None]:
    """Yield the number and the result of each item as it ends. Dead workers are replaced."""
    actor = ray.remote(_Worker).options(num_cpus=cluster.slot.cpus, num_gpus=cluster.slot.gpus)
    items, names, waiting = backlog.items, backlog.names, backlog.waiting
    deaths = Counter[int | None]()
    idle: list[Any] = []
    busy: _Busy = {}

    def add_worker() -> None:
        # It gets no item until it has started, since the cluster may never have room for it.
        worker: Any = actor.remote()
        busy[worker.start.remote(work, cluster)] = worker, None

    try:
        for _ in range(min(len(items), cluster.workers)):
            add_worker()
        while waiting or _has_items(busy):
            while waiting and idle:
                worker, given = idle.pop(), backlog.take()
                busy[worker.run.remote(items[given], names[given])] = worker, given
            answer = _next_answer(busy, cluster)
            worker, index = busy.pop(answer)
            idle.append(worker)
            if index is None:  # what its node lacks would also explain a failure to start
                cluster.check_new_nodes()
            try:
                result = ray.get(answer)
            except RayTaskError as error:
                raise error.cause if isinstance(error.cause, ZooError) else error from None
            except (RayActorError, OutOfMemoryError):
                log.warning("A worker was lost. Its work goes to another.")
                ray.kill(idle.pop())
                deaths[index] += 1
                add_worker()
                if index is None:
                    if deaths[None] > ATTEMPTS * cluster.workers:
                        lost = WorkerLostError(cluster)
                        raise ZooError(f"The work cannot be started. {lost}") from None
                elif deaths[index] < ATTEMPTS:
                    waiting.append(index)
                else:
                    yield index, work.lost(items[index], WorkerLostError(cluster, names[index]))
                continue
            if index is None:
                work.check(result)
            else:
                yield index, result
    finally:
        for worker in idle + [worker for worker, _ in busy.values()]:
            ray.kill(worker)


def _has_items(busy: _Busy) -> bool:
    return any(index is not None for _, index in busy.values())


def _next_answer(busy: _Busy, cluster: Cluster) -> ray.ObjectRef:
    while not (ready := ray.wait(list(busy), timeout=_CHECK_EVERY)[0]):
        if not _has_items(busy):
            cluster.wait_for_room()
            cluster.say_waiting()
    return ready[0]
