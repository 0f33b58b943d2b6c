"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.optim.adam import adam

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


def quick_step(optimizer: optim.Optimizer) -> Callable[[], object]:
    """A function that does what `optimizer.step` does, until a state is loaded into it."""
    return _AdamStep(optimizer) if isinstance(optimizer, optim.Adam) else optimizer.step


class _AdamStep:
    """Calls the function behind `Adam.step` and `AdamW.step`, with a state that it gathers once.

    Torch gathers and checks it at every step. On a small bag, that takes longer than the sums.
    """

    def __init__(self, optimizer: optim.Adam) -> None:
        self._optimizer = optimizer
        self._states: list[list[list[Tensor]]] = []  # by group, by kind and by parameter

    def __call__(self) -> None:
        groups = self._optimizer.param_groups
        if any(weight.grad is None for group in groups for weight in group["params"]):
            self._optimizer.step()
        elif self._states:
            _update(self._optimizer, self._states)
        else:
            self._optimizer.step()  # the first step makes the state
            self._states = [self._state_of(group["params"]) for group in groups]

    def _state_of(self, weights: list[Tensor]) -> list[list[Tensor]]:
        states = [self._optimizer.state[weight] for weight in weights]
        return [[state[kind] for state in states] for kind in ("exp_avg", "exp_avg_sq", "step")]


@optim.Optimizer.profile_hook_step  # so that profilers and hooks see it as any other step
def _update(optimizer: optim.Adam, states: list[list[list[Tensor]]]) -> None:
    with torch.no_grad():
        for group, (means, squares, steps) in zip(optimizer.param_groups, states, strict=True):
            adam(
                group["params"],
                [weight.grad for weight in group["params"]],
                means,
                squares,
                [],
                steps,
                fused=group["fused"],
                decoupled_weight_decay=group["decoupled_weight_decay"],
                amsgrad=False,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                maximize=False,
            )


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
