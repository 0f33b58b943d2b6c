"""Taking out of a skeleton's graph what thinning made up: spurs, specks and split crossings."""

import networkx as nx
import numpy as np

from zoo.core.vessels.graph import Arm, arms, contract, join_through
from zoo.core.vessels.junctions import arm_heading, meeting_point
from zoo.core.vessels.outline import Outline
from zoo.core.vessels.paths import Ray, length_of

_SHORTEST = 1.8  # usual widths: the least that a branch sticks out
_LONGEST_OVERLAP = 4.0  # in the junction's widths. Vessels that cross at 20 degrees share about 3
_SAME_POINT = 0.5  # likewise. Curved vessels do not run straight on, but their lines meet as one
_STRAIGHT_ON = np.cos(np.radians(20))


def prune(graph: nx.MultiGraph, outline: Outline) -> None:
    """Remove the spurs, and the pieces that are hardly longer than they are wide."""
    while tips := [
        tip for tip in graph if graph.degree(tip) == 1 and _is_spur(graph, tip, outline)
    ]:
        graph.remove_nodes_from(tips)
        join_through(graph)


def _is_spur(graph: nx.MultiGraph, tip: int, outline: Outline) -> bool:
    (arm,) = arms(graph, tip)
    if graph.degree(arm.other) == 1:
        return outline.is_in_speck(arm.path[0])
    radii, shortest = outline.radius(arm.path[[0, -1]]), _SHORTEST * outline.usual_width
    # The corners of a staircase would make a thin branch seem longer in a larger image.
    step = max(round(outline.usual_width), 1)
    length = length_of(np.concatenate([arm.path[:-1:step], arm.path[-1:]]))
    return bool(length + radii[0] - radii[-1] < max(2 * radii[-1], shortest))


def merge_crossings(graph: nx.MultiGraph, outline: Outline) -> None:
    """Make one junction of two that overlap, or that are the two halves of a crossing."""
    links = [
        (length_of(edge["path"]), one, other)
        for one, other, edge in graph.edges(data=True)
        if one != other and min(graph.degree(one), graph.degree(other)) >= 3
    ]
    for length, one, other in sorted(links):
        if not graph.has_edge(one, other):
            continue
        link = min(
            (arm for arm in arms(graph, one) if arm.other == other), key=lambda arm: len(arm.path)
        )
        width = outline.radius(link.path[[0, -1]]).sum()
        if length < _LONGEST_OVERLAP * width and (
            length < width
            or _is_crossing(graph, one, link, outline)
            or _gap_between(graph, one, other, outline) < _SAME_POINT * width
        ):
            contract(graph, one, other, link.key)
    join_through(graph)


def junction_point(graph: nx.MultiGraph, vertex: int, outline: Outline) -> np.ndarray:
    """Where the vessels of `vertex` really meet."""
    paths = [arm.path for arm in arms(graph, vertex)]
    return meeting_point(graph.nodes[vertex]["place"], paths, outline)


def _gap_between(graph: nx.MultiGraph, one: int, other: int, outline: Outline) -> float:
    return length_of(np.array([junction_point(graph, vertex, outline) for vertex in (one, other)]))


def _is_crossing(graph: nx.MultiGraph, vertex: int, link: Arm, outline: Outline) -> bool:
    """Whether each of the two other arms of `vertex` runs straight on at the far end of `link`."""
    near, far = (
        [
            arm_heading(arm.path, outline)
            for arm in arms(graph, one)
            if (arm.other, arm.key) != (other, link.key)
        ]
        for one, other in ((vertex, link.other), (link.other, vertex))
    )
    if len(near) != 2 or len(far) != 2:
        return False
    tolerance = float(outline.radius(link.path[[0, -1]]).mean())
    return any(
        all(_continues(one, other, tolerance) for one, other in zip(near, order, strict=True))
        for order in (far, far[::-1])
    )


def _continues(one: Ray, other: Ray, tolerance: float) -> bool:
    """Whether two arms point away from each other, along lines less than `tolerance` apart."""
    if -one.direction @ other.direction < _STRAIGHT_ON:
        return False
    return bool(abs((one.normal - other.normal) / 2 @ (one.point - other.point)) < tolerance)
