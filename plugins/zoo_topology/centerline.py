"""Centerlines and nodes, matched by position."""

from collections.abc import Mapping
from typing import ClassVar

from zoo import MaskPair
from zoo_topology.shared import MatchedByPosition, harmonic_mean


class Centerline(MatchedByPosition):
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

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_no_skeleton is not None:
            return dict.fromkeys(self.ideals, pair.if_no_skeleton)
        said, real = pair.prediction, pair.reference
        correctness = self.share_near(said, real)
        completeness = self.share_near(real, said)
        nodes = len(said.nodes) + len(real.nodes)
        matched = said.nodes.matches(real.nodes, self.node_tolerance)
        return {
            "correctness": correctness,
            "completeness": completeness,
            "centerline_f1": harmonic_mean(correctness, completeness),
            "node_f1": 2 * matched / nodes if nodes else 1.0,
        }
