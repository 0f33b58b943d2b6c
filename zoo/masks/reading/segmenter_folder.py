"""The folder that a segmenter writes, with `masks/` and `probabilities/` beside other results."""

from pathlib import Path

from zoo.core.errors import ZooError

MASKS, PROBABILITIES = "masks", "probabilities"
CLASS_PROBABILITIES = "class-probabilities"  # has a folder for each class, if there are several


def is_segmenter_folder(folder: Path) -> bool:
    """Whether `folder` holds a segmenter's results, of which only `masks/` are the masks."""
    has_more = (folder / PROBABILITIES).is_dir() or (folder / "predictions.csv").is_file()
    return (folder / MASKS).is_dir() and has_more


def refuse_segmenter_folder(out: Path, subfolder: str) -> None:
    """Refuse to write among a segmenter's results. The error offers that `subfolder` of theirs."""
    if is_segmenter_folder(out):
        raise ZooError(
            f"{out} holds a segmenter's predictions. Use another --out, such as {out / subfolder}."
        )


def probabilities_of(mask: Path, folder: Path) -> Path:
    """Where the segmenter's `folder` keeps the score map that goes with `mask`."""
    return folder / PROBABILITIES / mask.relative_to(folder / MASKS)
