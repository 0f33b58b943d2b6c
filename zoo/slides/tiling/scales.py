"""The coarser tiles that lie around a slide's tiles, as in DSMIL (Li et al. 2021)."""

from dataclasses import replace

import numpy as np

from zoo.slides.tiling.plan import TilePlan


def surrounding(plan: TilePlan, factor: int) -> tuple[TilePlan, np.ndarray]:
    """The plan of the tiles that are `factor` times as wide, and the one that each tile lies in.

    Both grids start at the scanned area's corner, so a tile lies wholly in one coarser tile. That
    one is taken however little tissue it has, and is white where it overhangs the slide.
    """
    geometry = plan.geometry
    origin, extent = np.array(geometry.bounds[:2]), factor * geometry.tile_extent
    cells = (plan.coords - origin) // extent
    rows_first, places = np.unique(cells[:, ::-1], axis=0, return_inverse=True)
    coarser = geometry.model_copy(update={"tile_extent": extent})
    coords = origin + rows_first[:, ::-1] * extent
    return replace(plan, coords=coords, geometry=coarser), places.reshape(-1)
