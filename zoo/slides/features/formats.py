"""Where other tools keep a slide's features, and what their coordinates mean."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.lib import format as npy

from zoo.core import limits
from zoo.core.errors import ZooError, listing
from zoo.core.folders.torchmil import COORDS, beside_features
from zoo.core.pickles import load_tensors
from zoo.core.tables.table import read_numbers


@dataclass(frozen=True)
class StoredArrays:
    """A file's arrays, as yet unchecked."""

    features: Any
    coords: Any = None
    tile_extent: float | None = None
    in_microns: bool = False


def check_bag_size(shape: tuple[int, ...], origin: object) -> None:
    """Raise if a bag of this `shape` is over the limits. `origin` names it in the error."""
    limits.BAG_TILES.check(shape[0] if shape else 0, origin)
    limits.BAG_NUMBERS.check(math.prod(shape), origin)


def read_array(file: BinaryIO, path: Path) -> StoredArrays:
    """Read the open `file` at `path`: a `.npy`, CLAM's or TRIDENT's `.pt`, or DSMIL's CSV.

    Only torchmil's `.npy` has coordinates, in a file of their own.
    """
    match path.suffix.lower():
        case ".npy":
            features = _read_npy(file, path)
            if not (beside := beside_features(path, COORDS)):
                return StoredArrays(features)
            with beside.open("rb") as coords:
                return StoredArrays(features, _read_npy(coords, beside))
        case ".pt":
            return StoredArrays(load_tensors(path, file))
        case _:
            return StoredArrays(read_numbers(path, file))


def _read_npy(file: BinaryIO, path: Path) -> np.ndarray:
    """The header is checked first, as a few bytes can ask for any amount of memory."""
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    check_bag_size(shape, path)
    if dtype.kind not in "fiu":
        raise ZooError(f"{path} is not an array of numbers.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_hdf5(file: h5py.File, path: Path) -> StoredArrays:
    """Read the open `file` in zoo's, CLAM's, TRIDENT's or STAMP's layout. Errors name `path`."""
    for name in file.keys() & {"coords", "features", "feats"}:
        check_bag_size(getattr(file[name], "shape", ()), path)
    coords = file["coords"][()] if "coords" in file else None
    if "features" in file:  # zoo, TRIDENT or CLAM; CLAM does not store the tile's side
        side = None if coords is None else file["coords"].attrs.get("patch_size_level0")
        return StoredArrays(file["features"][()], coords, None if side is None else float(side))
    if "feats" in file:
        return _stamp(file, coords, path)
    raise ZooError(f"{path} has no dataset 'features' or 'feats'. It has: {listing(file)}.")


def _stamp(file: h5py.File, coords: np.ndarray | None, path: Path) -> StoredArrays:
    features = file["feats"][()]
    if coords is None:
        return StoredArrays(features)
    if side := file.attrs.get("tile_size_um", file.attrs.get("tile_size")):
        if not re.fullmatch("[uµ]m", unit := str(file.attrs.get("unit", "um"))):
            raise ZooError(f"{path} has coordinates in '{unit}', and STAMP's are in microns.")
        return StoredArrays(features, coords, float(side), in_microns=True)
    if np.allclose(np.round(coords / 224) * 224, coords):  # early STAMP: 224 px are 256 µm
        return StoredArrays(features, coords * (256 / 224), 256.0, in_microns=True)
    return StoredArrays(features, coords)
