"""Local evidence: holding a finding of ten tiles among ten thousand, which attention loses."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zoo.contracts.aggregator import BagOutput
from zoo.contracts.neighbours import convolve_tiles

POOLED_TILES = (1, 4, 16, 64)  # the largest values are averaged over each of these numbers of tiles
_FULL_SUPPORT = 2  # with this many sure neighbours, a tile's score is its own evidence


@dataclass(frozen=True)
class Evidence:
    logits: Tensor  # (num_outputs,) what the evidence alone says of the bag
    pooled: Tensor  # the numbers that those logits are made from
    support: Tensor  # (N, num_outputs) each tile's evidence times the sum of its neighbours'
    scores: Tensor  # (N, num_outputs) from 0 to 1, for the heatmap


@dataclass(kw_only=True)
class OutputWithEvidence(BagOutput):
    """Its `logits` are the sum of the aggregator's and those of the `evidence`."""

    evidence: Evidence


class LocalEvidence(nn.Module):
    """Scores each tile alone, believes it as far as its neighbours agree, and pools the largest.

    A tile's evidence is at most 1 and is multiplied by that of its eight neighbours, so a lone
    tile counts for nothing however sure it is. The bag's mean evidence is an input too: where many
    tiles look suspicious, some lie together by chance.
    """

    ring: Tensor

    def __init__(self, in_dim: int, num_outputs: int) -> None:
        super().__init__()
        self.tile_head = nn.Linear(in_dim, num_outputs)
        self.pool = nn.Linear((len(POOLED_TILES) + 1) * num_outputs, num_outputs)
        self.mark = nn.Linear(num_outputs, in_dim, bias=False)
        ring = torch.ones(num_outputs, 3, 3)
        ring[:, 1, 1] = 0
        self.register_buffer("ring", ring, persistent=False)
        with torch.no_grad():
            # Evidence starts rare, and starts by raising its own output, so that it means that one.
            self.tile_head.bias.fill_(-2)
            own = torch.eye(num_outputs).repeat(1, len(POOLED_TILES))
            self.pool.weight.copy_(torch.cat([own, torch.zeros(num_outputs, num_outputs)], dim=1))
            self.pool.bias.zero_()

    def forward(self, features: Tensor, coords: Tensor | None) -> Evidence:
        alone = self.tile_head(features).float().sigmoid()
        around = convolve_tiles(alone, coords, self.ring)
        support, scores = alone * around, alone * (around / _FULL_SUPPORT).clamp(max=1)
        largest = support.topk(min(len(support), POOLED_TILES[-1]), dim=0).values
        means = [(largest[:count].sum(dim=0) / count).log1p() for count in POOLED_TILES]
        pooled = torch.cat([*means, alone.mean(dim=0).add(1e-4).sqrt()])
        return Evidence(self.pool(pooled), pooled, support, scores)

    def marked(self, features: Tensor, evidence: Evidence) -> Tensor:
        """The `features` with each tile's support added, so that attention can find it too."""
        return features + self.mark(evidence.support.log1p())
