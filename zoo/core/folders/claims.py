"""Which commands are writing to a folder now, and clearing up after those that were killed."""

import hashlib
import platform
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from zoo.core.errors import ZooError
from zoo.core.files import make_folder

# Other subfolders are left alone, as other commands may be writing to them.
_PLACES = ("", "model/", "figures/", "tile_scores/", "checkpoints/**/", "trials/**/")
_PARTIAL = [f"{place}.*.partial" for place in _PLACES]
MERGE_LOCK = ".merge.lock"
_DAY = 86_400  # seconds


@contextmanager
def claim(out: Path, purpose: str, subfolders: Sequence[Path] = ()) -> Iterator[None]:
    """Write to `out` for a `purpose`. Commands may share a folder only if theirs are equal.

    A claim is a locked file, so the system releases it when its command is killed. The half-written
    files of such a command are removed by the next one that has the folder to itself. It also
    clears the `subfolders` that it names, unless they are another command's --out.
    """
    make_folder(out)
    machine, wanted = digest(platform.node()), digest(purpose)
    own = out / f".claim-{machine}-{wanted}-{uuid.uuid4().hex}"
    try:
        with locked(own):
            leftovers = [path for pattern in _PARTIAL for path in out.glob(pattern)]
            for folder in subfolders:
                if not any(folder.glob(".claim-*")):
                    leftovers += folder.glob(".*.partial")
            for other in set(out.glob(".claim-*")) - {own}:
                if _is_held(other):
                    if f"-{wanted}-" not in other.name:
                        raise ZooError(
                            f"Another command is writing to {out} with other settings. Wait, or "
                            "use another --out."
                        )
                    leftovers = []
                elif f"-{machine}-" in other.name or _is_old(other):
                    other.unlink(missing_ok=True)
                else:  # some cluster file systems do not show one machine's locks to another
                    leftovers = list(filter(_is_old, leftovers))
            for path in set(leftovers):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
            yield
    finally:
        with suppress(OSError):
            own.unlink(missing_ok=True)
            if not any(out.glob(".claim-*")):
                (out / MERGE_LOCK).unlink()


def is_shared(out: Path) -> bool:
    """Whether another command, beside the one that asks, holds a claim to `out`."""
    return sum(map(_is_held, out.glob(".claim-*"))) > 1


@contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock `file`. Unless told to `wait`, raise a `Timeout` if another holds it."""
    try:
        held: AbstractContextManager = FileLock(file).acquire(blocking=wait)
    except Timeout:
        raise
    except NotImplementedError:  # some cluster file systems have no locks
        held = nullcontext()
    except OSError as error:
        cause = f"{file.parent} cannot be written to: {error.strerror}."
        raise ZooError(f"{cause} Use another --out.") from error
    with held:
        yield


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _is_held(file: Path) -> bool:
    try:
        with FileLock(file).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except PermissionError:  # another user's claim cannot be tested
        return not _is_old(file)


def _is_old(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime > _DAY
    except FileNotFoundError:  # its command has just finished with it
        return False
