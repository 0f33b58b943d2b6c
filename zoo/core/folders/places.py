"""Private notes of where local weights are. Models and feature files hold only their hash."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.files import read_text, write_json
from zoo.core.folders.claims import digest

NOTES = ".zoo-local-weights"  # a subfolder of a run, or of a folder of features


def remember(places: Mapping[str, str], beside: Path | None = None) -> None:
    """Note the path for each key, in the user's cache and in the folder `beside`.

    The first serves a copy of the model on this machine, and the second a run on a shared disk.
    """
    for folder in _folders(beside):
        for key, path in places.items():
            # Without its note a model still works, once it is told where the weights are.
            with suppress(OSError, ZooError):
                write_json(folder / f"{digest(key)}.json", {"weights": key, "path": path})


def recall(key: str, beside: Path | None = None) -> str | None:
    """The path that `remember` noted for `key`, if something is still there."""
    for folder in _folders(beside):
        with suppress(OSError, ZooError, ValueError, KeyError, TypeError):
            path = json.loads(read_text(folder / f"{digest(key)}.json"))["path"]
            if Path(path).exists():
                return path
    return None


def user_cache() -> Path | None:
    """zoo's folder in the user's cache. A container's user may have no home, and so none."""
    if named := os.environ.get("ZOO_CACHE"):
        return Path(named)
    with suppress(RuntimeError):
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "medzoo"
    return None


def _folders(beside: Path | None) -> list[Path]:
    folders = [beside / NOTES] if beside else []
    if cache := user_cache():
        folders.append(cache / "local-weights")
    return folders
