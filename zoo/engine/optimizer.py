"""Optimisers and learning-rate schedules."""

import math
from typing import Any

from torch import nn, optim

from zoo.engine.settings import TrainSettings


def make_optimizer(module: nn.Module, settings: TrainSettings) -> optim.Optimizer:
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    decayed = [param for param in trained if param.ndim > 1]  # not biases, norms or temperatures
    groups: list[dict[str, Any]] = [
        {"params": decayed, "weight_decay": settings.weight_decay},
        {"params": [param for param in trained if param.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer: optim.Optimizer
    match settings.optimizer:
        case "adam":
            optimizer = optim.Adam(groups, settings.lr, settings.betas, fused=True)
        case "adamw":
            optimizer = optim.AdamW(groups, settings.lr, settings.betas, fused=True)
        case "radam":
            optimizer = optim.RAdam(
                groups, settings.lr, settings.betas, decoupled_weight_decay=True
            )
        case "sgd":
            momentum = settings.betas[0]
            nesterov = settings.nesterov and momentum > 0
            optimizer = optim.SGD(groups, settings.lr, momentum, nesterov=nesterov)
    if not settings.lookahead:
        return optimizer
    from timm.optim import Lookahead  # timm takes seconds to import, and features need none of it

    return Lookahead(optimizer, alpha=0.5, k=6)


def learning_rate(settings: TrainSettings, epoch: int, through: float = 1.0) -> float:
    """Return the rate for `epoch` (counted from 1) when the share `through` of it is done.

    The rate depends on no other state, so a resumed run has no scheduler to restore.
    """
    warmed = min(1, (epoch - 1 + through) / settings.warmup_epochs) if settings.warmup_epochs else 1
    if settings.schedule == "constant":
        return settings.lr * warmed
    final = min(settings.final_lr, settings.lr)
    left = (1 + math.cos(math.pi * (epoch - 1) / settings.epochs)) / 2
    return (final + (settings.lr - final) * left) * warmed
