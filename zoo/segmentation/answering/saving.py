"""The folders of masks, probabilities and overlays that a segmenter's results go into."""

from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.files import write_text
from zoo.core.folders.output import PICTURES_NOTE
from zoo.masks.reading.segmenter_folder import CLASS_PROBABILITIES, MASKS, PROBABILITIES
from zoo.segmentation.answering.result import Segmentation

_OVERLAYS = "overlays"
_FOLDERS = (MASKS, PROBABILITIES, _OVERLAYS)


def is_result(folder: Path) -> bool:
    """Whether a segmenter wrote the pictures in `folder`."""
    return (folder / PICTURES_NOTE).is_file()


def check_folders(out: Path) -> None:
    """Refuse an `out` whose masks/ holds someone's own files, such as the references."""
    for folder in (out / name for name in (*_FOLDERS, CLASS_PROBABILITIES)):
        if not is_result(folder) and any(folder.glob("[!.]*")):
            raise ZooError(
                f"{folder} holds files that a segmenter did not write. Use another --out."
            )


def save_pictures(result: Segmentation, name: str, out: Path) -> None:
    masks, probabilities, _ = folders = [out / folder for folder in _FOLDERS]
    if result.classes:
        folders.append(out / CLASS_PROBABILITIES)
    for folder in folders:
        if not is_result(folder):
            write_text(folder / PICTURES_NOTE, "zoo wrote these pictures, and may replace them.\n")
    if result.mask is None:  # an earlier mask must not stand for one that is withheld
        (masks / f"{name}.png").unlink(missing_ok=True)
    else:
        result.save_mask(masks / f"{name}.png")
    result.save_probabilities(probabilities / f"{name}.png")
    for one in result.classes:
        result.save_probabilities(class_probabilities_of(name, one.name, out), one.name)
    result.save_overlay(overlay_of(name, out))


def class_probabilities_of(name: str, class_name: str, out: Path) -> Path:
    return out / CLASS_PROBABILITIES / class_name / f"{name}.png"


def overlay_of(name: str, out: Path) -> Path:
    return out / _OVERLAYS / f"{name}.jpg"
