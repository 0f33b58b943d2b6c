"""Where torchmil's data sets keep a slide's arrays. Each is a file `ID.npy`.

splits.csv
patches_512/features/features_UNI/    (N, D)
patches_512/coords/                   (N, 2), in pixels
patches_512/labels/                   the slide's one label
patches_512/patch_labels/             (N,), 1 for a tile with the finding
"""

from pathlib import Path, PurePath, PurePosixPath

COORDS, LABELS, TILE_LABELS = "coords", "labels", "patch_labels"
_FEATURES, _SPLITS = "patches_*/features/features_*", "splits.csv"


def beside_features(file: Path, part: str) -> Path | None:
    """The file with the `COORDS` or `TILE_LABELS` of the slide whose features are in `file`."""
    folder = file.absolute().parent
    if file.suffix != ".npy" or not folder.match(_FEATURES):
        return None
    return other if (other := folder.parents[1] / part / file.name).is_file() else None


def label_folders(table: Path) -> list[Path]:
    """The folders of the slides' labels that go with a `table` of splits."""
    return sorted(filter(Path.is_dir, table.parent.glob(f"patches_*/{LABELS}")))


def is_beside_features(folder: Path) -> bool:
    """Whether `folder` holds arrays that only go with features."""
    is_part = folder.name in (COORDS, LABELS, TILE_LABELS)
    return is_part and any(folder.parent.glob("features/features_*"))


def companions(path: PurePosixPath) -> list[PurePath]:
    """Patterns of the folders that a folder of features, or a table of splits, is read with."""
    if path.match(_FEATURES):
        return [path.parents[1] / COORDS, path.parents[1] / TILE_LABELS]
    return [path.parent / "patches_*" / LABELS] if path.name == _SPLITS else []
