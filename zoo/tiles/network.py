"""The trained part of a classifier."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.encoder import USUAL_SIDE, Encoder, weights_hash
from zoo.contracts.probe import made_up_tile
from zoo.contracts.records import EncoderRecord
from zoo.contracts.target import Target
from zoo.core.device import explain_memory, send
from zoo.engine.batch_norm import freeze_statistics

_BATCH_PIXELS = 2**20


class TileNetwork(nn.Module):
    """An encoder with a linear head. Batch norm keeps its statistics unless `learn_norm` is set."""

    def __init__(self, encoder: Encoder, num_outputs: int, learn_norm: bool = False) -> None:
        super().__init__()
        self.encoder, self.learn_norm = encoder, learn_norm
        self.head = nn.Linear(encoder.record.dim, num_outputs)

    def forward(self, pixels: np.ndarray) -> Tensor:
        """uint8 (B, H, W, 3) -> logits (B, num_outputs)."""
        return self.head(self.encoder(send(pixels, self.head.weight.device)))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if not self.learn_norm:
            freeze_statistics(self)
        return self

    def made_up_answer(self) -> Tensor:
        side = self.encoder.record.resize or USUAL_SIDE
        return self(made_up_tile(side))

    @property
    def can_save_encoder(self) -> bool:
        """If it cannot be saved, it must not be trained."""
        return type(self.encoder).save is not Encoder.save

    def batch_size(self, side: int, pixels: int = _BATCH_PIXELS) -> int:
        """How many pictures of this `side` make up so many `pixels`, once they are resized."""
        return max(1, pixels // max(side, self.encoder.record.resize or 0) ** 2)

    def record(self) -> EncoderRecord:
        """The encoder's record, with the hash of its weights as they now are."""
        if not self.can_save_encoder:
            return self.encoder.record
        return self.encoder.record.model_copy(update={"weights_sha256": weights_hash(self.encoder)})

    @torch.no_grad()
    def features(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 (B, H, W, 3) -> float32 (B, D)."""
        with explain_memory(f"A batch of {len(pixels):,} pictures", "Choose a smaller encoder."):
            return self.encoder(send(pixels, self.head.weight.device)).float().cpu().numpy()

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> Tensor:
        """The head's output for `features` (B, D), on the CPU."""
        return self.head(send(features, self.head.weight.device)).cpu()


def estimates_of(logits: Tensor, target: Target) -> list[np.ndarray]:
    """The `target`'s estimate for each row of `logits`, in double precision."""
    rows = logits.cpu().double()
    return [target.estimate(row, lambda values: values.softmax(-1)).numpy() for row in rows]
