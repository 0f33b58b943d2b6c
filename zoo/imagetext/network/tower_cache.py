"""A frozen tower's features, encoded once and kept on disk."""

import hashlib
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.contracts.records import PluginRecord
from zoo.core.device import claim_device, place
from zoo.core.errors import ZooError
from zoo.core.files import atomic_write
from zoo.core.folders.fingerprints import file_stamp
from zoo.core.pictures.reading import READER_VERSION
from zoo.core.progress import log, progress_bar
from zoo.imagetext.network.towers import Batch, NetworkTower, Tower, TowerRecord, build_tower
from zoo.registry.build import encoder_code

_FORMAT_VERSION = 1  # part of a folder's name, so that another format gets its own folder
_SHARD_BATCHES = 32


@dataclass(frozen=True)
class FeatureCache:
    """Files of features, in a folder named by a hash of the tower. Runs may share it."""

    root: Path
    record: TowerRecord
    code: str = ""  # the hash of the encoder's, if it is another package's

    @property
    def folder(self) -> Path:
        name = hashlib.sha256((self.record.model_dump_json() + self.code).encode()).hexdigest()[:16]
        return self.root / f"v{_FORMAT_VERSION}-{name}"

    def read(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for shard in sorted(self.folder.glob("*.npz")):
            try:
                with np.load(shard) as arrays:
                    yield arrays["keys"], arrays["features"]
            except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
                raise ZooError(f"{shard} is damaged. Delete it, and it is made again.") from error

    def add(self, tower: NetworkTower, items: Sequence[Any]) -> int:
        features = tower.encode(items).numpy()
        with atomic_write(self.folder / f"{uuid.uuid4().hex}.npz") as path, path.open("wb") as file:
            np.savez(file, keys=np.array([_key(item) for item in items]), features=features)
        return len(items)


class CachedTower(Tower):
    """Stands in for a frozen tower. It has no weights, so checkpoints stay small."""

    batch_size = 4096

    def __init__(self, cache: FeatureCache, items: Sequence[Any]) -> None:
        super().__init__()
        self.dim = cache.record.dim
        self._rows = {item: row for row, item in enumerate(dict.fromkeys(items))}
        self._features = torch.empty(len(self._rows), self.dim)
        missing = {_key(item): row for item, row in self._rows.items()}
        for keys, features in cache.read():
            held = [index for index, key in enumerate(keys) if key in missing]
            rows = [missing.pop(keys[index]) for index in held]
            self._features[rows] = torch.from_numpy(features[held])
        if missing:
            item = list(self._rows)[min(missing.values())]
            raise ZooError(f"{item} changed during the run. The same command resumes it.")

    def prepare(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        return {"features": self._features[[self._rows[item] for item in items]]}

    def forward(self, features: Tensor) -> Tensor:
        return features


def fill_cache(
    root: Path, tower: NetworkTower, items: Sequence[Any], compute: Compute
) -> FeatureCache:
    """Encode the items that are not cached yet.

    Args:
        root: The folder that holds the caches of all towers.
        tower: The frozen tower.
        items: Image paths or texts.
        compute: Where the encoding runs.
    """
    record = tower.describe()
    code = encoder_code(record.choice) if isinstance(record.choice, PluginRecord) else None
    cache = FeatureCache(root.resolve(), record, code or "")
    known = {key for keys, _ in cache.read() for key in keys}
    wanted = [item for item in dict.fromkeys(items) if _key(item) not in known]
    if not wanted:
        return cache
    log.info("Encoding %d inputs with %s, once.", len(wanted), cache.record.source)
    size = _SHARD_BATCHES * tower.batch_size
    shards = [wanted[start : start + size] for start in range(0, len(wanted), size)]
    choice = cache.record.choice
    counts = compute.map(
        _Encoding(cache, None if compute.uses_ray else tower),
        shards,
        files=(item for item in wanted if isinstance(item, Path)),
        plugins=[choice] if isinstance(choice, PluginRecord) else [],
    )
    with progress_bar("Encoding", len(wanted)) as advance:
        for _, count in counts:
            advance(count)
    return cache


@dataclass
class _Encoding(Work[Sequence[Any], int]):
    cache: FeatureCache
    loaded: NetworkTower | None  # None for Ray workers, which each build their own

    def start(self, device: str | None, threads: int | None) -> None:
        tower = self.loaded or build_tower(self.cache.record.choice)
        self.tower = place(tower, claim_device(device, threads))

    def run(self, item: Sequence[Any]) -> int:
        return self.cache.add(self.tower, item)

    def lost(self, item: Sequence[Any], error: ZooError) -> int:
        raise ZooError(f"Encoding failed. {error}")


def _key(item: Path | str) -> bytes:
    """A hash, so that the cache holds no report's text."""
    if isinstance(item, Path):
        item = f"{item} {file_stamp(item)} {READER_VERSION}"
    return hashlib.sha256(item.encode()).hexdigest()[:32].encode()
