"""Fitting a linear head to frozen features: ridge regression, with the loss of any target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.target import Target
from zoo.tiles.training.examples import Example

_PENALTIES = np.logspace(1.5, -4, 12).tolist()  # on standardised features, the strongest first
_BIAS_PENALTY = 1e-5  # keeps the bias finite where a part lacks a class
_PARTS, _STEPS = 5, 60
_LEAST_SPREAD = 0.1  # as a share of the mean spread, so that a nearly dead feature is not blown up
_LARGEST_BATCH = 2048  # Cox's loss holds a number for each pair in a batch


@dataclass(frozen=True)
class Loss:
    """The mean loss of some examples, as a function of their logits."""

    target: Target
    truths: Tensor
    weights: np.ndarray

    @classmethod
    def of(
        cls, examples: Sequence[Example], target: Target, weight: Callable[[Any], float]
    ) -> Self:
        truths = [example.truth for example in examples]
        return cls(target, torch.tensor(truths), np.array([weight(truth) for truth in truths]))

    def at(self, rows: np.ndarray) -> "Loss":
        return Loss(self.target, self.truths[rows], self.weights[rows])

    def __call__(self, logits: Tensor) -> Tensor:
        terms = []
        for weight in np.unique(self.weights):
            alike = np.flatnonzero(self.weights == weight)
            count = math.ceil(len(alike) / _LARGEST_BATCH)
            for rows in (alike[start::count] for start in range(count)):
                share = float(weight * len(rows) / self.weights.sum())
                terms.append(share * self.target.batch_loss(logits[rows], self.truths[rows]))
        return torch.stack(terms).sum()


def choose_penalty(features: np.ndarray, loss: Loss, examples: Sequence[Example]) -> float:
    """The penalty with the lowest loss in a cross-validation by patient.

    That uses every training example, and so is far steadier than one small validation set.
    """
    parts = _parts(examples, loss.target)
    if not parts.any():
        return _PENALTIES[len(_PENALTIES) // 2]
    values = _standardised(features)[0]
    splits = [
        (np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)
    ]
    # Each fit starts from that of the last penalty, which is near.
    heads = [_zero_head(values.shape[1], loss.target.num_outputs) for _ in splits]
    losses: list[float] = []
    for penalty in _PENALTIES:
        total = 0.0
        for head, (learned, held) in zip(heads, splits, strict=True):
            _minimise(head, values[learned], loss.at(learned), penalty)
            with torch.no_grad():
                total += len(held) * float(loss.at(held)(head(values[held])))
        losses.append(total)
        if min(losses[-2:]) > min(losses):
            break
    return _PENALTIES[int(np.argmin(losses))]


def fit_head(features: np.ndarray, loss: Loss, penalty: float) -> nn.Linear:
    """The head with the lowest penalised `loss`. It takes the `features` as they are."""
    values, mean, spread = _standardised(features)
    head = _zero_head(values.shape[1], loss.target.num_outputs)
    _minimise(head, values, loss, penalty)
    head.requires_grad_(False)
    head.weight.div_(spread)
    head.bias.sub_(head.weight @ mean)
    return head


def _parts(examples: Sequence[Example], target: Target) -> np.ndarray:
    """Each example's part. Patients are dealt out stratum by stratum, so the parts are alike."""
    strata = {one.tile.patient: target.stratum(one.truth) for one in examples}
    order = sorted(strata, key=lambda patient: (strata[patient], patient))
    part_of = {patient: at % _PARTS for at, patient in enumerate(order)}
    return np.array([part_of[one.tile.patient] for one in examples])


def _standardised(features: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
    """The `features` on a standard scale, with their mean and their spread."""
    values = torch.from_numpy(features)
    mean, spread = values.mean(dim=0), values.std(dim=0, correction=0)
    spread = spread.clamp(min=_LEAST_SPREAD * float(spread.mean()) or 1.0)
    return (values - mean) / spread, mean, spread


def _zero_head(dim: int, outputs: int) -> nn.Linear:
    head = nn.utils.skip_init(nn.Linear, dim, outputs)
    head.load_state_dict({"weight": torch.zeros(outputs, dim), "bias": torch.zeros(outputs)})
    return head


def _minimise(head: nn.Linear, values: Tensor, loss: Loss, penalty: float) -> None:
    optimizer = torch.optim.LBFGS(
        head.parameters(),
        max_iter=_STEPS,
        tolerance_change=1e-7,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        size = penalty * head.weight.square().sum() + _BIAS_PENALTY * head.bias.square().sum()
        total = loss(head(values)) + size / 2
        total.backward()
        return total

    optimizer.step(objective)
