"""The attention scorer that ABMIL introduced, and CLAM and PT-MTA reuse."""

import torch
from torch import Tensor, nn

_TILES_AT_ONCE = 4096


class AttentionScorer(nn.Module):
    """wᵀ tanh(Vh) or, gated, wᵀ (tanh(Vh) ⊙ sigmoid(Uh)): (N, dim) -> logits (N, columns)."""

    def __init__(
        self, dim: int, inner_dim: int, columns: int = 1, *, gated: bool = False, dropout: float = 0
    ) -> None:
        super().__init__()
        self.content = nn.Linear(dim, inner_dim)
        self.gate = nn.Linear(dim, inner_dim) if gated else None
        self.dropout = nn.Dropout(dropout)
        self.score = nn.Linear(inner_dim, columns)

    def forward(self, tiles: Tensor) -> Tensor:
        if self.training or not tiles.is_cpu:
            return self._score(tiles)
        # Chunks are faster on a CPU: small temporaries reuse memory, and large ones need new pages.
        return torch.cat([self._score(chunk) for chunk in tiles.split(_TILES_AT_ONCE)])

    def _score(self, tiles: Tensor) -> Tensor:
        inner = self.dropout(self.content(tiles).tanh_())
        if self.gate is not None:
            inner = inner * self.dropout(self.gate(tiles).sigmoid_())
        return self.score(inner)
