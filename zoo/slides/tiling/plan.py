"""Which tiles of a slide to take, and reading them ahead of their use."""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core import limits
from zoo.core.ahead import ahead
from zoo.core.errors import NoTissueError, ZooError
from zoo.core.numbers.units import Mpp
from zoo.core.progress import log
from zoo.render.preview import Faults, save_preview
from zoo.slides.annotations.marking import marked_area
from zoo.slides.annotations.shapes import covered_shares
from zoo.slides.reading.resolution import resolve_mpp
from zoo.slides.reading.slide import Overview, Slide
from zoo.slides.records import Geometry, Tiling
from zoo.slides.resizing.by_pillow import Resize
from zoo.slides.resizing.by_torch import by_torch
from zoo.slides.sources import Source
from zoo.slides.tissue.focus import in_focus
from zoo.slides.tissue.quality import QualityMap, measure_quality
from zoo.slides.tissue.rules import FoundTissue, coverage, doubt_about, tissue_mask

_MOST_ENLARGEMENT = 1.25  # scanners of one magnification differ by less than this factor


@dataclass(frozen=True)
class TilePlan:
    coords: np.ndarray  # (N, 2): x and y of each top-left corner in level 0, row by row
    geometry: Geometry
    tissue: FoundTissue
    quality: QualityMap
    doubt: str = ""  # why the tiles that were kept are hard to believe

    @property
    def overview(self) -> Overview:
        return self.tissue.overview


class SlideTiler:
    """An open slide that plans any number of tilings, from one overview.

    The caller closes its `slide`.

    Args:
        source: The slide.
        icc: Convert its colours to sRGB by its profile.
        slide_mpp: The resolution to assume if the slide states none.
    """

    def __init__(self, source: Source, icc: bool, slide_mpp: float | None) -> None:
        with ExitStack() as close_on_error:
            self.slide = slide = close_on_error.enter_context(Slide(source.path))
            slide.check_is_whole()
            self._mpp = resolve_mpp(slide, override=source.mpp, fallback=slide_mpp)
            if icc:
                slide.use_icc_profile()
            marking = source.marking
            self._area = marked_area(source, slide.bounds, slide.dimensions) if marking else None
            close_on_error.pop_all()
        self._is_all_tissue = bool(marking and marking.as_tissue)
        self._last: TilePlan | None = None

    def plan(self, tiling: Tiling, *, warn: bool = True) -> TilePlan:
        """Find the tiles. Unless told to `warn`, the caller reports the plan's doubt."""
        if self._is_all_tissue:
            tiling = tiling.model_copy(update={"tissue": "all"})
        self._last = plan = plan_tiles(self.slide, self._mpp, tiling, self._area, self._last)
        if plan.doubt and warn:
            log.warning("%s: %s", self.slide.path, plan.doubt)
        return plan


def open_tiled(
    source: Source,
    tiling: Tiling,
    slide_mpp: float | None,
    preview: Path | None = None,
    *,
    warn: bool = True,
) -> tuple[Slide, TilePlan]:
    """Open a slide and find its tiles. The caller closes the slide.

    It is left open because opening a plain image decodes it, which should happen only once.

    Args:
        source: The slide.
        tiling: How tiles are cut and which are kept.
        slide_mpp: The resolution to assume if the slide states none.
        preview: A file in which to draw the tiles that are kept.
        warn: Log the plan's doubt. Without it, the caller reports that.
    """
    tiler = SlideTiler(source, tiling.icc, slide_mpp)
    with ExitStack() as close_on_error:
        close_on_error.enter_context(tiler.slide)
        plan = tiler.plan(tiling, warn=warn)
        if preview:
            write_preview(preview, source.slide_id, plan)
        close_on_error.pop_all()
    return tiler.slide, plan


def write_preview(path: Path, title: str, plan: TilePlan) -> None:
    """Draw the tiles of `plan` on the slide's overview, under `title`, and save it at `path`."""
    geometry, overview = plan.geometry, plan.overview
    corners = (plan.coords - geometry.bounds[:2]) / overview.downsample
    side, mpp = geometry.tile_extent / overview.downsample, geometry.mpp * overview.downsample
    quality, figures = plan.quality, plan.quality.figures
    faults = Faults(
        blurred=(quality.blurred - geometry.bounds[:2]) / overview.downsample,
        side=quality.extent / overview.downsample,
        marked=quality.marked,
        caption=f"{figures.tissue_mm2:.3g} mm² of tissue: {figures.blurred_share:.0%} blurred "
        f"(orange), {figures.marked_share:.0%} under ink (cyan)",
    )
    save_preview(path, overview.pixels, corners, side, mpp, title, faults)


