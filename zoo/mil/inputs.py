"""The two things that a slide model answers for: stored features, and a slide to be encoded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from zoo.core.errors import NoTissueError
from zoo.core.progress import log
from zoo.mil.prediction import SlideView, top_tile_indices
from zoo.slides.encoding import TileEncoder
from zoo.slides.features import Bag, make_bag
from zoo.slides.records import Geometry
from zoo.slides.slide import Slide
from zoo.slides.sources import Source
from zoo.slides.tiling import TilePlan, no_tissue, write_preview

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Features:
    """One slide's features, ready for the network."""

    slide_id: str
    bag: Bag
    geometry: Geometry | None = None

    def view(self, scores: np.ndarray) -> SlideView | None:
        """The pixels for a heatmap of these `scores`, if the slide is at hand."""
        return None


@dataclass(frozen=True, kw_only=True)
class _Encoded(Features):
    slide: Slide
    plan: TilePlan
    tile_size: int

    def view(self, scores: np.ndarray) -> SlideView:
        best, extent = top_tile_indices(scores), self.plan.geometry.tile_extent
        corners = self.plan.coords[best].tolist()
        pixels = [self.slide.read(x, y, extent, self.tile_size) for x, y in corners]
        return SlideView(self.plan.overview, dict(zip(best, pixels, strict=True)))


@dataclass(frozen=True)
class TiledSlide:
    """An open slide whose tiles are planned. `preview` is a file in which to draw them."""

    source: Source
    slide: Slide
    plan: TilePlan
    preview: Path | None

    def encode(self, encoder: TileEncoder) -> Features:
        source, slide, plan = self.source, self.slide, self.plan
        if self.preview:  # here, since Matplotlib must not draw in two threads at once
            write_preview(self.preview, source.slide_id, plan)
        if not len(plan.coords):
            raise no_tissue(source.path)
        features = np.concatenate(list(encoder.encode_slide(slide, plan)))
        bag = make_bag(features, plan.coords, source.path, plan.geometry.tile_extent)
        size = encoder.preprocessing.tiling.tile_size
        return _Encoded(source.slide_id, bag, plan.geometry, slide=slide, plan=plan, tile_size=size)


@contextmanager
def encoded(
    opened: Sequence[Features | TiledSlide], encoder: Callable[[], TileEncoder]
) -> Iterator[list[Features]]:
    """The features of those of `opened` that have tissue, of which there must be one.

    The slides stay open inside the block, for their heatmaps' top tiles.
    """
    with ExitStack() as stack:
        for one in opened:
            if isinstance(one, TiledSlide):
                stack.enter_context(one.slide)
        yield with_tissue(
            lambda one: one.encode(encoder()) if isinstance(one, TiledSlide) else one, opened
        )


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
