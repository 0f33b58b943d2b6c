"""Mean pooling."""

from torch import Tensor

from zoo import BagOutput
from zoo_mil.pooling import Pooling


class MeanPool(Pooling):
    """Average the tiles, then classify: the baseline that attention has to beat.

    Tile scores (N, classes) are the logits that each tile would get alone.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a tile's embedding.
    """

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.embed(features).relu_()  # (N, hidden_dim)
        embedding = tiles.mean(dim=0)
        return BagOutput(self.head(embedding), embedding, scores=self.head(tiles))
