"""Soft clDice."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from zoo import Tracing
from zoo_losses.dice import DiceLoss, share_inside


class SoftCLDice(DiceLoss):
    """Adds soft clDice, which weighs a vessel by its length (Shit et al. 2021).

    It asks that each mask's soft skeleton lie inside the other mask. The paper mixes it with Dice
    alone; here cross-entropy stays too, so that the three losses differ in one term.

    Args:
        weight: clDice's share of the mixture with Dice, the paper's alpha.
        iterations: Erosions for the soft skeleton. It must reach the radius of the widest vessel.
    """

    citation = (
        "Shit et al. clDice: a Novel Topology-Preserving Loss Function for Tubular Structure "
        "Segmentation. CVPR 2021."
    )

    def __init__(
        self, *, weight: Annotated[float, Field(ge=0, le=1)] = 0.4, iterations: PositiveInt = 8
    ) -> None:
        self.weight, self.iterations = weight, iterations

    def __call__(self, logits: Tensor, truth: Tracing) -> dict[str, Tensor]:
        terms, found = super().__call__(logits, truth), logits.sigmoid() * truth.region
        precision = share_inside(soft_skeleton(found, self.iterations), truth.mask)
        sensitivity = share_inside(soft_skeleton(truth.mask, self.iterations), found)
        cldice = 2 * precision * sensitivity / (precision + sensitivity)
        return terms | {
            "dice": (1 - self.weight) * terms["dice"],
            "cldice": self.weight * (1 - cldice),
        }


def soft_skeleton(masks: Tensor, iterations: int) -> Tensor:
    """The ridges that an opening removes, gathered while the masks are eroded step by step."""
    # A CPU pools many channels at once if they are stored last, so the batch poses as channels.
    masks = masks.transpose(0, 1).contiguous(memory_format=torch.channels_last)
    skeleton = torch.zeros_like(masks)
    for _ in range(iterations + 1):
        eroded = _erode(masks)
        ridge = F.relu(masks - F.max_pool2d(eroded, 3, 1, 1))
        skeleton, masks = skeleton + (1 - skeleton) * ridge, eroded
    return skeleton.transpose(0, 1)


def _erode(masks: Tensor) -> Tensor:
    """The least of each pixel and its four neighbours."""
    upright, across = (
        F.max_pool2d(-masks, (3, 1), 1, (1, 0)),
        F.max_pool2d(-masks, (1, 3), 1, (0, 1)),
    )
    return -torch.where(upright > across, upright, across)
