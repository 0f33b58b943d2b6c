"""A feature file that is read once on each machine, and then served from memory if it fits."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from zoo.core.errors import ZooError
from zoo.core.folders.fingerprints import strict_stamp
from zoo.core.memory.node_cache import NodeCache
from zoo.slides.features.bags import Bag, read_and_hash_bag, read_bag
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.records import Preprocessing

_NOTHING = np.zeros((0, 0), np.float32)


class HeldBag:
    """Reads and checks a file, and gives its bag as often as it is asked. It can be pickled.

    Args:
        path: The file.
        cache: Where its arrays are kept. Those that do not fit are read again each time.

    Attributes:
        shape: That of its features.
        fingerprint: That of the file's bytes.
        checksum: The SHA-256 of its features.
        key: A digest of its features and coordinates.
        is_half: Whether float16 holds its features exactly. They are then kept in that type.
        outline: The bag with empty arrays, for what the file records.
    """

    def __init__(self, path: Path, cache: NodeCache) -> None:
        self.path, self.cache, self._stamp = path, cache, strict_stamp(path)
        bag, self.fingerprint = read_and_hash_bag(path)
        self.shape: tuple[int, ...] = bag.features.shape
        self.checksum, self.key = _digests(bag)
        self.is_half = _is_half(bag.features)
        coords = None if bag.coords is None else np.zeros((0, 2), bag.coords.dtype)
        self.outline = replace(bag, features=_NOTHING, coords=coords)
        self._feature_bytes = math.prod(self.shape) * (2 if self.is_half else 4)
        self._size = self._feature_bytes + (0 if bag.coords is None else bag.coords.nbytes)
        if bag.features.size:
            cache.keep(self.key, self._size, lambda: self._parts(bag))

    @property
    def dim(self) -> int:
        return self.shape[1]

    @property
    def has_coords(self) -> bool:
        return self.outline.coords is not None

    @property
    def preprocessing(self) -> Preprocessing | None:
        return self.outline.record.preprocessing if self.outline.record else None

    @property
    def named_encoder(self) -> NamedEncoder | None:
        return self.outline.named_encoder

    @property
    def known_by(self) -> list[str]:
        """The fingerprints of the file and, if it records that, of its slide."""
        record = self.outline.record
        return [self.fingerprint, record.slide_fingerprint] if record else [self.fingerprint]

    @property
    def is_in_memory(self) -> bool:
        return self.key in self.cache

    def read(self) -> Bag:
        """The bag, which the caller may change. Raise if the file now holds another."""
        self.check_unchanged()
        held = self.cache.get(self.key, self._size, lambda: self._parts(self._read_again()))
        if held is None:
            return read_bag(self.path)
        coords = self.outline.coords
        features = held[: self._feature_bytes].view(np.float16 if self.is_half else np.float32)
        if self.is_half:  # torch converts many times faster than NumPy
            features = torch.from_numpy(features).float().numpy()
        if coords is not None:
            coords = held[self._feature_bytes :].copy().view(coords.dtype).reshape(-1, 2)
        return replace(self.outline, features=features.reshape(self.shape), coords=coords)

    def check_unchanged(self) -> None:
        """Raise if the file has other contents than at first. It is read only if its times differ.

        They also differ for a node's own copy of the file, so the cache notes those that passed.
        """
        if (stamp := strict_stamp(self.path)) == self._stamp:
            return
        passed = hashlib.sha256(self.key + stamp.encode()).digest()
        if passed not in self.cache:
            bag = self._read_again()
            self.cache.keep(self.key, self._size, lambda: self._parts(bag))
            self.cache.keep(passed, 0, lambda: [_NOTHING])
        self._stamp = stamp

    def _read_again(self) -> Bag:
        bag = read_bag(self.path)
        if _digests(bag)[1] != self.key:
            raise ZooError(
                f"{self.path} has changed since it was first read. Put the file back to resume, "
                "or start again, with another --out."
            )
        return bag

    def _parts(self, bag: Bag) -> list[np.ndarray]:
        features = torch.from_numpy(bag.features).half().numpy() if self.is_half else bag.features
        return [features] if bag.coords is None else [features, bag.coords]


def _digests(bag: Bag) -> tuple[str, bytes]:
    hashed = hashlib.sha256(bag.features.data)
    checksum = hashed.hexdigest()
    hashed.update(f"{bag.features.shape} {bag.tile_extent}".encode())
    if bag.coords is not None:
        hashed.update(bag.coords.dtype.str.encode() + bag.coords.tobytes())
    return checksum, hashed.digest()


def _is_half(features: np.ndarray) -> bool:
    tensor = torch.from_numpy(features)
    # The first tile settles it quickly for nearly every float32 file.
    return all(torch.equal(part.half().float(), part) for part in (tensor[:1], tensor))