def no_tissue(path: Path) -> NoTissueError:
    """The error for the slide at `path`, if none of its tiles was kept."""
    return NoTissueError(
        f"No tissue was found in {path}. If it has some, keep every tile, as "
        "`zoo extract --tissue all` and `zoo predict --tissue all` do."
    )


def plan_tiles(
    slide: Slide, slide_mpp: Mpp, tiling: Tiling, area: Any = None, earlier: TilePlan | None = None
) -> TilePlan:
    """Choose the tiles that hold enough tissue, on a grid from the scanned area's corner.

    Args:
        slide: The open slide.
        slide_mpp: Its resolution.
        tiling: How tiles are cut and which are kept.
        area: A shape in level-0 pixels. As much of a tile must lie in it as must be tissue.
        earlier: Another plan for this slide and area, so that nothing is read or found twice.
    """
    left, top, width, height = slide.bounds
    extent = max(1, round(tiling.tile_size * tiling.mpp / slide_mpp))
    if min(width, height) < extent:
        raise ZooError(
            f"{slide.path} is {width} x {height} pixels, smaller than one tile "
            f"({extent} pixels at its {slide_mpp:.3g} µm a pixel). Check its resolution."
        )
    cut = f"{slide.path}, in tiles of {extent} pixels,"
    limits.GRID_TILES.check((height // extent) * (width // extent), cut)
    if slide_mpp > _MOST_ENLARGEMENT * tiling.mpp and not tiling.enlarge:
        raise ZooError(
            f"{slide.path} has {slide_mpp:.3g} µm a pixel, and tiles of {tiling.mpp:.3g} are "
            "wanted. Enlarged so much, they would lack the detail that an encoder looks at. Scan "
            "it more finely, or cut coarser tiles. To enlarge it all the same, use "
            "`zoo extract --enlarge`, `zoo tiles --enlarge`, `tiling.enlarge: true` in a recipe "
            "or, with a trained model, `zoo predict --assume-compatible`."
        )
    if earlier and earlier.tissue.rule == tiling.tissue:
        tissue = earlier.tissue
    else:
        overview = earlier.overview if earlier else slide.overview()
        found = tissue_mask(overview.pixels, slide_mpp * overview.downsample, tiling.tissue)
        tissue = FoundTissue(overview, tiling.tissue, *found)
    shares = coverage(tissue.mask, extent / tissue.downsample, height // extent, width // extent)
    kept = shares >= tiling.min_tissue - 1e-6
    rows, columns = np.nonzero(kept)
    limits.BAG_TILES.check(len(rows), cut)
    coords = np.stack([left + columns * extent, top + rows * extent], axis=1).astype(np.int64)
    doubt = "" if tiling.tissue == "all" else doubt_about(kept, extent * slide_mpp)
    if area is not None:
        coords = coords[covered_shares(area, coords, extent) >= tiling.min_tissue - 1e-6]
        doubt = "" if len(coords) else "No tile of tissue lies far enough in the marked regions."
    if tiling.skip_blurred:
        sharp = in_focus(slide, coords, extent, tiling.tile_size, slide_mpp)
        if sharp.sum() < len(coords) / 2:
            doubt = f"{(~sharp).sum():,} of {len(coords):,} tiles were left out as out of focus."
        coords = coords[sharp]
    geometry = Geometry(mpp=slide_mpp, bounds=slide.bounds, tile_extent=extent)
    if doubt:
        doubt += " Look at its preview."
    if earlier and earlier.tissue is tissue:
        quality = earlier.quality
    else:
        quality = measure_quality(slide, slide_mpp, tissue, area)
    return TilePlan(coords, geometry, tissue, quality, doubt)


def read_tiles(
    slide: Slide,
    plan: TilePlan,
    size: int,
    batch_size: int,
    threads: int = 4,
    resize: Resize | None = by_torch,
) -> Generator[np.ndarray, None, None]:
    """Yield batches of uint8 (B, size, size, 3), reading later ones while the caller uses this.

    Args:
        slide: The open slide.
        plan: The tiles to read.
        size: The side to which tiles are resized.
        batch_size: The number of tiles in a batch.
        threads: The number of batches read at the same time.
        resize: As in `Slide.reader`.
    """
    corners = plan.coords.tolist()
    read = slide.reader(corners, plan.geometry.tile_extent, size, resize)
    starts = range(0, len(corners), batch_size)
    batches = (corners[start : start + batch_size] for start in starts)
    return ahead(read, batches, threads)
