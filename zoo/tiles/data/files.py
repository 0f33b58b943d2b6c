"""The file of a tile or a whole image, which lies in a folder or in a zip."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from PIL import Image

from zoo.core import limits
from zoo.core.errors import ZooError, first_line
from zoo.core.folders.finding import find_files, is_hidden
from zoo.core.folders.fingerprints import bytes_fingerprint, file_fingerprint, strict_stamp
from zoo.core.pictures.formats import (
    check_format,
    describe_passed_over,
    is_picture,
    looks_like_image,
)
from zoo.core.progress import log
from zoo.core.tables.matching import path_parts
from zoo.images.finding import images_at
from zoo.images.reading import on_black_square, read_image, read_picture

Unit = Literal["tile", "image"]


@dataclass(frozen=True)
class TileFile:
    path: Path
    member: str | None = None  # its name inside the zip at `path`

    def __str__(self) -> str:
        return str(self.path / (self.member or ""))

    def read(self) -> Image.Image:
        if not self.member:
            return read_image(self.path)
        return read_picture(Path(str(self)), self._member_bytes(self.member))

    def fingerprint(self) -> str:
        """A hash of the tile's bytes, which is the same in a zip as outside it."""
        if self.member:
            return bytes_fingerprint(self._member_bytes(self.member))
        return file_fingerprint(self.path)

    def _member_bytes(self, member: str) -> bytes:
        archive = _open_zip(self.path)
        limits.IMAGE_PIXELS.check(archive.getinfo(member).file_size // 4, self)
        try:
            return archive.read(member)
        except (OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise ZooError(f"{self} cannot be read: {first_line(error)}.") from error


def as_picture(image: object) -> Image.Image:
    """A `TileFile`, path, picture or array, as RGB."""
    return image.read() if isinstance(image, TileFile) else read_image(image)


def as_square(image: object, side: int, unit: Unit) -> np.ndarray:
    """What `as_picture` takes, as uint8 (side, side, 3).

    A tile is resized to the square. A whole image keeps its shape, and is centred on black.
    """
    if unit == "image":
        return on_black_square(as_picture(image), side)
    return np.array(as_picture(image).resize((side, side), Image.Resampling.BICUBIC))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def list_tiles(place: Path) -> dict[PurePosixPath, TileFile]:
    """The pictures in a folder or zip by their path inside it, in the same order for both."""
    kinds = "PNG, JPEG, TIFF or BMP file"
    missed = ""
    if is_zip(place):
        members = _open_zip(place).namelist()
        found = {PurePosixPath(*path_parts(name)): TileFile(place, name) for name in members}
        found = {inner: found[inner] for inner in found if not any(map(is_hidden, inner.parts))}
        if others := [
            inner for inner in found if not is_picture(inner) and looks_like_image(inner)
        ]:
            missed = describe_passed_over(place / inner for inner in others)
    else:
        check_format(place)
        files = find_files(place, is_picture, kinds)
        found = {inner: TileFile(file) for file, inner in files.items()}
    kept = {inner: found[inner] for inner in sorted(filter(is_picture, found))}
    if not kept:
        raise ZooError(f"{place} holds no {kinds}. {missed}".rstrip())
    if missed:
        log.warning("%s", missed)
    return kept


def list_pictures(place: Path, unit: Unit) -> dict[PurePosixPath, TileFile]:
    """As `list_tiles`, but among whole images a folder's DICOM files count too."""
    if unit == "tile" or is_zip(place):
        return list_tiles(place)
    found = {inner: TileFile(file) for file, inner in images_at(place).items()}
    return {inner: found[inner] for inner in sorted(found)}


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return _open_once(path, strict_stamp(path))
    except (OSError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise ZooError(f"{path} cannot be read as a zip: {cause}.") from error


@lru_cache(maxsize=16)
def _open_once(path: Path, stamp: str) -> zipfile.ZipFile:
    """Opening reads the whole list of members, which takes far longer than reading one tile."""
    return zipfile.ZipFile(path)
