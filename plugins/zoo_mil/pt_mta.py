"""PT-MTA, re-implemented from second-hand detail."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from zoo import Aggregator, BagOutput
from zoo_mil.attention import AttentionScorer
from zoo_mil.options import Size


class PTMTA(Aggregator):
    """Transform the tiles with several attention heads, then pool by attention (Li et al. 2019).

    Each head weighs every tile on its own; there is no attention between pairs. The weighted
    copies are joined, projected and added to the tiles. The paper then pools once for each of
    several tags. Here a slide has one tag, and tile scores (N, 1) are that pooling's weights.

    This is a re-implementation that rests on second-hand detail: no official code is known, and
    it has not been checked against the paper's full text. With thousands of tiles the heads'
    weights are near 1/N, so expect it to behave much like ABMIL.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        heads: The number of attention heads that transform the tiles.
        attention_dim: The width of the hidden layer in each head and in the pooling attention.
    """

    citation = (
        "Li et al. Patch Transformer for Multi-tagging Whole Slide Histopathology Images. "
        "MICCAI 2019."
    )
    train_defaults: ClassVar[Mapping[str, Any]] = {"optimizer": "adam", "lr": 1e-4}
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "aggregator.attention_dim": (128, 256, 512),
    }

    def __init__(
        self, in_dim: int, num_outputs: int, *, heads: Size = 3, attention_dim: Size = 512
    ) -> None:
        super().__init__(in_dim, num_outputs)
        self.heads = nn.ModuleList(AttentionScorer(in_dim, attention_dim) for _ in range(heads))
        self.join = nn.Linear(heads * in_dim, in_dim, bias=False)
        self.attention = AttentionScorer(in_dim, attention_dim)
        self.head = nn.Linear(in_dim, num_outputs)

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        # Projecting one head at a time equals projecting the joined copies, and saves memory.
        tiles = features.clone()  # (N, in_dim)
        for head, part in zip(self.heads, self.join.weight.chunk(len(self.heads), 1), strict=True):
            tiles.addcmul_(head(features).softmax(dim=0), F.linear(features, part))
        tiles = tiles.relu_()
        weights = self.attention(tiles).softmax(dim=0)
        embedding = weights[:, 0] @ tiles
        return BagOutput(self.head(embedding), embedding, weights)
