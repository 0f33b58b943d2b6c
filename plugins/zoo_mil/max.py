"""Max pooling."""

from torch import Tensor

from zoo import BagOutput
from zoo_mil.pooling import Pooling


class MaxPool(Pooling):
    """Classify each tile, and give each class the logit of its strongest tile.

    Tile scores (N, classes) are those logits. The embedding is that of the strongest tile of all.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a tile's embedding.
    """

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.embed(features).relu_()  # (N, hidden_dim)
        scores = self.head(tiles)
        strongest = scores.amax(dim=1).argmax(dim=0, keepdim=True)  # a 0-d index would sync the GPU
        return BagOutput(scores.amax(dim=0), tiles[strongest][0], scores)
