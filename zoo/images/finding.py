"""Finding image files: those that a table names, and all those under a folder."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydicom.misc import is_dicom

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.images.reading import IMAGE_SUFFIXES, header_fault


def bare_name(name: str) -> str:
    """`name` without its image extensions. There may be two, as in OpenI's `.dcm.png`."""
    stem, dot, suffix = name.rpartition(".")
    return bare_name(stem) if dot + suffix.lower() in IMAGE_SUFFIXES else name


class ImageFolder:
    """Finds the images under `root` that the cells of a table refer to."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise ZooError(f"The folder of images {root} does not exist.")
        self.root = root

    def find(self, cell: str) -> Path | None:
        """The file that `cell` names, or None.

        A cell holds a path from this folder or one above it, or the name of a file in any
        subfolder.
        """
        parts = PurePosixPath(cell.replace("\\", "/")).parts
        for skipped in range(len(parts)):
            inside = parts[:skipped] == self.root.parts[len(self.root.parts) - skipped :]
            if inside and (path := self.root.joinpath(*parts[skipped:])).is_file():
                return path
        found = self._by_name.get(bare_name(parts[0]), []) if len(parts) == 1 else []
        found = [file for file in found if file.name == cell] or found
        if len(found) > 1:
            raise ZooError(f"'{cell}' could be any of {listing(found, 3)}. Give its path.")
        return found[0] if found else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in _files(self.root):
            if _is_image(path):
                files[bare_name(path.name)].append(path)
        return files


def find_images(inputs: Iterable[PathLike]) -> list[Path]:
    """Each file among `inputs`, and every image under each folder among them."""
    found: list[Path] = []
    for path in map(Path, inputs):
        inside = list(filter(_is_image, _files(path))) if path.is_dir() else [path]
        if not path.exists() or not inside:
            fault = "holds no PNG, JPEG or DICOM file" if path.exists() else "does not exist"
            raise ZooError(f"{path} {fault}.")
        found += inside
    return list(dict.fromkeys(found))


def _files(folder: Path) -> Iterable[Path]:
    for path in sorted(folder.glob("[!.]*")):  # unlike rglob, this follows links to folders
        yield from _files(path) if path.is_dir() else [path]


def _is_image(path: Path) -> bool:
    """DICOM files often have no extension, or are named by a number full of dots."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if not path.is_file() or path.name == "DICOMDIR" or path.suffix[1:].isalpha():
        return False
    return is_dicom(path) or header_fault(path) is None
