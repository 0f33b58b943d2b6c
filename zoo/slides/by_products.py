"""The pictures and coordinates that TRIDENT and STAMP save beside features. None is a slide."""

from collections.abc import Sequence
from pathlib import Path

_TRIDENT_FOLDERS = {"thumbnails", "contours", "visualization", "patch_images", "patches"}
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")


def without_by_products(files: Sequence[Path]) -> list[Path]:
    """The `files` found in a folder, without the by-products of the feature files among them."""
    features = {file for file in files if file.suffix in (".h5", ".pt")}
    # TRIDENT writes JOB/thumbnails, JOB/SETTINGS/visualization and JOB/SETTINGS/features_NAME.
    jobs = {
        file.parent.parent.parent for file in features if file.parent.name.startswith("features_")
    }

    def is_by_product(file: Path) -> bool:
        is_picture = file.suffix.lower() in _PICTURE_SUFFIXES
        if is_picture and file.with_suffix(".h5") in features:  # STAMP's thumbnail
            return True
        return (is_picture or file.name.endswith("_patches.h5")) and any(
            folder.name in _TRIDENT_FOLDERS and not jobs.isdisjoint(folder.parents[:2])
            for folder in file.parents
        )

    return [file for file in files if not is_by_product(file)]
