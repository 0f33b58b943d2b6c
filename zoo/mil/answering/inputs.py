"""The two things that a slide model answers for: stored features, and a slide to be encoded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from zoo.core.errors import NoTissueError, ZooError
from zoo.core.progress import log
from zoo.mil.answering.prediction import SlideView
from zoo.mil.answering.shared_tiles import SharedTiles
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import Bag, make_bag
from zoo.slides.reading.slide import Overview, Slide
from zoo.slides.records import Geometry, SlideQuality
from zoo.slides.sources import Source
from zoo.slides.tile_scores import TileScores
from zoo.slides.tiling.plan import no_tissue

Item = TypeVar("Item")
Result = TypeVar("Result")
_SHOWN_SIDE = 256  # pixels of a top tile, where the features do not say what the encoder saw


@dataclass(frozen=True)
class Features:
    """One slide's features, ready for the network."""

    slide_id: str
    bag: Bag
    geometry: Geometry | None = None
    slide: Source | None = None  # where its pixels are, if they are at hand
    quality: SlideQuality | None = None  # if it was measured

    def view(self, tiles: TileScores) -> SlideView | None:
        """The pixels for a heatmap of these `tiles`, if the slide is at hand."""
        if self.slide is None or tiles.coords is None:
            return None
        try:
            with Slide(self.slide.path) as slide:
                placed = tiles.placed_on(slide, None)
                return _view(slide, slide.overview(), placed, _SHOWN_SIDE, {})
        except ZooError as error:  # the answer does not depend on the slide
            log.warning("The heatmap of %s has no tissue under it. %s", self.slide_id, error)
            return None


@dataclass(frozen=True, kw_only=True)
class _Encoded(Features):
    opened: SharedTiles
    tile_size: int

    def view(self, tiles: TileScores) -> SlideView:
        opened = self.opened
        return _view(opened.slide, opened.plan.overview, tiles, self.tile_size, opened.shown)


def _view(
    slide: Slide, overview: Overview, tiles: TileScores, size: int, read: dict[int, np.ndarray]
) -> SlideView:
    """The top tiles are added to those that other models have already `read`."""
    corners, extent = tiles.squares()
    best = {name: tiles.heat(name).top_tiles() for name in tiles.scores}
    for at in {at for places in best.values() for at in places} - read.keys():
        read[at] = slide.read_near(corners[at], extent, size)
    pixels = {name: {at: read[at] for at in best[name]} for name in best}
    return SlideView(overview, pixels, slide.bounds)


@dataclass(frozen=True)
class TiledSlide:
    """An open slide whose tiles are planned.

    Attributes:
        source: The slide.
        tiles: Its tiles.
        encoder: Gives the encoder, which is built on first use.
        preview: A file in which to draw the tiles.
        is_shared: Whether other models use the slide too, so that it must stay open.
    """

    source: Source
    tiles: SharedTiles
    encoder: Callable[[], TileEncoder]
    preview: Path | None
    is_shared: bool

    def encode(self) -> Features:
        source, plan = self.source, self.tiles.plan
        encoder = self.encoder()
        if self.preview:  # here, since Matplotlib must not draw in two threads at once
            self.tiles.write_preview(self.preview, source.slide_id)
        if not len(plan.coords):
            raise no_tissue(source.path)
        features = self.tiles.features(encoder)
        return _Encoded(
            source.slide_id,
            make_bag(features, plan.coords, source.path, plan.geometry.tile_extent),
            plan.geometry,
            quality=plan.quality.figures,
            opened=self.tiles,
            tile_size=encoder.preprocessing.tiling.tile_size,
        )


@contextmanager
def encoded(opened: Sequence[Features | TiledSlide]) -> Iterator[list[Features]]:
    """The features of those of `opened` that have tissue, of which there must be one.

    The slides stay open inside the block, for their heatmaps' top tiles.
    """
    with ExitStack() as stack:
        for one in opened:
            if isinstance(one, TiledSlide) and not one.is_shared:
                stack.enter_context(one.tiles.slide)
        yield with_tissue(lambda one: one.encode() if isinstance(one, TiledSlide) else one, opened)


def with_tissue(read: Callable[[Item], Result], slides: Sequence[Item]) -> list[Result]:
    """`read` each of one bag's `slides`. Having no tissue is an error only if none has any."""
    results, empty = [], []
    for slide in slides:
        try:
            results.append(read(slide))
        except NoTissueError as error:
            empty.append(error)
    if not results:
        raise empty[0]
    for fault in empty:
        log.warning("Left out of its patient's bag: %s", fault)
    return results
