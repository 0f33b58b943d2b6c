"""The folders of masks, probabilities and overlays that a segmenter's results go into."""

from pathlib import Path

from zoo.core.folders.output import note_our_pictures, refuse_others_files
from zoo.masks.reading.segmenter_folder import CLASS_PROBABILITIES, MASKS, PROBABILITIES
from zoo.segmentation.answering.result import Segmentation

_OVERLAYS = "overlays"
_FOLDERS = (MASKS, PROBABILITIES, _OVERLAYS)


def check_folders(out: Path) -> None:
    """Refuse an `out` whose masks/ holds someone's own files, such as the references."""
    for name in (*_FOLDERS, CLASS_PROBABILITIES):
        refuse_others_files(out / name, "a segmenter did not write")


def save_pictures(result: Segmentation, name: str, out: Path) -> None:
    masks, probabilities, _ = folders = [out / folder for folder in _FOLDERS]
    if result.classes:
        folders.append(out / CLASS_PROBABILITIES)
    for folder in folders:
        note_our_pictures(folder)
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
