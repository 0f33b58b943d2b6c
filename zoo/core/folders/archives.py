"""Unpacking a tar archive that came from a stranger."""

import shutil
import tarfile
import zlib
from pathlib import Path, PureWindowsPath

from zoo.core import limits
from zoo.core.errors import ZooError, first_line
from zoo.core.files import atomic_write
from zoo.core.folders.finding import is_hidden

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar")


def unpack(archive: Path, folder: Path, origin: object) -> None:
    """Make the new `folder` of the files in `archive`, without the folders that enclose them all.

    Only plain files are written, and only inside `folder`, which appears once it is whole.
    `origin` is what an error calls the archive.
    """
    with atomic_write(folder) as temporary:
        (unpacked := temporary.with_suffix(".unpacking")).mkdir()
        try:
            _write_files(archive, unpacked, origin)
            _innermost(unpacked).rename(temporary)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)


def _write_files(archive: Path, folder: Path, origin: object) -> None:
    try:
        with tarfile.open(archive, "r:*") as members:
            for count, member in enumerate(members, start=1):
                limits.ARCHIVE_FILES.check(count, origin)
                # Windows' rules are the stricter: either slash divides, and a drive is a root.
                name = PureWindowsPath(member.name)
                is_inside = not name.anchor and ".." not in name.parts and ":" not in member.name
                if not (is_inside and (member.isfile() or member.isdir())):
                    raise ZooError(
                        f"{origin} holds '{member.name}', which is a link or leads outside the "
                        "archive, so it is not unpacked. Tell its publisher."
                    )
                if member.isdir() or any(map(is_hidden, name.parts)):
                    continue
                if member.size > shutil.disk_usage(folder).free:
                    raise ZooError(
                        f"There is too little space in {folder.parent} to unpack {origin}. Free "
                        "some, or set HF_HOME to a folder on a larger disk."
                    )
                (file := folder.joinpath(*name.parts)).parent.mkdir(parents=True, exist_ok=True)
                source = members.extractfile(member)
                assert source
                with file.open("wb") as target:
                    shutil.copyfileobj(source, target, 2**22)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ZooError(f"{origin} is damaged ({first_line(error)}). Fetch it again.") from error


def _innermost(folder: Path) -> Path:
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder
