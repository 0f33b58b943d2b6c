"""Where vessels really meet and end. Thinning bends a skeleton at both, and stops it short."""

from collections.abc import Sequence

import numpy as np

from zoo.core.vessels.outline import Outline
from zoo.core.vessels.paths import Ray, distances_along, heading, length_of, stretch

# All of these are in radii of the vessel at that place.
_BENT = 1.3  # how far from a junction the skeleton is still pulled towards it
_STRAIGHT = 4.0  # the stretch that gives an arm's direction
_FURTHEST_MOVE = 3.0
_RAYS = np.linspace(-0.7, 0.7, 9)  # across an end

_OFF_CENTRE = 0.4  # pixels, by which a skeleton is usually nearer to one side than to the middle
_PULL = 0.01  # towards the skeleton's own node, which decides when the arms are parallel


def arm_heading(path: np.ndarray, outline: Outline) -> Ray:
    """The line along which `path` leaves the junction at its start."""
    radius = float(outline.radius(path[:1])[0])
    return heading(path, _BENT * radius, _STRAIGHT * max(radius, outline.usual_width))


def meeting_point(place: np.ndarray, paths: Sequence[np.ndarray], outline: Outline) -> np.ndarray:
    """The point nearest to the lines of all `paths`, which leave a junction at `place`.

    At a narrow fork the vessels overlap, so the skeleton parts well after their centre lines do.
    """
    rays = [arm_heading(path, outline) for path in paths]
    normals = np.array([ray.normal for ray in rays])
    offsets = np.array([ray.normal @ (ray.point - place) for ray in rays])
    move = np.linalg.solve(normals.T @ normals + _PULL * np.eye(2), normals.T @ offsets)
    is_near = np.hypot(*move) < _FURTHEST_MOVE * outline.radius(place[None])[0]
    return place + move if is_near and outline.holds((place + move)[None])[0] else place


def from_junction(path: np.ndarray, point: np.ndarray, outline: Outline) -> np.ndarray:
    """`path`, with its bent start replaced by a straight line from the meeting `point`."""
    radius, length = float(outline.radius(path[:1])[0]), length_of(path)
    passed = max(float((point - path[0]) @ arm_heading(path, outline).direction), 0)
    start = min(passed + _BENT * radius, length / 2)
    return np.concatenate([[point], stretch(path, start, length)])


def from_tip(path: np.ndarray, outline: Outline) -> np.ndarray:
    """`path`, whose start is a free end, begun where the vessel first has its full width.

    That is the edge itself of a flat end, and the centre of a round one.
    """
    along, radii = distances_along(path), outline.radius(path)
    usual = float(np.median(radii[along <= 6 * max(outline.usual_width, radii[0])]))
    # At a flat end the skeleton may veer into a corner, where it is nearer to the edge.
    veering = along[np.argmax(radii >= 0.85 * usual)]
    radius = usual + _OFF_CENTRE
    start = min(veering + 0.4 * radius, along[-1] / 2)
    kept = stretch(path, start, along[-1])
    inward = Ray(kept[0], heading(kept, 0, max(1.5 * radius, 5)).direction)
    inward = _centred(inward, radius, outline)
    furthest = start + 2.5 * radius
    centre = _centre_behind(inward, radius, furthest, outline)
    if (gap := np.hypot(*(inward.point - centre))) > radius / 2:
        # The vessel may still bend, and the rest of it shows which way.
        inward = _centred(Ray(centre, (inward.point - centre) / gap), radius, outline)
    reach = _reach(inward, radius, furthest, outline)
    tip = inward.point - reach * inward.direction
    return np.concatenate([[tip], kept]) if (kept[0] - tip) @ inward.direction > 0 else kept


def _centred(ray: Ray, radius: float, outline: Outline) -> Ray:
    """`ray`, moved sideways to the middle of its vessel, unless another vessel adjoins."""
    offsets = np.linspace(-1.6, 1.6, 65) * radius
    is_inside = outline.holds(ray.point + np.outer(offsets, ray.normal))
    if is_inside[0] or is_inside[-1] or not is_inside.any():
        return ray
    return Ray(ray.point + offsets[is_inside].mean() * ray.normal, ray.direction)


def _centre_behind(inward: Ray, radius: float, furthest: float, outline: Outline) -> np.ndarray:
    """The centre of the part of the mask that lies behind the point of `inward`."""
    across = np.outer(np.linspace(-1.6, 1.6, 25) * radius, inward.normal)
    back = np.outer(np.linspace(0, furthest, 30), inward.direction)
    points = inward.point + across[:, None] - back
    is_inside = outline.holds(points)
    # What lies beyond a gap is another vessel.
    is_inside &= np.logical_and.accumulate(is_inside.any(axis=0))
    return points[is_inside].mean(axis=0) if is_inside.any() else inward.point


def _reach(inward: Ray, radius: float, furthest: float, outline: Outline) -> float:
    """How far behind the point of `inward` the vessel keeps its full width."""
    steps = np.linspace(0, furthest, 80)
    starts = inward.point + np.outer(_RAYS * radius, inward.normal)
    is_inside = outline.holds(starts[:, None] - steps[:, None] * inward.direction)
    depths = np.logical_and.accumulate(is_inside, axis=1).sum(axis=1) * steps[1]
    # The depths follow a flat end plus some share of a round cap, which a regression finds.
    cap = radius * np.sqrt(1 - _RAYS**2)
    centred = cap - cap.mean()
    roundness = np.clip(centred @ depths / (centred @ centred), 0, 1)
    return float(np.mean(depths - roundness * cap))
