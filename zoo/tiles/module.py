"""A classifier's whole answer, as one module that lets gradients through."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.target import Target
from zoo.core.device import send
from zoo.images.batches import pixel_batch
from zoo.tiles.network import TileNetwork


class TileModule(nn.Module):
    """Averages the estimates of the `networks`, and calibrates them as the `target` does.

    Pictures are first brought to the networks' size by `square`.
    """

    def __init__(
        self, networks: Sequence[TileNetwork], target: Target, square: Callable[[Any], np.ndarray]
    ) -> None:
        super().__init__()
        self.networks, self.target = nn.ModuleList(networks), target
        self._fit = square

    def forward(self, pictures: Any) -> Tensor:
        """The answers for a batch. `TileModel.as_module` describes the argument."""
        device, target = next(self.parameters()).device, self.target
        pixels = send(pixel_batch(pictures, self._fit), device)
        features: dict[nn.Module, Tensor] = {}  # members may share a frozen encoder
        estimates = []
        for network in self.networks:
            assert isinstance(network, TileNetwork)
            if network.encoder not in features:
                features[network.encoder] = network.encoder(pixels)
            rows = network.head(features[network.encoder]).cpu().double()
            softmax = partial(torch.softmax, dim=-1)
            estimates.append(torch.stack([target.estimate(row, softmax) for row in rows]))
        return target.adjust_tensor(torch.stack(estimates).mean(dim=0)).float().to(device)
