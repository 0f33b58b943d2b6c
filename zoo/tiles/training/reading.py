"""The pixels and the features of a run's examples, with what is worth keeping of both."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from zoo.core.ahead import ahead
from zoo.core.progress import progress_bar
from zoo.engine.workers import Workers
from zoo.tiles.data.files import TileFile, Unit, as_square
from zoo.tiles.network import TileNetwork
from zoo.tiles.training.examples import Example

_MOST_HELD_BYTES = 2**30


class SquareReader:
    """Reads examples as squares of one `side`.

    A whole image takes far longer to decode than to train on, so as many as fit are held. So are
    the features of an encoder that is not trained, which every fold and seed needs again.
    """

    def __init__(self, side: int, unit: Unit) -> None:
        self.side, self.unit = side, unit
        self._pixels: dict[TileFile, np.ndarray] = {}
        self._features: dict[str, dict[TileFile, np.ndarray]] = {}  # by the encoder's record

    def __reduce__(self) -> tuple[Any, ...]:
        """What is held does not travel to a worker."""
        return SquareReader, (self.side, self.unit)

    def pixels(self, example: Example) -> np.ndarray:
        file = example.tile.file
        if (pixels := self._pixels.get(file)) is None:
            pixels = as_square(file, self.side, self.unit)
            if self.unit == "image" and len(self._pixels) * pixels.nbytes < _MOST_HELD_BYTES:
                self._pixels[file] = pixels
        return pixels

    def features(
        self, network: TileNetwork, examples: Sequence[Example], workers: Workers
    ) -> np.ndarray:
        """The examples' features, as (N, D). The workers share the work, and all get the result."""
        share, record = workers.share(examples), network.encoder.record
        size = network.batch_size(self.side)
        batches = (share[start : start + size] for start in range(0, len(share), size))
        found: list[np.ndarray] = []
        with (
            progress_bar("Encoding", len(share), show=workers.is_leader) as advance,
            closing(ahead(lambda batch: np.stack(list(map(self.pixels, batch))), batches)) as read,
        ):
            for pixels in read:
                found.extend(network.features(pixels))
                advance(len(pixels))
        return np.array(workers.join(found), np.float32).reshape(len(examples), record.dim)

    def frozen_features(
        self, network: TileNetwork, examples: Sequence[Example], workers: Workers
    ) -> np.ndarray:
        """As `features`, for a network whose encoder is as it was built."""
        record = network.encoder.record
        known = self._features.setdefault(repr(record), {})
        missing = [one for one in examples if one.tile.file not in known]
        files = (one.tile.file for one in missing)
        known.update(zip(files, self.features(network, missing, workers), strict=True))
        found = [known[one.tile.file] for one in examples]
        return np.array(found, np.float32).reshape(len(examples), record.dim)
