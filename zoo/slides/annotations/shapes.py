"""Turning outlines, as people draw them, into valid areas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

UNNAMED = "annotated"
_EXCLUSIONS = {"_2", "exclusion", "exclusions", "exclude", "excluded", "ignore", "ignore*"}


@dataclass(frozen=True)
class Annotation:
    """One marked area.

    Attributes:
        name: Its class, such as "tumor".
        shape: A valid shapely Polygon or MultiPolygon in level-0 pixels, less what is excluded.
    """

    name: str
    shape: Any


def enclosed(points: Any) -> Any:
    """The area inside the outline through `points`, (N, 2). It is empty for a point or a line.

    Where an outline crosses itself, all that it winds round is inside. So a stroke that overshoots
    its start leaves no hole, and a ring that is drawn in one stroke keeps its hole.
    """
    ring = np.asarray(points, np.float64)
    if len(ring) < 3:
        return shapely.Polygon()
    if ring.ndim != 2 or ring.shape[1] < 2 or not np.isfinite(ring).all():
        raise ValueError("an outline has a point that is not a pair of numbers")
    ring = np.vstack([ring[:, :2], ring[:1, :2]])
    if (polygon := shapely.Polygon(ring)).is_valid:
        return polygon
    strokes = shapely.get_parts(shapely.union_all(shapely.LineString(ring)))
    faces = shapely.get_parts(shapely.polygonize(strokes))
    return joined(face for face in faces if _turns(ring, face.representative_point()))


def joined(shapes: Iterable[Any]) -> Any:
    """The union of `shapes`, which is empty if there are none."""
    return shapely.union_all(list(shapes))


def is_exclusion(name: str) -> bool:
    """Whether areas of the class `name` are to be cut out of the others."""
    return name.casefold() in _EXCLUSIONS


def cut_out(annotations: Sequence[Annotation], exclusions: Sequence[Any]) -> list[Annotation]:
    """What is left of the `annotations` outside the shapes in `exclusions`."""
    tree, left = shapely.STRtree(exclusions), []
    for annotation in annotations:
        shape = annotation.shape
        if len(overlapping := tree.query(shape, "intersects")):
            shape = shape.difference(joined(tree.geometries[overlapping]))
        if shape.area > 0:
            left.append(Annotation(annotation.name, shape))
    return left


def of_classes(annotations: Sequence[Annotation], names: Sequence[str]) -> list[Annotation]:
    """The `annotations` of these classes, in any case. With no `names`, all of them."""
    wanted = {name.casefold() for name in names}
    return [one for one in annotations if not wanted or one.name.casefold() in wanted]


def covered_shares(area: Any, corners: np.ndarray, side: float) -> np.ndarray:
    """The share of each square, given by its top-left corner, that lies in the valid `area`."""
    squares = shapely.box(*corners.T, *(corners + side).T)
    shapely.prepare(parts := shapely.get_parts(area))
    of_part, of_square = shapely.STRtree(squares).query(parts, "intersects")
    shares = np.ones(len(of_square))
    # Only the squares on an edge need the costly intersection.
    cut = ~shapely.contains(parts[of_part], squares[of_square])
    pieces = shapely.intersection(parts[of_part[cut]], squares[of_square[cut]])
    shares[cut] = shapely.area(pieces) / side**2
    return np.bincount(of_square, shares, len(squares))


def _turns(ring: np.ndarray, point: Any) -> int:
    """How many times the closed `ring` winds round `point`."""
    angles = np.unwrap(np.arctan2(ring[:, 1] - point.y, ring[:, 0] - point.x))
    return round((angles[-1] - angles[0]) / (2 * np.pi))
