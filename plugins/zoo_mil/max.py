"""Max pooling."""

from torch import Tensor

from zoo import BagOutput
from zoo_mil.pooling import Pooling


class MaxPool(Pooling):
    """Classify each tile, and give each class the logit of its strongest tile.

    Tile scores (N, classes) are those logits. The embedding is that of the strongest tile of all.
    """

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.embed(features).relu_()  # (N, hidden_dim)
        scores = self.head(tiles)
        strongest = scores.amax(dim=1).argmax(dim=0, keepdim=True)  # a bare index waits for a GPU
        return BagOutput(scores.amax(dim=0), tiles[strongest][0], scores)
