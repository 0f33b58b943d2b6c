"""One score for a vessel tree's structure. It is ours, and not a published metric."""

import math
from collections.abc import Mapping
from typing import ClassVar

from zoo import MaskPair
from zoo_topology.shared import MatchedByPosition


class Structure(MatchedByPosition):
    """zoo's own combined score, not a published metric: the geometric mean of four parts.

    - `found`: the share of the reference's centerline near the prediction's. It falls when
      branches are lost.
    - `real`: the share of the prediction's centerline near the reference's. It falls when
      branches are invented.
    - `nodes`: the F1 of branch points matched by position. Spurs, bridges and pinholes lower it.
    - `unbroken`: K / (K + loose ends), where K counts the reference's nodes and ends. A loose end
      is an end that the reference lacks: a gap makes two, and a spur or a speck makes one.

    Everything is matched by position, so one fault cannot make up for another. The score ignores
    a vessel's width, so read Dice beside it.

    Args:
        tolerance: The greatest distance in pixels at which two centerlines count as near.
        node_tolerance: The greatest distance in pixels between two matched nodes or ends.
    """

    ideals: ClassVar[Mapping[str, float]] = {
        "zoo_structure": 1,
        "structure_found": 1,
        "structure_real": 1,
        "structure_nodes": 1,
        "structure_unbroken": 1,
    }

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        if pair.if_no_skeleton is not None:
            return dict.fromkeys(self.ideals, pair.if_no_skeleton)
        said, real = pair.prediction, pair.reference
        matched = said.nodes.matches(real.nodes, self.node_tolerance)
        loose = len(said.ends) - said.ends.matches(real.ends, self.node_tolerance)
        # Adding 1 to the counts keeps a single fault from zeroing the score of a simple shape.
        landmarks = len(real.nodes) + len(real.ends) + 1
        parts = [
            self.share_near(real, said),
            self.share_near(said, real),
            (2 * matched + 1) / (len(said.nodes) + len(real.nodes) + 1),
            landmarks / (landmarks + loose),
        ]
        return dict(zip(self.ideals, [math.prod(parts) ** 0.25, *parts], strict=True))
