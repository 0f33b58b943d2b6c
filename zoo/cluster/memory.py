"""Saying that a worker's GPU is full, which no retry and no other worker would mend."""

from collections.abc import Iterator
from contextlib import contextmanager

from zoo.cluster.slots import Slot
from zoo.core.errors import ZooError, first_line, says_device_is_full


@contextmanager
def explain_full_device(slot: Slot) -> Iterator[None]:
    """In a worker of the size `slot`: turn running out of memory into a `ZooError`."""
    sharing = "Workers share the GPU's memory: raise --gpus-per-worker, or lower --workers."
    is_shared = slot.device != "cpu" and slot.gpus < 1
    if slot.device == "mps":
        sharing = "Workers share the GPU's memory: lower --workers."
    try:
        yield
    except ZooError as error:  # the work has given its own advice, but knows nothing of sharing
        if is_shared and says_device_is_full(error.__cause__):
            raise ZooError(f"{error} {sharing}") from error
        raise
    except RuntimeError as error:
        if not says_device_is_full(error):
            raise
        remedy = sharing if is_shared else "Use a smaller model or batch, or free the device."
        raise ZooError(f"A worker ran out of memory: {first_line(error)}. {remedy}") from error
