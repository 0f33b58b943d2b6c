"""Running an encoder over tiles."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import torch

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.progress import progress_bar
from zoo.registry.build import build
from zoo.slides.records import Preprocessing, Tiling
from zoo.slides.slide import Slide
from zoo.slides.tiling import TilePlan, read_tiles


class TileEncoder:
    """An encoder plugin on a device, with the tiling that feeds it."""

    def __init__(self, plugin: PluginRecord, tiling: Tiling, device: torch.device) -> None:
        self._encoder: Encoder = build("encoder", plugin).eval().to(device)
        self._device = device
        record = self._encoder.record
        self.preprocessing = Preprocessing(tiling=tiling, plugin=plugin, encoder=record)
        # A CPU is fastest while a batch's activations fit its cache; a GPU wants to be filled.
        pixels = 2**17 if device.type == "cpu" else 2**22
        self._batch_size = max(1, pixels // max(record.resize or 0, tiling.tile_size) ** 2)
        self._check_tile_size()

    def encode_tiles(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W, 3) -> float32 (N, D)."""
        features = np.empty((len(tiles), self.preprocessing.encoder.dim), np.float32)
        with torch.inference_mode():
            for start in range(0, len(tiles), self._batch_size):
                part = slice(start, start + self._batch_size)
                batch = torch.from_numpy(np.array(tiles[part], order="C")).to(self._device)
                features[part] = self._encoder(batch).float().cpu().numpy()
        return features

    def encode_slide(self, slide: Slide, plan: TilePlan) -> Iterator[np.ndarray]:
        """The features of the planned tiles, a batch at a time."""
        batches = read_tiles(slide, plan, self.preprocessing.tiling.tile_size, self._batch_size)
        with closing(batches), progress_bar(slide.path.name, len(plan.coords)) as advance:
            for tiles in batches:
                yield self.encode_tiles(tiles)
                advance(len(tiles))

    def _check_tile_size(self) -> None:
        """Many transformers take one size only: find that out before any slide is read."""
        size = self.preprocessing.tiling.tile_size
        try:
            self.encode_tiles(np.zeros((1, size, size, 3), np.uint8))
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ZooError(
                f"The encoder {self.preprocessing.encoder_name} cannot encode a tile of {size} "
                f"pixels: {error}. Change --tile-size or the encoder's resize option."
            ) from error
