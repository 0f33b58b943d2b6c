"""Short hashes by which an input is known again, whatever it is called."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from zoo.core.errors import ZooError
from zoo.core.folders.claims import digest

_SAMPLES, _SAMPLE_BYTES = 32, 2**20
_DIGITS = 16


def file_fingerprint(path: Path) -> str:
    """A short hash of a file's content, by which it is known under any name.

    Args:
        path: The file. A slide has gigabytes, so one over 32 MB is only sampled.
    """
    try:
        with path.open("rb") as file:
            return opened_fingerprint(file)
    except OSError as error:
        raise ZooError(f"{path} cannot be read: {error.strerror}.") from error


def slide_fingerprint(path: Path) -> str:
    """The hash that a feature file stores of its slide: that of the size and of both ends.

    It reads far less than `file_fingerprint`, since every extraction checks it for every slide.
    """
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        return _hash_samples(file, f"{size} ", [0, max(0, size - _SAMPLE_BYTES)])


def file_stamp(path: Path) -> str:
    """Text that changes whenever the file at `path` is written. Empty if there is none."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return ""


def strict_stamp(path: Path) -> str:
    """As `file_stamp`, and it also changes if the file is replaced by one of its size and time.

    It differs between copies of a file, so it is for caches in memory, and is never stored.
    """
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def unsampled_stamp(path: Path) -> str:
    """The `file_stamp` of a file so large that its fingerprint may miss a change, or else ""."""
    with suppress(OSError):
        return file_stamp(path) if path.stat().st_size > _SAMPLES * _SAMPLE_BYTES else ""
    return ""


def bytes_fingerprint(content: bytes) -> str:
    """The fingerprint that a file with this `content` has."""
    return opened_fingerprint(io.BytesIO(content))


def readable_fingerprints(*paths: Path) -> tuple[str, ...]:
    """The fingerprints of those `paths` that can be read. Their readers report the others."""
    found = []
    for path in paths:
        with suppress(ZooError):
            found.append(file_fingerprint(path))
    return tuple(found)


def case_fingerprint(files: Sequence[str], others: Sequence[str] = ()) -> str:
    """One hash of a case's inputs. A case of one file has that file's fingerprint.

    Args:
        files: The fingerprints of its files, in any order.
        others: Whatever else decides its answer, as text.
    """
    parts = [*sorted(files), *others]
    return parts[0] if len(parts) == 1 else digest(" ".join(parts))


def opened_fingerprint(file: BinaryIO) -> str:
    """The fingerprint of a `file` that is open already. It moves the position in the file."""
    size = file.seek(0, io.SEEK_END)
    if size <= _SAMPLES * _SAMPLE_BYTES:
        starts = list(range(0, size, _SAMPLE_BYTES))
    else:
        last = size - _SAMPLE_BYTES
        starts = [last * sample // (_SAMPLES - 1) for sample in range(_SAMPLES)]
    return _hash_samples(file, f"{size}\n", starts)[:_DIGITS]


def _hash_samples(file: BinaryIO, heading: str, starts: Iterable[int]) -> str:
    hashed = hashlib.sha256(heading.encode())
    for start in starts:
        file.seek(start)
        hashed.update(file.read(_SAMPLE_BYTES))
    return hashed.hexdigest()
