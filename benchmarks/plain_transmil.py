"""TransMIL written plainly on `nystrom-attention`: the tests' oracle and the speed baseline."""

import math
from typing import Any

import torch
from torch import Tensor

from zoo_mil.position import PPEG


def plain_logits(model: Any, features: Tensor) -> Tensor:
    """Compute a TransMIL's logits by calling each layer in turn, with no optimisation."""
    tokens = last_block_input(model, features)
    tokens = tokens + model.attentions[1](model.norms[1](tokens))
    return model.head(model.norms[2](tokens)[0, 0])


def last_block_input(model: Any, features: Tensor) -> Tensor:
    side = math.ceil(math.sqrt(len(features)))
    tokens = model.embed(features).relu()[None]
    tokens = torch.cat([model.class_token, tokens, tokens[:, : side**2 - len(features)]], dim=1)
    tokens = tokens + model.attentions[0](model.norms[0](tokens))
    return torch.cat([tokens[:, :1], _encode_position(model.position, tokens[:, 1:], side)], dim=1)


def _encode_position(position: Any, tiles: Tensor, side: int) -> Tensor:
    if not isinstance(position, PPEG):
        return position(tiles[0])[None]
    grid = tiles.transpose(1, 2).unflatten(2, (side, side))
    return sum((layer(grid) for layer in position.convolutions), grid).flatten(2).transpose(1, 2)
