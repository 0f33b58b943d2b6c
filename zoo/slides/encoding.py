"""Running an encoder over tiles."""

from collections.abc import Generator
from contextlib import closing, nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import PluginRecord
from zoo.core.ahead import ahead
from zoo.core.device import is_out_of_memory, pinned, send
from zoo.core.errors import ZooError
from zoo.core.progress import log, progress_bar
from zoo.registry.build import build
from zoo.slides.records import Precision, Preprocessing, Tiling
from zoo.slides.slide import Slide
from zoo.slides.tiling import TilePlan, read_tiles


class TileEncoder:
    """An encoder plugin on a device, with the tiling that feeds it.

    Args:
        plugin: The encoder and its options.
        tiling: How its tiles are cut.
        device: Where it runs.
        precision: "auto" means bfloat16 if both the encoder and the GPU support it.
    """

    def __init__(
        self,
        plugin: PluginRecord,
        tiling: Tiling,
        device: torch.device,
        precision: Precision = "auto",
    ) -> None:
        self._encoder: Encoder = build("encoder", plugin).eval().to(device)
        self._encoder.optimize_for_inference()
        self._device = device
        self._in_bfloat16 = _uses_bfloat16(self._encoder, device, precision)
        record = self._encoder.record
        self.preprocessing = Preprocessing(tiling=tiling, plugin=plugin, encoder=record)
        side = max(record.resize or 0, tiling.tile_size)
        self._batch_size = max(1, _batch_pixels(device) // side**2)
        self._check_tile_size()
        self._warn_of_another_scale()

    def encode_tiles(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W, 3) -> float32 (N, D)."""
        features = np.empty((len(tiles), self.preprocessing.encoder.dim), np.float32)
        size = self._batch_size
        for start in range(0, len(tiles), size):
            batch = torch.from_numpy(np.array(tiles[start : start + size], order="C"))
            features[start : start + size] = self._encode(batch)
        return features

    def encode_slide(self, slide: Slide, plan: TilePlan) -> Generator[np.ndarray, None, None]:
        """Yield the features of the tiles of `slide` that are in `plan`, a batch at a time."""
        size = self.preprocessing.tiling.tile_size
        # Reading is never the bottleneck for a CPU encoder, but a GPU needs many readers.
        readers = 2 if self._device.type == "cpu" else min(8, max(2, torch.get_num_threads()))
        with (
            closing(read_tiles(slide, plan, size, self._batch_size, readers)) as read,
            closing(ahead(partial(pinned, device=self._device), read)) as batches,
            progress_bar(slide.path.name, len(plan.coords)) as advance,
        ):
            for tiles in batches:
                yield self._encode(tiles)
                advance(len(tiles))

    def _encode(self, tiles: Tensor) -> np.ndarray:
        """Encode `tiles`. If the device runs out of memory, halve the batch size for good."""
        while True:
            try:
                return np.concatenate(list(map(self._forward, tiles.split(self._batch_size))))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Retry outside `except`, because the error keeps the failed pass's tensors alive.
            if (failed := min(self._batch_size, len(tiles))) == 1:
                raise ZooError(
                    f"{self._device} has too little free memory to encode one tile. Stop what else "
                    "uses it, or try --device cpu."
                )
            self._batch_size = failed // 2
            log.warning("Out of memory: going on with %d tiles a batch.", self._batch_size)

    @torch.inference_mode()
    def _forward(self, tiles: Tensor) -> np.ndarray:
        """Tiles travel as uint8, a quarter of the bytes, and are normalised on the device."""
        autocast = self._in_bfloat16 and torch.autocast(self._device.type, torch.bfloat16)
        with autocast or nullcontext():
            return self._encoder(send(tiles, self._device)).float().cpu().numpy()

    def _warn_of_another_scale(self) -> None:
        size, mpp = self._encoder.trained_on
        tiling = self.preprocessing.tiling
        if size not in (None, tiling.tile_size) or abs((mpp or tiling.mpp) / tiling.mpp - 1) > 0.1:
            log.warning(
                "The encoder learned from other tiles than these of %d pixels at %g µm. "
                "For its best features, give --tile-size %s.",
                *(tiling.tile_size, tiling.mpp, f"{size} --mpp {mpp:g}" if mpp else size),
            )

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


def _uses_bfloat16(encoder: Encoder, device: torch.device, precision: Precision) -> bool:
    if precision == "auto" and encoder.allows_bfloat16 and device.type == "cuda":
        with torch.cuda.device(device):  # torch answers for the current GPU
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return precision == "bfloat16"


def _batch_pixels(device: torch.device) -> int:
    """Pixels in a batch: few enough to stay in a CPU's cache, or enough to keep a GPU busy."""
    if device.type == "cuda":
        return min(2**24, torch.cuda.get_device_properties(device).total_memory // 2**11)
    return 2**17 if device.type == "cpu" else 2**22
