"""Starting, joining or reusing Ray, with its own log sent to a file."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.exceptions import AuthenticationError

from zoo.cluster.accelerators import default_device
from zoo.cluster.asking import live_nodes
from zoo.cluster.growth import wait_for_nodes
from zoo.cluster.messages import Inbox, receive_messages
from zoo.cluster.nodes import NodeChecks
from zoo.cluster.private import private_ray
from zoo.cluster.request import Request
from zoo.cluster.slots import Slot, plan_workers
from zoo.core.errors import ZooError, first_line
from zoo.core.files import make_folder
from zoo.core.progress import log

LOGS = "ray-logs"


@dataclass(frozen=True)
class Cluster:
    """A running Ray and how its workers are sized. It can be pickled and sent to a worker."""

    workers: int
    slot: Slot
    inbox: Inbox
    logs: Path
    private_folder: Path | None  # set only if zoo started this Ray, on this one machine
    may_grow: bool = False  # it was joined by its address, so nodes may come and go
    checks: NodeChecks | None = None  # of the work in hand

    def check_new_nodes(self) -> None:
        """Raise if a node that has joined since the last call lacks what the work needs."""
        if self.checks:
            self.checks.check_new()

    def wait_for_room(self, workers: int = 1) -> None:
        """Wait for nodes that can hold `workers`, if any may come, and check them.

        Raise if in the end there is room for no worker at all.
        """
        if self.may_grow:
            wait_for_nodes(self.slot, workers, max(workers, self.workers))
        elif not self.slot.room():
            raise ZooError(
                f"Nodes have left, and the rest have no room for a worker with {self.slot}. When "
                "they are back, the same command resumes."
            )
        self.check_new_nodes()

    def say_waiting(self) -> None:
        """Tell the user, from the driver or from a worker, why nothing is happening."""
        message = "Waiting for a worker to start, or for the cluster to free one."
        self.inbox.put((logging.INFO, message))


@contextmanager
def connect(request: Request, out: Path) -> Iterator[Cluster]:
    """Run or join the Ray that `request` asks for during the block. Its logs go under `out`."""
    with ExitStack() as stack:
        stack.enter_context(_log_to(out / LOGS))
        stack.enter_context(_keep_signal_handlers())
        folder = None
        if ray.is_initialized():
            log.info("Using the Ray that this program has started.")
        elif request.address:
            _join(request.address)
            stack.callback(ray.shutdown)
        else:
            log.info("Starting Ray on this machine.")
            folder = stack.enter_context(private_ray(out / LOGS))
        workers, slot = _size_workers(request)
        log.info("Workers: %d, each with %s.", workers, slot)
        if (room := slot.room()) < workers:
            log.warning("So far there is room for %d of them. The rest need more nodes.", room)
        inbox = stack.enter_context(receive_messages())
        yield Cluster(workers, slot, inbox, out / LOGS, folder, may_grow=bool(request.address))


def _size_workers(request: Request) -> tuple[int, Slot]:
    """On a cluster with no room yet, the defaults are settled by the first nodes that join."""

    def plan(is_growing: bool) -> tuple[int, Slot]:
        is_open = request.device is None and request.gpus_per_worker is None
        nodes = [node["Resources"] for node in live_nodes()]
        device = default_device() if is_open else "cuda"
        return plan_workers(request, nodes, device, is_growing=is_growing)

    workers, slot = plan(is_growing=False)
    if slot.room():
        return workers, slot
    wait_for_nodes(slot, 1, workers)
    return plan(is_growing=True)


def _join(address: str) -> None:
    if "://" in address or address == "local":  # for "local", Ray would start with its defaults
        raise ZooError(
            f"--address cannot be '{address}'. Give the head's HOST:PORT, or auto, from one of the "
            "cluster's nodes. From elsewhere, send the command there with `ray job submit`."
        )
    try:
        if address != "auto":  # Ray itself would try a wrong address for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, log_to_driver=False)
    except AuthenticationError as error:
        raise ZooError(
            f"The Ray cluster at {address} needs its token, and this machine has none or another. "
            "Copy ~/.ray/auth_token from the head, or set RAY_AUTH_TOKEN to what "
            "`ray get-auth-token` prints there. If the cluster was started with "
            "RAY_AUTH_MODE=disabled, set that here too."
        ) from error
    except (OSError, ValueError, OverflowError) as error:
        raise ZooError(
            f"The Ray cluster at {address} cannot be joined: {first_line(error)}. Give its head's "
            "HOST:PORT, from one of its nodes. `ray status` shows whether it is up."
        ) from error


@contextmanager
def _log_to(folder: Path) -> Iterator[None]:
    make_folder(folder)
    handler = logging.FileHandler(folder / "driver.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logger = logging.getLogger("ray")
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before
        handler.close()


@contextmanager
def _keep_signal_handlers() -> Iterator[None]:
    """Restore the signal handlers afterwards, because Ray, Train and Tune leave theirs in place."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler)
