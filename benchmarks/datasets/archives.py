"""Unpacking the zips in which the public data sets come."""

import zipfile
from pathlib import Path

from zoo.core.files import atomic_write


def unzipped(archive: Path, folder: Path) -> Path:
    """The `folder` with the files of `archive`. It is unpacked once, and only appears whole."""
    if not folder.exists():
        with atomic_write(folder) as temporary, zipfile.ZipFile(archive) as files:
            files.extractall(temporary)
    return folder
