"""ABMIL."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from zoo import Aggregator, BagOutput
from zoo_mil.attention import AttentionScorer
from zoo_mil.options import Size


class ABMIL(Aggregator):
    """Classify a weighted mean of the tiles, with learned weights (Ilse et al. 2018).

    Tile scores (N, 1) are the attention weights. The paper's single sigmoid output is a softmax
    here, so that the model also serves more than two classes.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a tile's embedding.
        attention_dim: The width of the attention network's hidden layer.
        gated: Whether to use the paper's gated attention.
    """

    citation = "Ilse et al. Attention-based Deep Multiple Instance Learning. ICML 2018."
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adam",
        "lr": 5e-4,
        "weight_decay": 1e-4,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "aggregator.hidden_dim": (128, 256, 500),
        "aggregator.gated": (False, True),
    }

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        hidden_dim: Size = 500,
        attention_dim: Size = 128,
        gated: bool = False,
    ) -> None:
        super().__init__(in_dim, num_outputs)
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.attention = AttentionScorer(hidden_dim, attention_dim, gated=gated)
        self.head = nn.Linear(hidden_dim, num_outputs)

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.embed(features).relu_()  # (N, hidden_dim)
        weights = self.attention(tiles).softmax(dim=0)
        embedding = weights[:, 0] @ tiles
        return BagOutput(self.head(embedding), embedding, weights)
