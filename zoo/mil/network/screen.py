"""Keeping from a network the tiles that are unlike any that it was trained on."""

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.device import send
from zoo.store.familiarity import Familiarity


class TileScreen(nn.Module):
    """The tile limit of a model's check, as a part of its network.

    The numbers are stored with the check, so they are no part of the network's weights.
    """

    centre: Tensor
    whitening: Tensor

    def __init__(self, familiarity: Familiarity) -> None:
        super().__init__()
        record, spread = familiarity.record, familiarity.spread
        self.limit = np.inf if record.tile_limit is None else record.tile_limit
        self.takes_roots = record.measure == "roots"
        for name, values in {"centre": spread.centre, "whitening": spread.whitening()}.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    @torch.no_grad()
    def forward(self, features: Tensor) -> Tensor:
        """Whether each of the tiles with these `features` (N, D) is known."""
        values = features.float()
        if self.takes_roots:
            values = values.abs().sqrt_().copysign_(values)
        with torch.autocast(values.device.type, enabled=False):
            distances = ((values - self.centre) @ self.whitening).norm(dim=1)
        # A tile that is not finite stays, so that the answer shows the fault.
        return (distances <= self.limit) | ~distances.isfinite()

    def count_unknown(self, features: np.ndarray) -> int:
        return len(features) - int(self(send(features, self.centre.device)).sum())
