"""The contract of an image-text objective."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo.contracts.plugin import Plugin
from zoo.core.errors import ZooError

LOWEST_TEMPERATURE, HIGHEST_TEMPERATURE = 0.01, 1.0


@dataclass
class ObjectiveOutput:
    loss: Tensor  # a mean over the batch
    logs: dict[str, Tensor] = field(default_factory=dict)  # scalars that are shown, not trained on


class Objective(nn.Module, Plugin, ABC):
    """A loss over the embeddings of one whole batch, which owns its learned temperature.

    The engine gathers the batch from all workers and micro-batches, so an objective sees neither.
    """

    needs_pairs: ClassVar[bool] = False  # text i must be of image i
    needs_labels: ClassVar[bool] = False
    # Keys of a recipe's `train` section, as the method's paper sets them.
    train_defaults: ClassVar[Mapping[str, Any]] = {}
    # What `zoo tune` varies unless told otherwise, written as a recipe's `search` section.
    search_space: ClassVar[Mapping[str, Any]] = {
        "train.lr": {"log": (1e-5, 3e-3)},
        "train.weight_decay": {"log": (1e-5, 1e-1)},
        "dropout": {"uniform": (0, 0.5)},
    }

    def __init__(self, *, temperature: float = 0.07) -> None:
        super().__init__()
        if not LOWEST_TEMPERATURE <= temperature <= HIGHEST_TEMPERATURE:
            raise ZooError(
                f"The temperature cannot be {temperature}. It is kept between "
                f"{LOWEST_TEMPERATURE:g} and {HIGHEST_TEMPERATURE:g}."
            )
        self.log_scale = nn.Parameter(torch.tensor(-math.log(temperature)))

    @abstractmethod
    def forward(
        self,
        images: Tensor,
        texts: Tensor,
        *,
        image_labels: Tensor | None = None,
        text_labels: Tensor | None = None,
    ) -> ObjectiveOutput:
        """`images` (N, D) and `texts` (M, D) have unit length.

        Labels are (N, F) and (M, F): 1 present, 0 absent or unmentioned, -1 uncertain.
        """

    def logits(self, images: Tensor, texts: Tensor) -> Tensor:
        """(N, M). They also serve zero-shot classification."""
        return self.scale() * images @ texts.T

    def scale(self) -> Tensor:
        """One over the temperature."""
        # The parameter itself is clamped. A clamped copy would have no gradient to come back by.
        self.log_scale.data.clamp_(-math.log(HIGHEST_TEMPERATURE), -math.log(LOWEST_TEMPERATURE))
        return self.log_scale.exp()
