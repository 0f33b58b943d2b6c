"""TransMIL."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from nystrom_attention import NystromAttention
from torch import Tensor, nn

from zoo import Aggregator, BagOutput, ZooError
from zoo_mil.nystrom import attend, attend_first
from zoo_mil.position import PPEG, Sinusoidal


class TransMIL(Aggregator):
    """Let tiles attend to each other, then classify from a class token (Shao et al. 2021).

    The N tiles are made up to a square number by repeating the first ones, and follow a class
    token through two Nyström attention blocks with a position encoding between them. That
    encoding sees the order of the tiles, not their coordinates.

    Tile scores (N, 1) are the class token's attention in the last block, averaged over heads
    and over a repeated tile's two copies (a sum would light up the first row of every slide). The
    paper names no rule for this. Nyström attention is approximate, so a score can be negative.

    The paper's ablations are `position_encoding="none"` or `"sinusoidal"`, and a single kernel
    such as `kernel_sizes=[3]`.
    """

    citation = (
        "Shao et al. TransMIL: Transformer based Correlated Multiple Instance Learning for "
        "Whole Slide Image Classification. NeurIPS 2021."
    )
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "radam",
        "lookahead": True,
        "lr": 2e-4,
        "weight_decay": 1e-5,
        "batch_size": 2,  # one slide at a time, accumulated over two
        "epochs": 200,
        "patience": 10,
    }

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        hidden_dim: int = 512,
        heads: int = 8,
        landmarks: int = 256,
        dropout: float = 0.1,
        position_encoding: Literal["ppeg", "sinusoidal", "none"] = "ppeg",
        kernel_sizes: tuple[int, ...] = (7, 5, 3),
    ) -> None:
        super().__init__(in_dim, num_outputs)
        if min(hidden_dim, heads, landmarks) < 1 or hidden_dim % heads:
            raise ZooError("TransMIL needs positive sizes, and a hidden_dim that heads divides.")
        if not kernel_sizes or any(size < 1 or size % 2 == 0 for size in kernel_sizes):
            raise ZooError("TransMIL's kernel_sizes must be positive odd numbers, such as [7, 5].")
        if not 0 <= dropout < 1:
            raise ZooError("TransMIL's dropout must be at least 0 and below 1.")
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.class_token = nn.Parameter(torch.randn(1, 1, hidden_dim))
        self.norms = nn.ModuleList(nn.LayerNorm(hidden_dim) for _ in range(3))
        self.attentions = nn.ModuleList(
            NystromAttention(hidden_dim, hidden_dim // heads, heads, landmarks, dropout=dropout)
            for _ in range(2)
        )
        self.position = (
            PPEG(hidden_dim, kernel_sizes)
            if position_encoding == "ppeg"
            else {"sinusoidal": Sinusoidal, "none": nn.Identity}[position_encoding]()
        )
        self.head = nn.Linear(hidden_dim, num_outputs)

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        count = len(features)
        repeats = (math.isqrt(count - 1) + 1) ** 2 - count
        tokens = self.embed(features).relu_()
        tokens = torch.cat([self.class_token[0], tokens, tokens[:repeats]])  # (1 + side², hidden)

        tokens = tokens + attend(self.attentions[0], self.norms[0](tokens))
        class_token, tokens = tokens.split([1, count + repeats])
        tokens = torch.cat([class_token, self.position(tokens)])
        class_token = tokens[0].clone()
        tokens = self.norms[1](tokens)
        # Only the class token is read after the last block, so only its row is computed.
        update, attention = attend_first(self.attentions[1], tokens)
        embedding = self.norms[2](class_token + update)

        scores, repeated = attention.mean(dim=0)[1:].split([count, repeats])
        scores = torch.cat([(scores[:repeats] + repeated) / 2, scores[repeats:]])
        return BagOutput(self.head(embedding), embedding, scores[:, None])
