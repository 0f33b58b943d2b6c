"""Values that a command's processes keep once on each machine, as far as they fit."""

import math
import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.memory.free import free_memory
from zoo.core.memory.handover import Offer, ask_for
from zoo.core.memory.shelves import OwnShelf, SharedShelf, Shelf

LIMIT_VARIABLE = "ZOO_BAGS_GB"
_WORKER_BYTES = 2 * 10**9  # left free for each worker, which may not have started yet
_MOST_UNSHARED = 10**9  # bytes in each process, where processes cannot share them
_UNASKED_BYTES = 2**24  # kept after a look at the free memory, which is slower than a small file
_ATTEMPTS = 3

_made_here: WeakValueDictionary[tuple[int, float], "NodeCache"] = WeakValueDictionary()
# A worker is sent its work anew for each trial, and keeps the values in between.
_received: dict[str, "NodeCache"] = {}


class NodeCache:
    """Get one from `node_cache`. A pickled copy shares its values with all on the same machine.

    A key must be a SHA-256 digest of its value, so a value cannot go out of date. Nothing is ever
    evicted: training reads every value in turn, and would always need the one that had just gone.

    Args:
        name: What the copies know each other by.
        limit: The most bytes on one machine.
        workers: How many workers need memory beside it.
    """

    def __init__(self, name: str, limit: float, workers: int = 0) -> None:
        self.name, self.limit, self.workers = name, limit, workers
        self._shelf: Shelf | None = None
        self._offer: Offer | None = None
        self._room_until = 0  # the size up to which the shelf may grow without another look

    def __reduce__(self) -> tuple[Any, ...]:
        self.share()
        return _receive, (self.name, self.limit, self.workers)

    def __contains__(self, key: bytes) -> bool:
        return key in self.shelf

    @property
    def shelf(self) -> Shelf:
        if self._shelf is None:
            self._shelf = self._join()
        return self._shelf

    def get(
        self, key: bytes, size: int, read: Callable[[], Sequence[np.ndarray]]
    ) -> np.ndarray | None:
        """The bytes under `key`, which the caller may change. None if there is no room for them.

        Args:
            key: The value's digest.
            size: Its number of bytes.
            read: Gives its parts. Of the processes that miss it at once, only one calls this.
        """
        self.keep(key, size, read)
        return self.shelf.get(key)

    def keep(self, key: bytes, size: int, read: Callable[[], Sequence[np.ndarray]]) -> None:
        """As `get`, for a value that is not needed yet."""
        if key in self.shelf or not self._has_room(size):
            return
        with self.shelf.turn():
            if key not in self.shelf:
                parts = read()
                with suppress(OSError, MemoryError):  # the system may refuse what seemed free
                    self.shelf.put(key, parts)

    def share(self) -> None:
        """Let other processes find this one's values, unless one that has them already does."""
        if isinstance(self._shelf, SharedShelf) and not self._offer:
            with suppress(OSError):
                self._offer = Offer(self.name, self._shelf.descriptor)

    def _join(self) -> Shelf:
        if sys.platform != "linux":
            return OwnShelf()
        if self.name not in _received:
            return SharedShelf()
        for _ in range(_ATTEMPTS):
            if (descriptor := ask_for(self.name)) is not None:
                return SharedShelf(descriptor)
            self._shelf = shelf = SharedShelf()
            self.share()
            if self._offer:
                return shelf
            time.sleep(0.1)  # another worker came first, and is about to listen
        return shelf

    def _has_room(self, size: int) -> bool:
        held = self.shelf.size()
        if held + size > self.limit:
            return False
        if isinstance(self.shelf, OwnShelf):
            return held + size <= _MOST_UNSHARED or math.isfinite(self.limit)
        if held + size < self._room_until:
            return True
        for_workers = min(self.workers, os.cpu_count() or 1) * _WORKER_BYTES
        # With a limit, the user has said how much of the free memory to take.
        left_free = max(for_workers, _WORKER_BYTES if math.isfinite(self.limit) else held + size)
        spare = free_memory() - size - left_free
        # Each byte that is kept is one less that is free, and may be one more that must stay free.
        self._room_until = held + size + min(int(spare) // 2, _UNASKED_BYTES) if spare >= 0 else 0
        return spare >= 0


def node_cache(workers: int = 0) -> NodeCache:
    """This process's cache. Its callers share it, and it is freed when the last has let go.

    Args:
        workers: How many Ray workers the caller may start.
    """
    key = os.getpid(), _limit()
    if (cache := _made_here.get(key)) is None:
        cache = _made_here[key] = NodeCache(f"zoo-{secrets.token_hex(16)}", key[1])
    cache.workers = max(cache.workers, workers)
    return cache


def _receive(name: str, limit: float, workers: int) -> NodeCache:
    for (process, _), cache in _made_here.items():
        if cache.name == name and process == os.getpid():
            return cache
    cache = _received.setdefault(name, NodeCache(name, limit, workers))
    cache.share()  # the worker that offered the values may have ended
    return cache


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE, "").strip()
    with suppress(ValueError):
        if (gigabytes := float(text or "inf")) >= 0:
            return gigabytes * 1e9
    raise ZooError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 20, not '{text}'.")
