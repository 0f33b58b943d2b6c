"""The contract of a segmentation network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo.contracts.plugin import Plugin
from zoo.contracts.probe import made_up


class Segmenter(nn.Module, Plugin, ABC):
    """Gives each pixel of an image a logit for being foreground.

    It is trained on small crops and run on larger windows, so a pixel's answer should depend only
    on its surroundings, and never on the other images of a batch.

    It is written for one class. For several, zoo widens its `last_layer` or, if it names none,
    trains one such network for each class.

    Args:
        in_channels: The channels of its input: 1, or 3 for colour.

    Attributes:
        stride: The height and width of every input are multiples of this.
        side: The height and width of every input, for a network that takes only one size.
        train_defaults: Keys of a recipe's `train` section that suit this network.
        search_space: What `zoo tune` varies by default, written as a recipe's `search` section.
    """

    stride: int = 32
    side: int | None = None
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 20,
        "patience": None,
        "batch_size": 8,
        "lr": 2e-3,
        "weight_decay": 0.01,
        "schedule": "cosine",
        "warmup_epochs": 0.5,
        "clip_norm": 1.0,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        "train.lr": {"log": (3e-4, 5e-3)},
        "loss": ("dice", "cldice", "skeleton-recall"),
    }

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.in_channels = in_channels

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Return logits of shape (B, 1, H, W).

        Args:
            images: (B, in_channels, H, W), with a local mean of 0 and a spread of about 1.
        """

    def last_layer(self) -> nn.Conv2d | None:
        """The convolution whose one channel `forward` returns, so that classes share all before it.

        zoo gives it a channel for each class, and `forward` must then return them all.
        """
        return None

    def load_pretrained(self) -> None:
        """Fetch any pretrained weights. Training calls this, and loading a saved model does not."""

    def fitting_side(self, wanted: int) -> int:
        """The side nearest to `wanted` that this network takes: never less, unless it is fixed."""
        return self.side or math.ceil(wanted / self.stride) * self.stride

    def made_up_answer(self) -> Tensor:
        """A few logits for a fixed input, which show later whether the code has changed."""
        side, weight = self.fitting_side(32), next(self.parameters())
        images = torch.from_numpy(made_up(1, self.in_channels, side, side)).to(weight.device)
        return self(images)[0, :, :: side // 3, :: side // 3].flatten(0, 1)
