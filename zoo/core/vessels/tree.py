"""The vessels of a mask, as smooth segments between their branch points and their ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from zoo.core.vessels.junctions import from_junction, from_tip
from zoo.core.vessels.outline import Outline
from zoo.core.vessels.paths import distances_along, length_of, smoothed

_LEAST_SMOOTHING, _SMOOTHING = 2.0, 0.3  # in pixels, and in usual widths


@dataclass(frozen=True, eq=False)
class Segment:
    """A vessel from one branch point or end to the next. Sizes are in pixels.

    Attributes:
        path: Its smooth centre line, as (N, 2) rows and columns about a pixel apart.
        width: Its mean width, away from junctions and ends.
    """

    path: np.ndarray
    width: float

    @cached_property
    def length(self) -> float:
        """The length of the centre line."""
        return length_of(self.path)

    @property
    def chord(self) -> float:
        """The straight distance between its two ends, which is 0 for a ring."""
        return length_of(self.path[[0, -1]])


@dataclass(frozen=True, eq=False)
class VesselTree:
    """The vessels of a 2-D mask, without its spurs, specks and pinholes. See `Mask.tree`.

    Attributes:
        segments: The vessels between the points below.
        branch_points: Where three or more segments meet, as (N, 2) rows and columns. A crossing
            is one such point.
        end_points: The free ends, likewise.
        loops: The number of areas that the vessels enclose.
    """

    segments: list[Segment]
    branch_points: np.ndarray
    end_points: np.ndarray
    loops: int


def trace_tree(
    outline: Outline, coords: np.ndarray, links: sparse.csr_array, nodes: np.ndarray, loops: int
) -> VesselTree:
    """Trace the mask of `outline`, which has these `loops`. The rest is for `skeleton_graph`."""
    # networkx is imported here, as most users of a mask never ask for its tree.
    from zoo.core.vessels.graph import skeleton_graph
    from zoo.core.vessels.pruning import junction_point, merge_crossings, prune

    graph = skeleton_graph(coords, links, nodes)
    prune(graph, outline)
    merge_crossings(graph, outline)
    junctions = {
        vertex: junction_point(graph, vertex, outline)
        for vertex in graph
        if graph.degree(vertex) >= 3
    }
    paths, ends = [], []
    for one, other, edge in graph.edges(data=True):
        path, is_ring = edge["path"], graph.degree(one) == 2
        for vertex in (one, other) if edge["start"] == one else (other, one):
            if vertex in junctions:
                path = from_junction(path, junctions[vertex], outline)
            elif not is_ring:
                path = from_tip(path, outline)
                ends.append(path[0])
            path = path[::-1]
        paths.append(
            smoothed(path, max(_LEAST_SMOOTHING, _SMOOTHING * outline.usual_width), is_ring)
        )
    segments = [Segment(*parts) for parts in zip(paths, _widths(paths, outline), strict=True)]
    branch_points = np.reshape(list(junctions.values()), (-1, 2))
    return VesselTree(segments, branch_points, np.reshape(ends, (-1, 2)), loops)


def _widths(paths: Sequence[np.ndarray], outline: Outline) -> list[float]:
    """Each path's area over its length, which is true at any slant and finer than a pixel."""
    if not paths:
        return []
    points, pixels = np.concatenate(paths), np.argwhere(outline.pixels)
    radii = outline.radius(points)
    distances, nearest = KDTree(points).query(pixels)
    is_own = distances <= 2 * radii[nearest] + 1  # the others are of spurs and specks
    areas = np.bincount(nearest[is_own], minlength=len(points))
    cuts, widths = np.cumsum([len(path) for path in paths])[:-1], []
    for path, area, radius in zip(paths, np.split(areas, cuts), np.split(radii, cuts), strict=True):
        along = distances_along(path)
        is_clear = (along > 2 * radius[0]) & (along[-1] - along > 2 * radius[-1])
        is_clear[[0, -1]] = False
        length = np.gradient(along)[is_clear].sum()
        is_long = length > 2 * np.median(radius)
        widths.append(float(area[is_clear].sum() / length if is_long else 2 * np.median(radius)))
    return widths
