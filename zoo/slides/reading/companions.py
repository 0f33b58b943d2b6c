"""Files that lie beside a slide, and are part of it or describe it, but are no slides."""

import re
from collections.abc import Collection
from pathlib import Path

from zoo.core.errors import ZooError

_HAMAMATSU = (".vms", ".vmu")
_SEPARATOR = re.compile(r"[-_. ]")


def check_companions(path: Path) -> None:
    """Refuse a MIRAX file without its data. Alone it is a JPEG thumbnail, and would open as one."""
    folder = path.with_suffix("")
    if path.suffix.lower() == ".mrxs" and not (folder / "Slidedat.ini").is_file():
        raise ZooError(
            f"{path} is only a thumbnail: the slide is in the folder {folder}, which is missing "
            "or has no Slidedat.ini. Copy that folder along with it."
        )


def parts_of(path: Path) -> set[Path]:
    """The pictures or the folder in which the slide at `path` keeps its pixels."""
    if path.suffix.lower() == ".mrxs":
        return {path.with_suffix("")}
    if path.suffix.lower() not in _HAMAMATSU or not path.is_file():
        return set()
    text = path.read_text(encoding="utf-8", errors="replace")
    names = re.findall(r"^(?:ImageFile|MapFile|MacroImage)[^=\n]*=(.+)$", text, re.MULTILINE)
    return {path.parent / name.strip() for name in names}


def further_files(path: Path) -> list[Path]:
    """The other files that may hold pixels of the slide at `path`, such as a DICOM's levels."""
    if (suffix := path.suffix.lower()) in (".dcm", ""):
        return sorted(file for file in path.parent.iterdir() if file.suffix.lower() == suffix)
    parts = sorted(parts_of(path))
    return [
        file for part in parts for file in (sorted(part.iterdir()) if part.is_dir() else [part])
    ]


def is_mask(name: str, slide_names: Collection[str]) -> bool:
    """Whether `name` is that of a slide and then "mask", as in `a_mask` or `a_tumor_mask`.

    All names are in lower case, with no extension.
    """
    if not re.search(r"[-_. ]masks?$", name):
        return False
    return any(name[: gap.start()] in slide_names for gap in _SEPARATOR.finditer(name))
