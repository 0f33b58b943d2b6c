"""Data on the Hugging Face Hub, as `hf://datasets/ORG/REPO[@REVISION]/PATH`.

The Hub's cache holds the downloads. What is read lies beside it, under `ORG/REPO/COMMIT`, where
each archive is a folder and each other file is a hard link with its own name.
"""

import glob
import os
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from filelock import FileLock
from huggingface_hub import snapshot_download

from zoo.core.errors import ZooError, listing
from zoo.core.files import atomic_write, make_folder
from zoo.core.folders import torchmil
from zoo.core.folders.archives import ARCHIVE_SUFFIXES, unpack
from zoo.core.progress import log
from zoo.registry.models import HUB
from zoo.store.hub import assets_folder, explain_hub

_ADDRESS = re.compile(r"hf:/+datasets/(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.%-]*))?(?:/(.*))?")
_FORM = f"{HUB}datasets/ORG/REPO/PATH, with @REVISION after REPO if you want one"


def fetch_data(address: str | PurePath) -> Path:
    """Download a file, a folder or an archive, with what it is read with, and return its place.

    PATH may leave out an archive's suffix, and its first folders if it is then still unique.
    """
    text = address.as_posix() if isinstance(address, PurePath) else address
    if not (parts := _ADDRESS.fullmatch(text)) or ".." in PurePosixPath(parts[3] or "").parts:
        raise ZooError(f"'{text}' is not data on the Hub. Write {_FORM}.")
    repo, asked = parts[1], _unpacked_name(PurePosixPath((parts[3] or "").strip("/")))
    with explain_hub(repo, "Try again: the download goes on where it stopped."):
        snapshot, path = _download(repo, unquote(parts[2]) if parts[2] else None, asked)
        patterns = [glob.escape(str(path)), *map(PurePath.as_posix, torchmil.companions(path))]
        if patterns[1:]:
            _snapshot(repo, snapshot.name, patterns[1:])
    root = assets_folder("datasets") / repo / snapshot.name
    make_folder(root)
    with FileLock(root.with_suffix(".lock")):  # two runs may want the same data at once
        for name in _files(snapshot, patterns):
            _place(snapshot / name, root / _unpacked_name(name), f"{name} of {repo}")
    return root / path


def address_of(path: Path) -> str | None:
    """The address, pinned to its commit, of data that were fetched to `path`. None for others."""
    if not (parts := _inside_assets(path)):
        return None
    owner, name, commit, *inner = parts
    return "/".join([f"{HUB}datasets", owner, f"{name}@{commit}", *inner])


def dataset_of(path: Path) -> str | None:
    """The `org/name` of the data set that was fetched to `path`. None for any other path."""
    return "/".join(parts[:2]) if (parts := _inside_assets(path)) else None


def _inside_assets(path: Path) -> tuple[str, ...] | None:
    root = assets_folder("datasets").resolve()
    parts = path.relative_to(root).parts if path.is_relative_to(root) else ()
    return parts if len(parts) >= 3 else None


def _download(repo: str, revision: str | None, asked: PurePosixPath) -> tuple[Path, PurePosixPath]:
    """The repository's folder in the Hub's cache, and the whole path in it of what was `asked`."""
    pattern = glob.escape(str(asked))
    snapshot = _snapshot(repo, revision, [pattern])
    if _files(snapshot, [pattern]):
        return snapshot, asked
    _snapshot(repo, snapshot.name, [f"*/{pattern}"])
    names = map(_unpacked_name, _files(snapshot, [f"*/{pattern}"]))
    places = (place for name in names for place in (name, *name.parents))
    found = sorted({place for place in places if place.parts[-len(asked.parts) :] == asked.parts})
    if not found:
        raise ZooError(
            f"The data set {repo} has no file, folder or archive '{asked}'. Check the path. If "
            "you are offline, run the same command once with a connection."
        )
    if len(found) > 1:
        raise ZooError(f"{repo} has several '{asked}': {listing(found)}. Give the whole path.")
    return snapshot, found[0]


def _snapshot(repo: str, revision: str | None, patterns: list[str]) -> Path:
    # Every repository has this small file, so the client does not warn that nothing matches.
    wanted = [*_with_contents(patterns), ".gitattributes"]
    return Path(
        snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=wanted)
    )


def _with_contents(patterns: list[str]) -> list[str]:
    """Patterns for these paths as files, as folders and as archives."""
    if "." in patterns:  # the whole repository
        return ["*"]
    return [pattern + end for pattern in patterns for end in ("", "/*", *ARCHIVE_SUFFIXES)]


def _files(snapshot: Path, patterns: list[str]) -> list[PurePosixPath]:
    """The downloaded files that these paths stand for."""
    wanted, files = _with_contents(patterns), filter(Path.is_file, snapshot.rglob("*"))
    names = sorted(file.relative_to(snapshot).as_posix() for file in files)
    return [PurePosixPath(name) for name in names if any(fnmatchcase(name, one) for one in wanted)]


def _unpacked_name(path: PurePosixPath) -> PurePosixPath:
    suffix = next((suffix for suffix in ARCHIVE_SUFFIXES if path.name.endswith(suffix)), "")
    return path.with_name(stem) if suffix and (stem := path.name.removesuffix(suffix)) else path


def _place(download: Path, target: Path, origin: str) -> None:
    if target.exists():
        return
    if target.name != download.name:
        log.info("Unpacking %s into %s.", origin, target)
        unpack(download, target, origin)
        return
    with atomic_write(target) as temporary:
        try:
            os.link(download.resolve(), temporary)
        except OSError:  # the cache lies on another disk
            shutil.copyfile(download, temporary)
