"""Finding image files: those that a table names, and all those under a folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from pydicom.misc import is_dicom

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.images.reading import IMAGE_SUFFIXES, header_fault, is_picture

_Parts = tuple[str, ...]
_PATIENT = re.compile(r"patient\d+")


def bare_name(name: str) -> str:
    """`name` without its image extensions. There may be two, as in OpenI's `.dcm.png`."""
    stem, dot, suffix = name.rpartition(".")
    is_image = dot + suffix.lower() in IMAGE_SUFFIXES or is_picture(Path(name))
    return bare_name(stem) if is_image else name


class ImageFolder:
    """Finds the images under `root` that the cells of a table refer to."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise ZooError(f"The folder of images {root} does not exist.")
        self.root = root

    def find_all(self, cells: Iterable[str]) -> dict[str, Path | None]:
        """The file that each of a column's `cells` names, or None."""
        files = {cell: self.find(cell) for cell in dict.fromkeys(cells)}
        return files if any(files.values()) else files | self._find_moved(list(files))

    def find(self, cell: str) -> Path | None:
        """The file that `cell` names, or None.

        A cell holds a path from this folder or one above it, or the name of a file in any
        subfolder.
        """
        parts = _parts(cell)
        for skipped in range(len(parts)):
            inside = parts[:skipped] == self.root.parts[len(self.root.parts) - skipped :]
            if inside and (path := self.root.joinpath(*parts[skipped:])).is_file():
                return path
        found = self._by_name.get(bare_name(parts[0]), []) if len(parts) == 1 else []
        return _only(found, cell) if found else None

    def _find_moved(self, cells: list[str]) -> dict[str, Path]:
        """Find paths whose first folders were renamed or moved, or whose files were converted.

        The same number of folders is dropped from every path, and as few as will do. The rest must
        still tell the images apart, and keep any patient's folder.
        """
        endings: list[dict[_Parts, list[Path]]] = [defaultdict(list), defaultdict(list)]
        for file in (file for files in self._by_name.values() for file in files):
            inside = (*file.relative_to(self.root).parts[:-1], bare_name(file.name))
            endings[0][inside].append(file)
            endings[1][inside[1:]].append(file)  # the renamed folder may be inside this one
        paths = {
            cell: (*parts[:-1], bare_name(parts[-1])) for cell in cells if (parts := _parts(cell))
        }
        for dropped in range(max(map(len, paths.values()), default=0)):
            for files in endings:
                found = {
                    cell: _only(files[path[dropped:]], cell)
                    for cell, path in paths.items()
                    if path[dropped:]
                    and path[dropped:] in files
                    and not any(map(_PATIENT.fullmatch, path[:dropped]))
                }
                if not found:
                    continue
                cell, file = next(iter(found.items()))
                if len(set(found.values())) < len({paths[cell] for cell in found}):
                    return {}
                log.warning("The table's paths have moved: '%s' is read from %s.", cell, file)
                return found
        return {}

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


def _parts(cell: str) -> _Parts:
    return PurePosixPath(cell.replace("\\", "/")).parts


def _only(files: list[Path], cell: str) -> Path:
    """The one of `files` that `cell` means. They differ in their folder or their extension."""
    files = [file for file in files if file.name == _parts(cell)[-1]] or files
    if len(files) > 1:
        raise ZooError(
            f"'{cell}' could be any of {listing(files, 3)}. Give its path, or a narrower folder."
        )
    return files[0]


def _files(folder: Path, above: tuple[Path, ...] = ()) -> Iterable[Path]:
    if (real := folder.resolve()) in above:  # a link has led back to where it lies
        return
    for path in sorted(folder.glob("[!.]*")):  # unlike rglob, this follows links to folders
        yield from _files(path, (*above, real)) if path.is_dir() else [path]


def _is_image(path: Path) -> bool:
    """DICOM files often have no extension, or are named by a number full of dots."""
    if path.suffix.lower() in IMAGE_SUFFIXES or is_picture(path):
        return True
    if not path.is_file() or path.name == "DICOMDIR" or path.suffix[1:].isalpha():
        return False
    return is_dicom(path) or header_fault(path) is None
