"""One slide's tiles, which are read once for all the models that want them."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.files import atomic_write
from zoo.core.sharing import Shared
from zoo.slides.encoding.tile_encoder import TileEncoder, encode_together
from zoo.slides.reading.slide import Slide
from zoo.slides.records import Tiling
from zoo.slides.sources import Source
from zoo.slides.tiling.plan import SlideTiler, TilePlan, open_tiled, write_preview


class SharedTiles:
    """The tiles of a `plan` on an open `slide`. Each encoder that is expected encodes them once."""

    def __init__(self, slide: Slide, plan: TilePlan) -> None:
        self.slide, self.plan = slide, plan
        self._expected: list[Callable[[], TileEncoder]] = []
        self._features: dict[TileEncoder, np.ndarray] = {}
        self._preview: Path | None = None
        self.shown: dict[int, np.ndarray] = {}  # the top tiles of heatmaps, by their positions

    def expect(self, encoder: Callable[[], TileEncoder]) -> None:
        """Have this `encoder` take the tiles too, whenever they are first read."""
        self._expected.append(encoder)

    def features(self, encoder: TileEncoder) -> np.ndarray:
        """The tiles as this `encoder` encodes them, as (N, D)."""
        waiting, self._expected = self._expected, []
        with suppress(ZooError):  # each then encodes alone, which shows the one at fault
            if len(encoders := list(dict.fromkeys(build() for build in waiting))) > 1:
                encoded = encode_together(encoders, self.slide, self.plan)
                self._features |= dict(zip(encoders, encoded, strict=True))
        if encoder not in self._features:
            batches = list(encoder.encode_slide(self.slide, self.plan))
            self._features[encoder] = np.concatenate(batches)
        return self._features[encoder]

    def write_preview(self, path: Path, title: str) -> None:
        """Draw the tiles at `path`, or copy the picture that another model has drawn."""
        if self._preview is None:
            write_preview(path, title, self.plan)
            self._preview = path
        else:
            with atomic_write(path) as temporary:
                shutil.copyfile(self._preview, temporary)


def open_tiles(
    source: Source, tiling: Tiling, slide_mpp: float | None, shared: Shared | None
) -> SharedTiles:
    """Open a slide and plan its tiles, as far as that is not already `shared`."""
    if shared is None:
        return SharedTiles(*open_tiled(source, tiling, slide_mpp))

    def open_slide() -> SlideTiler:
        opened = SlideTiler(source, tiling.icc, slide_mpp)
        shared.enter_context(opened.slide)
        return opened

    tiler = shared.once(("slide", source, tiling.icc, slide_mpp), open_slide)
    key = "tiles", tiler, tiling.model_dump_json()
    return shared.once(key, lambda: SharedTiles(tiler.slide, tiler.plan(tiling)))
