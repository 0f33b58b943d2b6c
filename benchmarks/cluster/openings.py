"""How often files are opened, on Linux."""

import ctypes
import os
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OPENED, _CLOSED = 0x20, 0x10  # inotify's events
_EVENT = struct.Struct("iIII")


@contextmanager
def openings(folder: Path) -> Iterator[Counter[bytes]]:
    """Count how often any process opens each file in `folder`. The kernel tells."""
    libc, counts = ctypes.CDLL(None), Counter[bytes]()
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as queue:
        # The kernel merges equal events in a row, so the closings are asked for too.
        libc.inotify_add_watch(queue.fileno(), bytes(folder), _OPENED | _CLOSED)
        yield counts
        while events := queue.read(2**20):
            while events:
                _, kind, _, length = _EVENT.unpack_from(events)
                name = events[_EVENT.size : _EVENT.size + length].rstrip(b"\0")
                if name and kind & _OPENED:
                    counts[name] += 1
                events = events[_EVENT.size + length :]
