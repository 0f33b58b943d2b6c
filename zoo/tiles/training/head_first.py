"""Fitting the head before the encoder is tuned, and keeping the tuning only if it helps.

A random head would send noise into a pretrained encoder (Kumar et al. 2022), and on a small cohort
fine-tuning often loses to the head alone.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.target import Target
from zoo.engine.workers import Workers
from zoo.images.stain import TileAugmentation
from zoo.targets.scoring import validation_figures
from zoo.tiles.network import TileNetwork, estimates_of
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.training.examples import Example
from zoo.tiles.training.head import Loss, choose_penalty, fit_head
from zoo.tiles.training.reading import SquareReader
from zoo.tiles.training.task import TileTask

_RESAMPLES = 200
# The best of several epochs wins by luck too often on a small validation set, so it must win in
# this share of resamples, which is about one standard error.
_CLEAR_WIN = 0.85


class HeadAlone(nn.Module):
    """What is needed to do without the fine-tuning. It is checkpointed with the network.

    Attributes:
        logits: Those of the validation examples, from the head that the training examples gave.
        weight: That of the head which was fitted to both.
        bias: Likewise.
    """

    logits: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, head: nn.Linear, validation: int) -> None:
        super().__init__()
        self.register_buffer("logits", torch.zeros(validation, head.out_features))
        self.register_buffer("weight", torch.zeros_like(head.weight))
        self.register_buffer("bias", torch.zeros_like(head.bias))


class HeadFirstTask(TileTask):
    """Its first epoch fits the head alone, and the others fine-tune the whole network from it.

    `added` are the validation examples that the head learns from too, if it is kept alone.
    """

    def __init__(
        self,
        network: TileNetwork,
        target: Target,
        training: Sequence[Example],
        validation: Sequence[Example],
        recipe: TileRecipe,
        reader: SquareReader,
        augment: TileAugmentation,
        workers: Workers,
        added: Sequence[Example],
    ) -> None:
        super().__init__(network, target, training, validation, recipe, reader, augment, workers)
        # Pixels arrive with their channels last, and weights laid out alike train a third faster.
        nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
        self.added = added
        self.alone = HeadAlone(network.head, len(validation))
        self.module.add_module("alone", self.alone)

    def fit_first(self, workers: Workers) -> dict[str, float]:
        network, both = self.module.network, [*self.training, *self.added]
        features = self.reader.frozen_features(network, both, workers)
        learned = features[: len(self.training)]
        held = self.reader.frozen_features(network, self.validation, workers)
        loss = Loss.of(self.training, self.target, self.weight)
        penalty = choose_penalty(learned, loss, self.training)
        network.head.load_state_dict(fit_head(learned, loss, penalty).state_dict())
        # The penalty is on a mean loss, so more examples need less of it.
        penalty *= len(learned) / len(features)
        whole = fit_head(features, Loss.of(both, self.target, self.weight), penalty)
        self.alone.load_state_dict({"logits": network.logits(held), **whole.state_dict()})
        workers.copy_from_leader(self.module)
        truths = [example.truth for example in self.validation]
        estimates = estimates_of(self.alone.logits, self.target)
        figures = validation_figures(self.target, truths, estimates, self.weight)
        named = {f"validation/{name}": float(value) for name, value in figures.items()}
        return {"train/loss": float(loss(network.logits(learned))), **named}

    def clearly_beats_head(self, logits: Tensor) -> bool:
        """Whether these validation `logits` have the lower loss in most resamples of patients."""
        loss, alone = Loss.of(self.validation, self.target, self.weight), self.alone.logits.cpu()
        patients = np.unique([one.tile.patient for one in self.validation], return_inverse=True)[1]
        rng, count, wins = np.random.default_rng(0), patients.max() + 1, 0
        for _ in range(_RESAMPLES):
            times = np.bincount(rng.integers(count, size=count), minlength=count)
            rows = np.repeat(np.arange(len(patients)), times[patients])
            wins += bool(loss.at(rows)(logits[rows]) < loss.at(rows)(alone[rows]))
        return wins >= _CLEAR_WIN * _RESAMPLES
