"""The contract of an objective, which learns from pairs of image and text embeddings."""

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
    """What an objective returns for one batch.

    Args:
        loss: The scalar to minimise, as a mean over the batch.
        logs: Named scalars that are shown during training, but not trained on.
    """

    loss: Tensor
    logs: dict[str, Tensor] = field(default_factory=dict)


class Objective(nn.Module, Plugin, ABC):
    """A loss over the embeddings of one whole batch. It holds its own learned temperature.

    The engine gathers the embeddings from all workers and micro-batches first, so an objective does
    not need to know how the batch was divided.

    Args:
        temperature: The initial value of the learned temperature, from 0.01 to 1. It stays in that
            range, which is widened only to hold a value that is loaded from a checkpoint.
    """

    needs_pairs: ClassVar[bool] = False  # whether text i must describe image i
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
        self._log_scale_limits = -math.log(HIGHEST_TEMPERATURE), -math.log(LOWEST_TEMPERATURE)
        self.register_load_state_dict_post_hook(_widen_limits)

    @abstractmethod
    def forward(
        self,
        images: Tensor,
        texts: Tensor,
        *,
        image_labels: Tensor | None = None,
        text_labels: Tensor | None = None,
    ) -> ObjectiveOutput:
        """Compute the loss of one batch.

        Args:
            images: Image embeddings (N, D) of unit length.
            texts: Text embeddings (M, D) of unit length.
            image_labels: The images' findings (N, F): 1 present, 0 absent or unmentioned, and -1
                uncertain.
            text_labels: The texts' findings (M, F), coded in the same way.
        """

    def logits(self, images: Tensor, texts: Tensor) -> Tensor:
        """Return (N, M) scores of images against texts. Zero-shot classification uses them too.

        Args:
            images: Image embeddings (N, D) of unit length.
            texts: Text embeddings (M, D) of unit length.
        """
        return self.scale() * images @ texts.T

    def scale(self) -> Tensor:
        """One over the temperature."""
        # Clamp in place: a clamped copy has no gradient past a limit, so it would be stuck there.
        self.log_scale.data.clamp_(*self._log_scale_limits)
        return self.log_scale.exp()


def _widen_limits(objective: Objective, _: object) -> None:
    """Public models were trained under other limits: SigLIP's temperature is 0.0085."""
    values = *objective._log_scale_limits, objective.log_scale.item()
    objective._log_scale_limits = min(values), max(values)
