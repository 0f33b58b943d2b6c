"""How much of a slide's tissue is out of focus, and how much lies under a marker's ink."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from zoo.slides.annotations.shapes import covered_shares
from zoo.slides.reading.slide import Slide
from zoo.slides.records import SlideQuality
from zoo.slides.tissue.colour import ink_colours, ink_over_tissue
from zoo.slides.tissue.focus import blur, squares_to_judge
from zoo.slides.tissue.morphology import close, fine_detail, grow, shrink
from zoo.slides.tissue.rules import FoundTissue, coverage

MOST_JUDGED = 256  # squares, which gives a share to within about 0.03 at any size of slide
_SQUARE_UM, _LEAST_SQUARE = 128, 32  # the second is in pixels, for a coarse scan
_LEAST_TISSUE = 0.25  # of a square
# In pixels of about a micron. Sharp lymph node is nearly all under 0.75, but a lone edge has 1.2.
_MOST_BLUR = 1.3
_INK_GRAIN_UM = 16
# A stroke is solid over the first width, which stained collagen and pigment seldom are. Tissue is
# taken to go on under a stroke of up to the second.
_THINNEST_STROKE_UM, _WIDEST_STROKE_UM = 80, 1200
# Tissue shows through ink if its detail, in a window of some cells, is over so many grey levels and
# so much of the light that the ink lets through. The mottle of ink on glass is well under both.
_DETAIL_WINDOW, _LEAST_SHOWING, _LEAST_SHOWING_SHARE = 5, 3, 0.04
# These are in grey levels, of 255. A square is mostly clear if its median is pale, and near its
# palest pixels. One with less contrast has no edges to judge.
_PALE, _NEAR_PALEST, _LEAST_CONTRAST = 190, 12, 1.5


@dataclass(frozen=True)
class QualityMap:
    """A slide's quality, and where its faults lie.

    Attributes:
        figures: What quality.csv has of it.
        blurred: The corners of the squares that are out of focus, in level-0 pixels, as (N, 2).
            On a large slide, each square goes by the nearest one that was judged.
        extent: A square's side in level-0 pixels.
        marked: A mask of the tissue under ink, which covers the overview.
    """

    figures: SlideQuality
    blurred: np.ndarray
    extent: int
    marked: np.ndarray


def measure_quality(slide: Slide, mpp: float, tissue: FoundTissue, area: Any = None) -> QualityMap:
    """Measure a slide on a grid of its own, so that the figures do not depend on a model's tiles.

    Args:
        slide: The open slide.
        mpp: Its resolution.
        tissue: Where its tissue is.
        area: A shape in level-0 pixels. Only the tissue inside it counts.
    """
    left, top, width, height = slide.bounds
    extent = min(max(round(_SQUARE_UM / mpp), _LEAST_SQUARE), width, height)
    marked = _tissue_under_ink(tissue, mpp)
    grid = extent / tissue.downsample, math.ceil(height / extent), math.ceil(width / extent)
    clear, inked = coverage(tissue.mask & ~marked, *grid), np.zeros(grid[1:])
    if marked.any():
        inked = coverage(marked, *grid)
    rows, columns = np.nonzero(clear + inked > 1e-6)
    corners = np.stack([left + columns * extent, top + rows * extent], axis=1).astype(np.int64)
    inside = 1.0 if area is None else covered_shares(area, corners, extent)
    clear, inked = clear[rows, columns] * inside, inked[rows, columns] * inside
    total = float(clear.sum() + inked.sum())
    marked_share = float(inked.sum()) / total if total else 0.0

    is_tissue = clear >= _LEAST_TISSUE
    # A square at the scan's edge is moved inside, as the white beyond it would make a sharp edge.
    squares = np.minimum(corners[is_tissue], (left + width - extent, top + height - extent))
    is_soft, is_clear = _judge_focus(slide, squares, extent, mpp)
    weights = clear[is_tissue] * ~is_clear
    soft_share = float(weights[is_soft].sum() / weights.sum()) if weights.any() else 0.0
    figures = SlideQuality(
        tissue_mm2=round(total * (extent * mpp / 1000) ** 2, 4),
        blurred_share=round(soft_share * (1 - marked_share), 4),
        marked_share=round(marked_share, 4),
    )
    return QualityMap(figures, squares[is_soft], extent, marked)


def _judge_focus(
    slide: Slide, corners: np.ndarray, extent: int, mpp: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each square is out of focus, and whether it is mostly clear, going by a sample.

    Glass and fat are clear. Their few edges tell little of the focus, so the rest speaks for them.
    """
    if not len(corners):
        return np.zeros(0, bool), np.zeros(0, bool)
    # One is drawn from each run of neighbours, since an even step could follow the grid's columns.
    runs = np.linspace(0, len(corners), min(len(corners), MOST_JUDGED) + 1).astype(int)
    sample = corners[np.random.default_rng(0).integers(runs[:-1], runs[1:])]
    is_soft, is_clear = [], []
    for squares in squares_to_judge(slide, sample, extent, extent, mpp):
        green = squares[..., 1].reshape(len(squares), -1)  # which every common stain darkens
        median, palest = np.quantile(green, [0.5, 0.95], axis=1)
        is_pale = (median > _PALE) & (palest - median < _NEAR_PALEST)
        has_edges = ~is_pale & (green.std(axis=1) >= _LEAST_CONTRAST)
        is_soft.append(has_edges & (blur(squares) > _MOST_BLUR))
        is_clear.append(is_pale)
    nearest = KDTree(sample).query(corners)[1]
    return np.concatenate(is_soft)[nearest], np.concatenate(is_clear)[nearest]


