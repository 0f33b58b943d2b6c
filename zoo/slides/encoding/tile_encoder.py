"""Running an encoder over tiles."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.encoder import Encoder
from zoo.contracts.probe import made_up_tile
from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.core.ahead import ahead
from zoo.core.device import has_native_bfloat16, is_out_of_memory, pinned, place, send
from zoo.core.errors import ZooError
from zoo.core.progress import log, progress_bar
from zoo.registry.build import build
from zoo.slides.encoding.graph_cache import cache_graph, cached_graph
from zoo.slides.encoding.int8 import quantize
from zoo.slides.encoding.joined_scales import join_scales
from zoo.slides.encoding.onnx_encoder import OnnxEncoder, export
from zoo.slides.reading.slide import Slide
from zoo.slides.records import Arithmetic, Precision, Preprocessing, Tiling
from zoo.slides.resizing.by_pillow import is_one_step
from zoo.slides.resizing.by_torch import by_torch, on_device
from zoo.slides.tiling.plan import TilePlan, read_tiles
from zoo.slides.tiling.scales import surrounding

_HALF_TYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}
_PIXELS_READ_TOGETHER = 2**22


class TileEncoder:
    """An encoder plugin on a device, with the tiling that feeds it.

    Args:
        plugin: The encoder and its options.
        tiling: How its tiles are cut.
        device: Where it runs.
        precision: "auto" means the half precision that the encoder allows on a GPU, and otherwise
            float32. "int8" runs on the CPU, whatever the device.
        built: The encoder itself, if it is at hand and need not be built. It is changed in place.
        recorded: The encoder as a model recorded it. On a CPU, its graph is then kept in the
            user's cache, from which it is taken the next time.
    """

    def __init__(
        self,
        plugin: PluginRecord,
        tiling: Tiling,
        device: torch.device,
        precision: Precision = "auto",
        built: Encoder | None = None,
        recorded: EncoderRecord | None = None,
    ) -> None:
        if (int8 := precision == "int8") and device.type != "cpu":
            log.warning("int8 runs on the CPU, so the encoder leaves %s unused.", device)
            device = torch.device("cpu")
        self._device = device
        wanted, graph = None, None
        if recorded and device.type == "cpu" and precision in ("auto", "float32"):
            wanted = Preprocessing(tiling=tiling, plugin=plugin, encoder=recorded)
            graph = cached_graph(wanted)
        self.precision: Arithmetic = "float32"
        self._onnx = OnnxEncoder(graph) if graph else None
        if graph and wanted:
            self.preprocessing = wanted
        else:
            encoder: Encoder = build("encoder", plugin) if built is None else built
            self._encoder = place(encoder.eval(), device)
            self._encoder.optimize_for_inference()
            self.precision = _arithmetic(self._encoder, device, precision)
            self.preprocessing = Preprocessing(
                tiling=tiling, plugin=plugin, encoder=self._encoder.record, int8=int8
            )
        self._half = _HALF_TYPES.get(self.precision)
        side = max(self.preprocessing.encoder.resize or 0, tiling.tile_size)
        self._batch_size = max(1, _batch_pixels(device) // side**2)
        if not graph:
            self._onnx = self._in_onnx(*self._try_one_tile())
            if self._onnx and self.preprocessing == wanted:
                cache_graph(self.preprocessing, self._onnx.graph)
        if self._onnx:  # each thread has a batch of its own
            self._batch_size = max(1, self._batch_size // 2)

    def encode_tiles(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W, 3) -> float32 (N, D)."""
        features = np.empty((len(tiles), self.preprocessing.encoder.dim), np.float32)
        size = self._batch_size
        starts = range(0, len(tiles), size)
        batches = (np.array(tiles[start : start + size], order="C") for start in starts)
        with closing(self._encode_batches(batches)) as encoded:
            for start, batch in zip(starts, encoded, strict=True):
                features[start : start + size] = batch
        return features

    def encode_slide(self, slide: Slide, plan: TilePlan) -> Generator[np.ndarray, None, None]:
        """Yield the features of the tiles of `slide` that are in `plan`, a batch at a time.

        If the tiling has coarser resolutions, the features of those tiles follow in each row.
        """
        factors = self.preprocessing.tiling.factors
        return join_scales(partial(self._encode_one_scale, slide), plan, factors)

    def _encode_one_scale(self, slide: Slide, plan: TilePlan) -> Generator[np.ndarray, None, None]:
        tiling, on_cpu = self.preprocessing.tiling, self._device.type == "cpu"
        size, count = tiling.tile_size, self._batch_size
        side = slide.stored_side(plan.geometry.tile_extent, size)
        # A GPU resizes for its readers, which are its bottleneck. A colour profile is applied after
        # resizing, and by the readers, so then they do both.
        resizes = not (on_cpu or tiling.icc or side == size) and is_one_step(side, size)
        if resizes:  # larger tiles travel in smaller batches, so that they take no more memory
            count = max(1, min(count, round(count * (size / side) ** 2)))
        readers = min(8, max(2, torch.get_num_threads() // (4 if on_cpu else 1)))
        batches = read_tiles(slide, plan, size, count, readers, None if resizes else by_torch)
        with (
            closing(batches),
            closing(self._encode_batches(batches, side if resizes else None)) as encoded,
            progress_bar(slide.path.name, len(plan.coords)) as advance,
        ):
            for features in encoded:
                yield features
                advance(len(features))

    def _encode_batches(
        self, batches: Iterable[np.ndarray], side: float | None = None
    ) -> Generator[np.ndarray, None, None]:
        """Yield each batch's features. If `side` is given, tiles are first resized from it."""
        if self._onnx:
            yield from ahead(self._onnx, batches, torch.get_num_threads())
            return
        with closing(ahead(partial(pinned, device=self._device), batches)) as tensors:
            for tiles in tensors:
                yield self._encode(tiles, side)

    def _encode(self, tiles: Tensor, side: float | None = None) -> np.ndarray:
        """Encode `tiles`. If the device runs out of memory, halve the batch size for good."""
        while True:
            try:
                parts = tiles.split(self._batch_size)
                return np.concatenate([self._forward(part, side) for part in parts])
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
    def _forward(self, tiles: Tensor, side: float | None) -> np.ndarray:
        """Tiles travel as uint8, a quarter of the bytes, and are normalised on the device."""
        tiles = send(tiles, self._device)
        if side:
            tiles = on_device(tiles, side, self.preprocessing.tiling.tile_size)
        with torch.autocast(self._device.type, self._half) if self._half else nullcontext():
            features: np.ndarray = self._encoder(tiles).float().cpu().numpy()
        if self.precision == "float16" and not np.isfinite(features).all():
            raise ZooError(
                f"The encoder {self.preprocessing.encoder_name} overflows in float16. Use "
                "`zoo extract --precision float32` or `zoo predict --precision float32`."
            )
        return features

    def _try_one_tile(self) -> tuple[np.ndarray, np.ndarray]:
        """A made-up tile and its features. It shows early if a transformer needs another size."""
        size = self.preprocessing.tiling.tile_size
        tile = made_up_tile(size)
        try:
            return tile, self._encode(torch.from_numpy(tile))
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ZooError(
                f"The encoder {self.preprocessing.encoder_name} cannot encode a tile of {size} "
                f"pixels: {error}. Change the tiles' size, or the encoder's resize option."
            ) from error

    def _in_onnx(self, tile: np.ndarray, features: np.ndarray) -> OnnxEncoder | None:
        """The encoder in ONNX Runtime, if that suits it and gives `tile` the same `features`."""
        exported = None
        if self._encoder.suits_onnx and self._device.type == "cpu" and not self._half:
            exported = export(self._encoder, tile, features)
        if self.precision != "int8":
            return exported
        if not exported:
            raise ZooError(
                f"There is no {self.preprocessing.encoder_name}: int8 is for encoders that run in "
                "ONNX Runtime, such as ResNets. Leave out the precision."
            )
        return OnnxEncoder(quantize(exported.graph, tile.shape[1]))


def encode_together(
    encoders: Sequence[TileEncoder], slide: Slide, plan: TilePlan
) -> list[np.ndarray]:
    """Read the tiles in `plan` once, and give the (N, D) features of each of the `encoders`.

    They must have one tiling.
    """
    joined = _one_scale_together(encoders, slide, plan)
    for factor in encoders[0].preprocessing.tiling.factors:
        around, places = surrounding(plan, factor)
        pairs = zip(joined, _one_scale_together(encoders, slide, around), strict=True)
        joined = [np.hstack([finer, coarser[places]]) for finer, coarser in pairs]
    return joined


def _one_scale_together(
    encoders: Sequence[TileEncoder], slide: Slide, plan: TilePlan
) -> list[np.ndarray]:
    size = encoders[0].preprocessing.tiling.tile_size
    count, parts = max(1, _PIXELS_READ_TOGETHER // size**2), []
    with (
        closing(read_tiles(slide, plan, size, count, threads=2)) as batches,
        progress_bar(slide.path.name, len(plan.coords)) as advance,
    ):
        for tiles in batches:
            parts.append([encoder.encode_tiles(tiles) for encoder in encoders])
            advance(len(tiles))
    return [np.concatenate(own) for own in zip(*parts, strict=True)]


def _arithmetic(encoder: Encoder, device: torch.device, precision: Precision) -> Arithmetic:
    if precision != "auto":
        return precision
    if device.type != "cuda":
        return "float32"
    if encoder.allows_bfloat16 and has_native_bfloat16(device):
        return "bfloat16"
    return "float16" if encoder.allows_float16 else "float32"


def _batch_pixels(device: torch.device) -> int:
    """Pixels in a batch: few enough to stay in a CPU's cache, or enough to keep a GPU busy."""
    if device.type == "cuda":
        return min(2**24, torch.cuda.get_device_properties(device).total_memory // 2**11)
    return 2**17 if device.type == "cpu" else 2**22
