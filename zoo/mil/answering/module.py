"""A slide model's whole answer, as one module that lets gradients through."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.errors import ZooError
from zoo.mil.config import SlideConfig
from zoo.mil.network.bag_network import BagNetwork, PlacedBag
from zoo.mil.network.covariates import as_cells, check_covariates, check_given
from zoo.slides.features.bags import make_bag

_SMALLEST_TILE = 16  # pixels, so a smaller step between coordinates counts tiles


class SlideModule(nn.Module):
    """Averages the estimates of the `networks`, and calibrates them as the `config` says."""

    def __init__(self, config: SlideConfig, networks: Sequence[BagNetwork]) -> None:
        super().__init__()
        self.config, self.networks = config, nn.ModuleList(networks)

    def forward(
        self, features: Any, coords: Any = None, covariates: Mapping[str, Any] | None = None
    ) -> Tensor:
        """The answer for one bag. `SlideModel.as_module` describes the arguments."""
        bag, target, estimates = self._bag(features, coords, covariates), self.config.target, []
        for network in self.networks:
            assert isinstance(network, BagNetwork)
            logits = network(bag).logits
            estimates.append(
                target.estimate(logits.cpu().double(), network.aggregator.probabilities)
            )
        return target.adjust_tensor(torch.stack(estimates).mean(dim=0)).float().to(logits.device)

    def _bag(self, features: Any, coords: Any, covariates: Mapping[str, Any] | None) -> PlacedBag:
        config, features = self.config, torch.as_tensor(features).float()
        if features.ndim == 3 and len(features) == 1:
            features = features[0]
        if features.ndim != 2 or features.shape[1] != config.in_dim or not len(features):
            raise ZooError(
                f"This model takes one bag of shape (tiles, {config.in_dim}), and got "
                f"{tuple(features.shape)}. For a batch, call it once for each slide."
            )
        check_given(covariates, takes_covariates=bool(config.covariates))
        cells = as_cells(config.covariate_names, covariates)
        check_covariates(config.covariates, cells)
        places = make_bag(np.zeros((len(features), 1)), coords, "The bag")
        extent = places.tile_extent
        if extent and extent < _SMALLEST_TILE:
            extent = 1.0
        # An aggregator may change its input.
        return PlacedBag(features.clone(), places.coords, extent, cells)
