"""What the two pooling baselines share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import nn

from zoo import Aggregator
from zoo_mil.options import Size


class Pooling(Aggregator):
    score_kind = "evidence"
    # The baselines have no paper, so they use TransMIL's learning rate, decay and stopping rule.
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adam",
        "lr": 2e-4,
        "weight_decay": 1e-5,
        "epochs": 200,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "aggregator.hidden_dim": (128, 256, 512),
    }

    def __init__(self, in_dim: int, num_outputs: int, *, hidden_dim: Size = 512) -> None:
        super().__init__(in_dim, num_outputs)
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.head = nn.Linear(hidden_dim, num_outputs)
