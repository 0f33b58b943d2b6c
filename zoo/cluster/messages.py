"""The workers' own messages, shown on the driver's terminal."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Thread

import ray
from ray.exceptions import RayError
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from zoo.core.progress import log, messages_to

Inbox = Queue


@contextmanager
def receive_messages() -> Iterator[Inbox]:
    """In the driver: yield a queue, and log each message that a worker puts in it."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    inbox = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})

    def show() -> None:
        with suppress(RayError):
            while message := inbox.get():
                log.log(message[0], "%s", message[1])

    thread = Thread(target=show, daemon=True)
    thread.start()
    try:
        yield inbox
    finally:
        with suppress(RayError):
            inbox.put(None)
        thread.join()
        inbox.shutdown(force=True)


def send_messages(inbox: Inbox, prefix: str = "") -> AbstractContextManager[None]:
    """In a worker: send zoo's log messages to the driver's `inbox`, each after `prefix`."""
    return messages_to(lambda level, text: inbox.put((level, prefix + text)))
