"""Bags of features: checking them, reading them from any format, and writing ours."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import torch

from zoo.core.errors import ZooError, first_line
from zoo.core.files import atomic_write
from zoo.core.folders.fingerprints import opened_fingerprint
from zoo.core.folders.places import remember
from zoo.core.progress import quietly
from zoo.migrations.features import FEATURES
from zoo.slides.features.formats import check_bag_size, read_array, read_hdf5
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.records import FeatureRecord
from zoo.slides.sources import find_sources
from zoo.store.local_weights import restore_paths, withhold_paths

_TRIDENT_TILES = ("patch_size", "target_magnification")


@dataclass(frozen=True)
class Bag:
    """One slide's tiles."""

    features: np.ndarray  # float32 (N, D)
    coords: np.ndarray | None = None  # (N, 2): top-left corners in level-0 pixels
    tile_extent: float | None = None  # a tile's side in level-0 pixels, wherever there are coords
    record: FeatureRecord | None = None
    in_microns: bool = False  # whether coords and tile_extent are in microns, as STAMP's are
    named_encoder: NamedEncoder | None = None  # as another tool's file gives it

    def in_pixels(self, mpp: float | None) -> "Bag":
        """Convert coordinates in microns to pixels, if the slide's resolution `mpp` is known."""
        if not (self.in_microns and mpp and self.coords is not None and self.tile_extent):
            return self
        coords, extent = self.coords / mpp, self.tile_extent / mpp
        return replace(self, coords=coords, tile_extent=extent, in_microns=False)

    @property
    def encoder(self) -> NamedEncoder | None:
        """The encoder that its file names, whichever tool wrote it."""
        return NamedEncoder.of(self.record.preprocessing) if self.record else self.named_encoder


def make_bag(features: Any, coords: Any, origin: object, tile_extent: float | None = None) -> Bag:
    """Check arrays or tensors, and make a bag of them.

    Args:
        features: Shape (N, D), or (1, N, D) as a batch of one slide.
        coords: Shape (N, 2) or (1, N, 2), or None.
        origin: What to call them in an error.
        tile_extent: A tile's side. By default, the most common step between coordinates.
    """
    features = _unbatched(_as_numbers(features, origin))
    if features.shape == (0,):  # TRIDENT's slide with no tissue
        features = features.reshape(0, 0)
    if features.ndim != 2:
        raise ZooError(f"{origin} has shape {features.shape}, not (tiles, features).")
    check_bag_size(features.shape, origin)
    features = np.require(features, np.float32, ["C", "W"])
    if not np.isfinite(features).all():
        raise ZooError(f"{origin} holds NaN or infinite features. Extract them again.")
    if coords is not None and len(features):
        coords = _unbatched(_as_numbers(coords, origin))
        if coords.shape != (len(features), 2) or not np.isfinite(coords).all():
            raise ZooError(
                f"{origin} needs finite coords of shape ({len(features)}, 2), not {coords.shape}."
            )
        tile_extent = tile_extent or _usual_step(coords)
    return Bag(features, coords, tile_extent)


def in_tiles(coords: np.ndarray, tile_extent: float | None) -> np.ndarray:
    """The `coords` as an aggregator takes them: from 0, and with neighbours 1 apart."""
    return np.asarray((coords - coords.min(axis=0)) / tile_extent, np.float32)


def read_bag(path: Path) -> Bag:
    """Read and check the feature file at `path`, in any supported format."""
    return _read_bag(path, lambda _: "")[0]


def read_and_hash_bag(path: Path) -> tuple[Bag, str]:
    """As `read_bag`, with the file's fingerprint. One opening of the file serves both."""
    return _read_bag(path, opened_fingerprint)


def _read_bag(path: Path, hash_of: Callable[[BinaryIO], str]) -> tuple[Bag, str]:
    with _explain_failure(path):
        if path.suffix.lower() in (".npy", ".pt", ".csv"):
            with path.open("rb") as opened:
                hashed = hash_of(opened)
                opened.seek(0)
                stored, record, named = read_array(opened, path), None, None
        else:
            # HDF5 opens the file and lends it, since it follows no link out of a file object.
            with h5py.File(path, "r", driver="sec2") as file:
                stored, record = read_hdf5(file, path), _record(file, path)
                named = _named_encoder(file)
                with open(file.id.get_vfd_handle(), "rb", closefd=False) as opened:
                    hashed = hash_of(opened)
        bag = make_bag(stored.features, stored.coords, path, stored.tile_extent)
    return replace(bag, record=record, in_microns=stored.in_microns, named_encoder=named), hashed


