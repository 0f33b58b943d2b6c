"""TransMIL."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import torch
from nystrom_attention import NystromAttention
from torch import Tensor, nn

from zoo import Aggregator, BagOutput, ZooError
from zoo_mil.checkpoints import rename
from zoo_mil.nystrom import attend, attend_first
from zoo_mil.position import PPEG, NeighbourPPEG, Sinusoidal

_AUTHORS_KEYS = {
    r"cls_token": "class_token",
    r"_fc1\.0\.": "embed.",
    r"layer1\.norm\.": "norms.0.",
    r"layer1\.attn\.": "attentions.0.",
    r"pos_layer\.proj\.": "position.convolutions.0.",
    r"pos_layer\.proj([12])\.": r"position.convolutions.\1.",
    r"layer2\.norm\.": "norms.1.",
    r"layer2\.attn\.": "attentions.1.",
    r"norm\.": "norms.2.",
    r"_fc2\.": "head.",
}


class TransMIL(Aggregator):
    """Let tiles attend to each other, then classify from a class token (Shao et al. 2021).

    The first tiles are repeated until the number of tiles is a square. A class token and the tiles
    then pass through two Nyström attention blocks, with a position encoding between them. That
    encoding sees the order of the tiles, not their coordinates.

    Tile scores (N, 1) are the class token's attention in the last block, averaged over heads and
    over a repeated tile's two copies (a sum would light up the first row of every slide). The paper
    names no rule for this. Nyström attention is approximate, so a score can be negative.

    Args:
        in_dim: The number of features of a tile.
        num_outputs: The number of classes.
        hidden_dim: The width of a token. It must be a multiple of `heads`.
        heads: The number of attention heads.
        landmarks: The number of landmarks with which Nyström attention approximates full attention.
        dropout: The dropout rate on each attention block's output.
        position_encoding: "ppeg" is the paper's method; "sinusoidal" and "none" are its ablations.
            "neighbours" runs PPEG over the tiles that lie side by side on the slide, and repeats
            none. A bag with no coordinates is then laid out in rows.
        kernel_sizes: The odd sizes of PPEG's convolutions. The paper's ablations use a single one,
            such as [3].
        legacy_slicing: Whether to repeat a fault of nystrom-attention 0.0.9, which keeps the
            padding's output rows and drops those of the last tokens. Use it only for weights that
            were trained with that version. The tile scores are then a padding row's attention.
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
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "aggregator.hidden_dim": (128, 256, 512),
        "aggregator.dropout": {"uniform": (0, 0.5)},
    }
    checkpoint_note = (
        "TransMIL's authors pin nystrom-attention 0.0.9, whose answers differ from later versions' "
        "with the same keys. Weights trained with it need --option legacy_slicing=true."
    )

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        hidden_dim: int = 512,
        heads: int = 8,
        landmarks: int = 256,
        dropout: float = 0.1,
        position_encoding: Literal["ppeg", "neighbours", "sinusoidal", "none"] = "ppeg",
        kernel_sizes: tuple[int, ...] = (7, 5, 3),
        legacy_slicing: bool = False,
    ) -> None:
        super().__init__(in_dim, num_outputs)
        if min(hidden_dim, heads, landmarks) < 1 or hidden_dim % heads:
            raise ZooError("TransMIL needs positive sizes, and a hidden_dim that heads divides.")
        if not kernel_sizes or any(size < 1 or size % 2 == 0 for size in kernel_sizes):
            raise ZooError("TransMIL's kernel_sizes must be positive odd numbers, such as [7, 5].")
        if not 0 <= dropout < 1:
            raise ZooError("TransMIL's dropout must be at least 0 and below 1.")
        self.legacy_slicing, self.uses_coords = legacy_slicing, position_encoding == "neighbours"
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.class_token = nn.Parameter(torch.randn(1, 1, hidden_dim))
        self.norms = nn.ModuleList(nn.LayerNorm(hidden_dim) for _ in range(3))
        self.attentions = nn.ModuleList(
            NystromAttention(hidden_dim, hidden_dim // heads, heads, landmarks, dropout=dropout)
            for _ in range(2)
        )
        self.position = (
            (NeighbourPPEG if self.uses_coords else PPEG)(hidden_dim, kernel_sizes)
            if position_encoding in ("ppeg", "neighbours")
            else {"sinusoidal": Sinusoidal, "none": nn.Identity}[position_encoding]()
        )
        self.head = nn.Linear(hidden_dim, num_outputs)

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        count = len(features)
        repeats = 0 if self.uses_coords else (math.isqrt(count - 1) + 1) ** 2 - count
        tokens = self.embed(features).relu_()
        tokens = torch.cat([self.class_token[0], tokens, tokens[:repeats]])  # (1 + side², hidden)

        tokens = tokens + attend(self.attentions[0], self.norms[0](tokens), self.legacy_slicing)
        class_token, tokens = tokens.split([1, count + repeats])
        tokens = self.position(tokens, coords) if self.uses_coords else self.position(tokens)
        tokens = torch.cat([class_token, tokens])
        class_token = tokens[0].clone()
        tokens = self.norms[1](tokens)
        # Only the class token is read after the last block, so only its row is computed.
        update, attention = attend_first(self.attentions[1], tokens, self.legacy_slicing)
        embedding = self.norms[2](class_token + update)

        scores, repeated = attention.mean(dim=0)[1:].split([count, repeats])
        scores = torch.cat([(scores[:repeats] + repeated) / 2, scores[repeats:]])
        return BagOutput(self.head(embedding), embedding, scores[:, None])

    @classmethod
    def from_checkpoint(cls, state_dict: Mapping[str, Tensor]) -> Self | None:
        if "layer1.attn.to_qkv.weight" not in state_dict:
            return None
        weights = rename(state_dict, _AUTHORS_KEYS)
        hidden_dim, in_dim = weights["embed.weight"].shape
        model = cls(
            in_dim,
            len(weights["head.weight"]),
            hidden_dim=hidden_dim,
            heads=len(weights["attentions.0.res_conv.weight"]),
            landmarks=hidden_dim // 2,  # the authors' rule; the weights do not show it
        )
        model.load_state_dict(weights)
        return model
