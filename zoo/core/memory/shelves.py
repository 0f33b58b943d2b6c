"""Where a `NodeCache` keeps its values: shared between processes on Linux, or in one process."""

import ctypes
import math
import mmap
import os
import struct
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

_HEADER = struct.Struct("<?32sQ23x")  # whether the value is whole, its key and its size
_LARGEST_COPIED = 2**18  # up to this many bytes, a copy is quicker than a mapping


class Shelf(Protocol):
    """Values that are only ever added. A key has 32 bytes, and a value is an array of bytes."""

    def __contains__(self, key: bytes) -> bool: ...

    def size(self) -> int:
        """The bytes that the values take."""

    def get(self, key: bytes) -> np.ndarray | None:
        """The value. Whatever the caller writes into it changes no other caller's."""

    def put(self, key: bytes, parts: Sequence[np.ndarray]) -> None:
        """Add the bytes of the `parts` as one value. The caller must hold the `turn`."""

    def turn(self) -> AbstractContextManager[object]:
        """Keep all other writers waiting during the block."""


class OwnShelf:
    """A shelf in this process alone."""

    def __init__(self) -> None:
        self._values: dict[bytes, np.ndarray] = {}
        self._size, self._lock = 0, threading.Lock()

    def __contains__(self, key: bytes) -> bool:
        return key in self._values

    def size(self) -> int:
        return self._size

    def get(self, key: bytes) -> np.ndarray | None:
        return self._values[key].copy() if key in self._values else None

    def put(self, key: bytes, parts: Sequence[np.ndarray]) -> None:
        self._values[key] = np.concatenate([_as_bytes(part) for part in parts])
        self._size += len(self._values[key])

    def turn(self) -> AbstractContextManager[object]:
        return self._lock


class SharedShelf:
    """A shelf in a file that has no name, and lies in memory.

    The kernel frees it when the last process that holds it ends, however that ends. Unlike
    /dev/shm it has no limit of its own, and unlike Ray's object store it never spills to a disk.
    Each value follows its header at the start of a page, so any process can find them all.

    Args:
        descriptor: That of another process's shelf, which this one then closes. By default the
            shelf is new.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _nameless_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)
        self._places: dict[bytes, tuple[int, int]] = {}  # each header's offset, and its size
        self._end = 0

    def __contains__(self, key: bytes) -> bool:
        if key not in self._places:
            self.size()
        return key in self._places

    def size(self) -> int:
        """This also finds the values that have been added since the last call."""
        end = self._end
        while (header := os.pread(self.descriptor, _HEADER.size, end)).startswith(b"\1"):
            _, key, size = _HEADER.unpack(header)
            self._places[key] = end, size
            end += math.ceil((_HEADER.size + size) / mmap.PAGESIZE) * mmap.PAGESIZE
        self._end = end
        return end

    def get(self, key: bytes) -> np.ndarray | None:
        if key not in self:
            return None
        start, size = self._places[key]
        if size <= _LARGEST_COPIED:
            value = np.empty(size, np.uint8)
            os.preadv(self.descriptor, [value.data], start + _HEADER.size)
            return value
        # The kernel copies a page only if the caller writes to it.
        length = _HEADER.size + size
        mapped = mmap.mmap(self.descriptor, length, access=mmap.ACCESS_COPY, offset=start)
        return np.frombuffer(mapped, np.uint8, offset=_HEADER.size)

    def put(self, key: bytes, parts: Sequence[np.ndarray]) -> None:
        start, size = self.size(), sum(part.nbytes for part in parts)
        with self._path.open("r+b") as file:
            file.truncate(start)  # a writer that was killed may have left half a value
            file.seek(start)
            file.write(_HEADER.pack(False, key, size))
            for part in parts:
                file.write(_as_bytes(part).data)
        os.pwrite(self.descriptor, b"\1", start)

    @contextmanager
    def turn(self) -> Iterator[None]:
        import fcntl  # which Windows lacks

        # A lock belongs to one opening of the file, and all processes share that of `descriptor`.
        with self._path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)

    @property
    def _path(self) -> Path:
        return Path(f"/proc/self/fd/{self.descriptor}")


def _nameless_file() -> int:
    # Conda builds Python without `os.memfd_create`, so the C library is called instead.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"zoo-cache", 1)  # CLOEXEC
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _as_bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
