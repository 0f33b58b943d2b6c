"""The contract of a segmentation loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from zoo.contracts.plugin import Plugin


@dataclass(frozen=True)
class Tracing:
    """The truth for a batch of crops. Each tensor is (B, 1, H, W), and holds 0 and 1 as floats.

    Attributes:
        mask: The reference, already cleared outside the region.
        region: The pixels that count. Those outside it must not affect the loss.
        skeleton: The reference's centre lines. It is empty unless the loss `needs_skeleton`.
    """

    mask: Tensor
    region: Tensor
    skeleton: Tensor


class Loss(Plugin, ABC):
    """What a segmenter learns to make small. It has no weights of its own.

    It is written for one class. With several, zoo gives it each class against all else, and then
    the whole foreground, as crops of their own, and averages the terms.
    """

    needs_skeleton: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, logits: Tensor, truth: Tracing) -> dict[str, Tensor]:
        """Return named terms, which the engine adds up. Each has one value for each crop, as (B,).

        No crop's value may depend on another crop, or the number of workers would change the run.

        Args:
            logits: The network's output, as float32 (B, 1, H, W).
            truth: The reference for those crops.
        """
