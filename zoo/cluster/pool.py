"""Separate jobs, side by side on Ray actors.

Actors rather than tasks, so that a worker keeps its GPU and whatever it has loaded. Ray's own
ActorPool would wait for ever on an actor whose node has gone, and hand it more work.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from zoo.cluster.connection import Cluster
from zoo.cluster.messages import Inbox, send_messages
from zoo.core.errors import ZooError
from zoo.core.progress import log

ATTEMPTS = 3
_CHECK_EVERY = 30  # seconds
Result = TypeVar("Result")


class WorkerLostError(ZooError):
    """A job's worker died at every attempt."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(
            f"Its worker died {ATTEMPTS} times. If memory ran out, use fewer --workers. "
            f"Ray's log is in {cluster.logs}."
        )


class _Worker:
    def run(self, job: Callable[[], Any], inbox: Inbox, prefix: str) -> Any:
        with send_messages(inbox, prefix):
            return job()

    def is_ready(self) -> bool:
        return True


class Pool(AbstractContextManager):
    def __init__(self, cluster: Cluster, size: int) -> None:
        self._cluster = cluster
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, int | None]] = {}  # answer -> worker, and its job if any
        for _ in range(min(size, cluster.workers)):
            self._add_worker()

    def __exit__(self, *exception: object) -> None:
        for worker in self._idle + [worker for worker, _ in self._busy.values()]:
            ray.kill(worker)

    def run(
        self, jobs: Sequence[Callable[[], Result]], prefixes: Sequence[str] = ()
    ) -> Iterator[tuple[int, Result | WorkerLostError]]:
        """Each job's position and result, as it ends. `prefixes` go before its messages."""
        waiting, deaths, left = deque(range(len(jobs))), Counter[int | None](), len(jobs)
        while left:
            while waiting and self._idle:
                worker, start = self._idle.pop(), waiting.popleft()
                prefix = prefixes[start] if prefixes else ""
                answer = worker.run.remote(jobs[start], self._cluster.inbox, prefix)
                self._busy[answer] = worker, start
            answer = self._next_answer()
            worker, index = self._busy.pop(answer)
            try:
                result = ray.get(answer)
            except RayTaskError as error:
                self._idle.append(worker)
                raise error.cause if isinstance(error.cause, ZooError) else error from None
            except (RayActorError, OutOfMemoryError):
                log.warning("A worker was lost. Its work goes to another.")
                deaths[index] += 1
                self._add_worker()
                result = WorkerLostError(self._cluster)
                if deaths[None] > ATTEMPTS * self._cluster.workers:  # they die on starting
                    raise result from None
                if index is not None and deaths[index] < ATTEMPTS:
                    waiting.append(index)
                    continue
            else:
                self._idle.append(worker)
            if index is not None:
                left -= 1
                yield index, result

    def _add_worker(self) -> None:
        """It gets no job until it has started, which it may never find room to do."""
        slot = self._cluster.slot
        worker: Any = ray.remote(_Worker).options(num_cpus=slot.cpus, num_gpus=slot.gpus).remote()
        self._busy[worker.is_ready.remote()] = worker, None

    def _next_answer(self) -> Any:
        while not (ready := ray.wait(list(self._busy), timeout=_CHECK_EVERY)[0]):
            if all(index is None for _, index in self._busy.values()):
                self._cluster.slot.check_room()
                log.info("Waiting for the cluster to free a worker.")
        return ready[0]
