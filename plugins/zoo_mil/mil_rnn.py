"""MIL-RNN, adapted to frozen features."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from zoo import Aggregator, BagOutput
from zoo_mil.options import Size


class MILRNN(Aggregator):
    """Rank the tiles, and feed the top ones to a recurrent network (Campanella et al. 2019).

    This is an adaptation. The paper first trains a ResNet34 on each slide's top tile, and then
    trains the recurrent network on that ResNet's features, for two classes. Here the features are
    frozen, so a linear layer and a tile classifier stand in for the ResNet34, and both stages train
    at once. The first stage learns only from each class's top tile, and receives no gradient from
    the second.

    Tiles are ranked by their highest logit. Tile scores (N, classes) are the first stage's logits.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a tile's embedding.
        state_dim: The width of the recurrent network's state.
        top_tiles: How many of the highest-ranked tiles the recurrent network reads.
    """

    citation = (
        "Campanella et al. Clinical-grade computational pathology using weakly supervised deep "
        "learning on whole slide images. Nature Medicine 2019."
    )
    score_kind = "evidence"
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "sgd",
        "nesterov": True,
        "lr": 0.1,
        "weight_decay": 1e-4,
        # Our choice: the paper's learning rate needs large batches, and diverges on single slides.
        "batch_size": 32,
        "clip_norm": 1.0,
        "epochs": 100,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "train.lr": {"log": (1e-3, 0.3)},
        "aggregator.top_tiles": {"int": (2, 20)},
    }

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        hidden_dim: Size = 512,
        state_dim: Size = 128,
        top_tiles: Size = 10,
    ) -> None:
        super().__init__(in_dim, num_outputs)
        self.top_tiles = top_tiles
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.tile_head = nn.Linear(hidden_dim, num_outputs)
        self.recurrence = nn.RNN(hidden_dim, state_dim, nonlinearity="relu")
        self.head = nn.Linear(state_dim, num_outputs)

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.embed(features).relu_()  # (N, hidden_dim)
        scores = self.tile_head(tiles)
        top = scores.amax(dim=1).topk(min(self.top_tiles, len(tiles))).indices
        state = self.recurrence(tiles[top].detach())[1][0]
        return BagOutput(self.head(state), state, scores)

    def loss(
        self, output: BagOutput, target: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> dict[str, Tensor]:
        top_tile = criterion(output.scores.amax(dim=0), target)
        return {"bag": criterion(output.logits, target), "top_tile": top_tile}
