"""Stored features, made ready for a model: placed on their slide, and kept to marked regions."""

from contextlib import suppress
from dataclasses import replace

from zoo.core.errors import NoTissueError, ZooError
from zoo.mil.answering.inputs import Features
from zoo.slides.annotations.marking import marked_area
from zoo.slides.annotations.shapes import covered_shares
from zoo.slides.features.bags import Bag
from zoo.slides.reading.resolution import known_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.records import Geometry, Tiling
from zoo.slides.sources import Source


def stored_features(source: Source, bag: Bag, slide_mpp: float | None) -> Features:
    """The `bag` that was read from `source`. `slide_mpp` is as `--slide-mpp`."""
    geometry, mpp = bag.record.geometry if bag.record else None, source.mpp or slide_mpp
    bounds, size = geometry.bounds if geometry else None, None
    if source.slide:
        with suppress(ZooError), Slide(source.slide.path) as slide:  # the heatmap reports a fault
            mpp = source.mpp or source.slide.mpp or known_mpp(slide, slide_mpp)
            bounds, size = bounds or slide.bounds, slide.dimensions
    bag = bag.in_pixels(mpp)
    if not geometry and bounds and mpp and bag.tile_extent:
        geometry = Geometry(mpp=mpp, bounds=bounds, tile_extent=round(bag.tile_extent))
    if source.marking:
        if bag.coords is None or bag.tile_extent is None or bag.in_microns:
            remedy = " Give --slides or --slide-mpp." if bag.in_microns else ""
            raise ZooError(
                f"{source.path} has no coordinates in pixels, so annotations cannot be laid on it."
                + remedy
            )
        shares = covered_shares(marked_area(source, bounds, size), bag.coords, bag.tile_extent)
        tiling = bag.record.preprocessing.tiling if bag.record else Tiling()
        if not (kept := shares >= tiling.min_tissue - 1e-6).any():
            raise NoTissueError(f"No tile of {source.path} lies far enough in the marked regions.")
        bag = replace(bag, features=bag.features[kept], coords=bag.coords[kept])
    quality = bag.record.quality if bag.record else None
    return Features(source.slide_id, bag, geometry, source.slide, quality)
