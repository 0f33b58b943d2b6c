"""Centerlines and nodes, matched by position."""

from collections.abc import Mapping
from typing import ClassVar

from zoo import Evaluator, MaskPair
from zoo_topology.shared import Pixels, harmonic_mean


class Centerline(Evaluator):
    """How much of each centerline is within `tolerance` pixels of the other.

    `correctness` is the share of the prediction's centerline that is near the reference's, and
    `completeness` is the share of the reference's that is near the prediction's. `node_f1` matches
    branch points and crossings one to one.

    Args:
        tolerance: The greatest distance in pixels at which two centerlines count as near.
        node_tolerance: The greatest distance in pixels between two matched nodes.
    """

    ideals: ClassVar[Mapping[str, float]] = {
        "correctness": 1,
        "completeness": 1,
        "centerline_f1": 1,
        "node_f1": 1,
    }

    def __init__(self, *, tolerance: Pixels = 2.0, node_tolerance: Pixels = 5.0) -> None:
        self.tolerance, self.node_tolerance = tolerance, node_tolerance

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_no_skeleton is not None:
            return dict.fromkeys(self.ideals, pair.if_no_skeleton)
        said, real = pair.prediction, pair.reference
        correctness = float(said.centerline.are_near(real.centerline, self.tolerance).mean())
        completeness = float(real.centerline.are_near(said.centerline, self.tolerance).mean())
        nodes = len(said.nodes) + len(real.nodes)
        matched = said.nodes.matches(real.nodes, self.node_tolerance)
        return {
            "correctness": correctness,
            "completeness": completeness,
            "centerline_f1": harmonic_mean(correctness, completeness),
            "node_f1": 2 * matched / nodes if nodes else 1.0,
        }