def _tissue_under_ink(tissue: FoundTissue, mpp: float) -> np.ndarray:
    """A mask of the size of the tissue's. Ink on bare glass hides nothing, and is left out."""
    step = max(1, round(_INK_GRAIN_UM / (mpp * tissue.downsample)))
    grain, found = step * mpp * tissue.downsample, tissue.mask[::step, ::step]
    image = Image.fromarray(tissue.overview.pixels).reduce(tissue.reduction * step)
    cool_or_black, red = ink_colours(image)
    reach = max(1, int(_THINNEST_STROKE_UM / grain / 2))
    # Blood has the colour of red ink, so there the tissue rule decides.
    sure = cool_or_black | (red & ~found)
    if not (cores := shrink(sure, reach)).any():
        return np.zeros_like(tissue.mask)
    solid = shrink(sure | ink_over_tissue(image), reach)
    ink = grow(ndimage.binary_propagation(cores, mask=solid), reach)
    gap = max(1, round(_WIDEST_STROKE_UM / grain / 2))
    # Without a margin of glass, the scan's edge would count as the tissue beyond a stroke.
    hidden = ink & close(np.pad(found, gap + 1), gap)[gap + 1 : -gap - 1, gap + 1 : -gap - 1]
    # A stroke along the tissue's edge has none beyond it, so there only what shows through counts.
    showing = ink & _has_detail(tissue)[::step, ::step]
    hidden |= showing & ndimage.binary_propagation(found, mask=grow(found | hidden | showing, 1))
    height, width = tissue.mask.shape
    return hidden.repeat(step, axis=0).repeat(step, axis=1)[:height, :width]


def _has_detail(tissue: FoundTissue) -> np.ndarray:
    """Where the colour that ink dims least has the detail of cells, at the size of the mask."""
    image = Image.fromarray(tissue.overview.pixels).reduce(tissue.reduction)
    brightest = np.maximum.reduce([np.asarray(plane) for plane in image.split()])
    detail, light = (
        ndimage.uniform_filter(values, _DETAIL_WINDOW, np.float32)
        for values in (fine_detail(brightest, _DETAIL_WINDOW), brightest)
    )
    return close(detail > np.maximum(_LEAST_SHOWING, _LEAST_SHOWING_SHARE * light), _DETAIL_WINDOW)
