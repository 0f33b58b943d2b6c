"""A skeleton as a graph, whose edges are the paths between its nodes and its ends.

A vertex has a `place`. An edge has a `path`, and the vertex at which that path has its `start`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

_LONGEST_KNOT = 4  # pixels. A path this short that returns to its node goes round no hole


class Arm(NamedTuple):
    """An edge as one of its vertices sees it: the `path` leads from there to the `other`."""

    other: int
    key: int
    path: np.ndarray


def skeleton_graph(coords: np.ndarray, links: sparse.csr_array, nodes: np.ndarray) -> nx.MultiGraph:
    """Follow a skeleton from each node and each end to the next.

    Args:
        coords: The skeleton's pixels, as (N, 2).
        links: Which of them touch.
        nodes: The number of the node that each belongs to, or -1.
    """
    starts, indices = links.indptr.tolist(), links.indices.tolist()
    neighbours = [indices[starts[pixel] : starts[pixel + 1]] for pixel in range(len(coords))]
    is_end = np.diff(links.indptr) == 1
    vertex_of = np.where(is_end, len(coords) + np.arange(len(coords)), nodes).tolist()
    graph, followed = nx.MultiGraph(), set[tuple[int, int]]()
    unvisited = set(np.flatnonzero(np.diff(links.indptr) == 2).tolist())

    def follow(first: int, second: int) -> None:
        trail = [first, second]
        while vertex_of[trail[-1]] < 0:
            one, other = neighbours[trail[-1]]
            trail.append(other if one == trail[-2] else one)
        followed.add((trail[-1], trail[-2]))
        unvisited.difference_update(trail)
        start, stop = vertex_of[first], vertex_of[trail[-1]]
        if start != stop or len(trail) > _LONGEST_KNOT:
            graph.add_edge(start, stop, path=coords[trail].astype(float), start=start)

    for pixel in [pixel for pixel, vertex in enumerate(vertex_of) if vertex >= 0]:
        for neighbour in neighbours[pixel]:
            if vertex_of[neighbour] != vertex_of[pixel] and (pixel, neighbour) not in followed:
                follow(pixel, neighbour)
    for pixel in sorted(unvisited):  # a ring has no node, so one of its pixels stands for one
        if pixel in unvisited:
            vertex_of[pixel] = len(coords) + pixel
            follow(pixel, neighbours[pixel][0])
    for vertex in graph:
        graph.nodes[vertex]["place"] = np.mean([arm.path[0] for arm in arms(graph, vertex)], axis=0)
    join_through(graph)
    return graph


def arms(graph: nx.MultiGraph, vertex: int) -> Iterator[Arm]:
    """The arms of `vertex`. An edge that returns to it gives two."""
    for _, other, key, edge in graph.edges(vertex, keys=True, data=True):
        if edge["start"] == vertex:
            yield Arm(other, key, edge["path"])
        if edge["start"] == other:
            yield Arm(other, key, edge["path"][::-1])


def join_through(graph: nx.MultiGraph) -> None:
    """Make one edge of any two that meet where nothing branches, and drop the bare vertices."""
    for vertex in list(graph):
        degree = graph.degree(vertex)
        if degree == 2 and not graph.has_edge(vertex, vertex):
            first, second = arms(graph, vertex)
            path = np.concatenate([first.path[::-1], second.path])
            graph.add_edge(first.other, second.other, path=path, start=first.other)
            graph.remove_node(vertex)
        elif degree == 0:
            graph.remove_node(vertex)


def contract(graph: nx.MultiGraph, kept: int, dropped: int, key: int) -> None:
    """Make one vertex of the two ends of the edge `key`, halfway between them."""
    graph.remove_edge(kept, dropped, key)
    for _, other, edge in list(graph.edges(dropped, data=True)):
        start = kept if edge["start"] == dropped else edge["start"]
        graph.add_edge(kept, kept if other == dropped else other, path=edge["path"], start=start)
    graph.nodes[kept]["place"] = (graph.nodes[kept]["place"] + graph.nodes[dropped]["place"]) / 2
    graph.remove_node(dropped)
