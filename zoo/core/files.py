"""Reading text, and writing so that a half-written file never looks whole."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from zoo.core.errors import ZooError, first_line
from zoo.core.limits import TEXT_BYTES, Limit

PathLike = str | os.PathLike[str]

_FENCED = re.compile(r"\s*```\w*[ \t]*\n")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a hidden name for a file or folder, which becomes `path` if the block succeeds."""
    make_folder(path.parent)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    except (OSError, RuntimeError) as error:
        # On a full disk, torch and HDF5 raise a RuntimeError on closing that hides the OSError.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise ZooError(f"{path} cannot be written: {cause.strerror or cause}.") from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ZooError(f"The folder {path} cannot be made: {error.strerror}.") from error


def read_text(
    path: Path, limit: Limit = TEXT_BYTES, resave_as: str = "UTF-8", opened: BinaryIO | None = None
) -> str:
    """The text at `path`. The error for another encoding says what to `resave_as`.

    A caller that has `opened` an uncompressed file may give it, and it is then closed.
    """
    try:
        limit.check(_unpacked_size(path, limit.most), path)
        opener: Callable[..., Any] = gzip.open if path.suffix == ".gz" else open
        with io.TextIOWrapper(opened or opener(path, "rb"), encoding="utf-8-sig") as file:
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ZooError(f"{path} cannot be read: {cause}.") from error
    except UnicodeDecodeError as error:
        raise ZooError(f"{path} is not UTF-8 text. Save it again as {resave_as}.") from error


def read_json(path: Path, remedy: str = "") -> Any:
    """Parse the JSON file at `path`. The error for a damaged file ends with the `remedy`."""
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{path} is damaged: it is not valid JSON ({first_line(error)}). {remedy}"
        raise ZooError(message.rstrip()) from error


def _unpacked_size(path: Path, enough: int) -> int:
    if path.suffix != ".gz":
        return path.stat().st_size
    with gzip.open(path) as file:
        return file.seek(enough + 1)  # seeking stops at the end, and keeps no data in memory


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def without_fence(text: str) -> str:
    """Blank the ``` lines around text that was copied from Markdown. Line numbers stay the same."""
    if (opening := _FENCED.match(text)) and text.rstrip().endswith("```"):
        return "\n" * opening[0].count("\n") + text[opening.end() :].rstrip().removesuffix("```")
    return text