def read_record(path: Path) -> tuple[FeatureRecord | None, int]:
    """The record and number of tiles of the HDF5 file at `path`, without reading its features."""
    with _explain_failure(path), h5py.File(path, "r") as file:
        return _record(file, path), len(file.get("features", ()))


def read_coords(path: Path) -> np.ndarray:
    """The tiles' corners in zoo's own feature file at `path`, without reading its features."""
    with _explain_failure(path), h5py.File(path, "r") as file:
        return np.asarray(file["coords"])


def holds_other_features(folder: Path) -> bool:
    """Whether `folder` has HDF5 files, and the first that can be read is not zoo's."""
    with suppress(ZooError), quietly():
        for source in find_sources(folder.expanduser(), (".h5", ".hdf5")):
            with suppress(ZooError):
                return read_record(source.path)[0] is None
    return False


def write_features(
    path: Path,
    batches: Iterable[np.ndarray],
    coords: np.ndarray,
    record: FeatureRecord,
    float16: bool = False,
) -> None:
    """Write a feature file whose datasets have CLAM's and TRIDENT's names and shapes.

    Args:
        path: The file.
        batches: The features. Each batch is written as it arrives.
        coords: The tiles' corners, in the same order.
        record: How the features were made.
        float16: Store the features in that type, and not in float32.
    """
    values, places = withhold_paths(record.model_dump(mode="json"))
    remember(places, path.parent)
    with atomic_write(path) as temporary, h5py.File(temporary, "w") as file:
        file.attrs["zoo"] = json.dumps(values)
        extent = record.geometry.tile_extent
        file.create_dataset("coords", data=coords).attrs.update(
            patch_level=0, patch_size=extent, patch_size_level0=extent
        )
        shape = (len(coords), record.preprocessing.dim)
        dtype = np.dtype(np.float16 if float16 else np.float32)
        features, start = file.create_dataset("features", shape, dtype), 0
        for batch in batches:
            if float16 and np.abs(batch).max(initial=0) > np.finfo(np.float16).max:
                raise ZooError("Its features are too large for float16. Leave out --float16.")
            features[start : start + len(batch)] = batch.astype(dtype, copy=False)
            start += len(batch)


def _record(file: h5py.File, path: Path) -> FeatureRecord | None:
    if "zoo" not in file.attrs:
        return None
    values = json.loads(file.attrs["zoo"])
    return FeatureRecord.parse(restore_paths(FEATURES.upgrade(values, path), path.parent), path)


def _named_encoder(file: h5py.File) -> NamedEncoder | None:
    if "features" in file:
        tool, name = "TRIDENT", _text(file["features"], "encoder")
        size, power = (_text(file.get("coords"), key) for key in _TRIDENT_TILES)
        tiles = f"{size} px at {power}x" if size and power else None
    else:
        tool, name = "STAMP", _text(file, "extractor")
        tiles = f"{side} µm" if (side := _text(file, "tile_size_um")) else None
    return NamedEncoder(tool=tool, name=name, tiles=tiles) if name or tiles else None


def _text(node: h5py.HLObject | None, attribute: str) -> str:
    """HDF5 holds text as a string or as bytes, alone or in an array of one."""
    values = [] if node is None else np.ravel(node.attrs.get(attribute, [])).tolist()
    value = values[0] if len(values) == 1 else ""
    if isinstance(value, int | float):
        return f"{value:g}"
    return (
        value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value).strip()
    )


def _unbatched(array: np.ndarray) -> np.ndarray:
    return array[0] if array.ndim == 3 and len(array) == 1 else array


def _usual_step(coords: np.ndarray) -> float:
    row_by_row = coords[np.lexsort(coords.T)].astype(np.float64)
    steps = np.abs(np.diff(row_by_row, axis=0)).max(axis=1)
    values, counts = np.unique(steps[steps > 0], return_counts=True)
    return float(values[counts.argmax()]) if len(values) else 1.0


def _as_numbers(values: Any, origin: object) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise ZooError(f"{origin} is not an array of numbers.")
    return array


@contextmanager
def _explain_failure(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise ZooError(f"{path} does not exist.")
    try:
        yield
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise ZooError(
            f"{path} cannot be read as features: {first_line(error)}. Extract or copy it again."
        ) from error
