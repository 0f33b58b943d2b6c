"""Skeleton recall."""

from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor
from torch.nn import functional as F

from zoo import Tracing
from zoo_losses.dice import DiceLoss, share_inside


class SkeletonRecall(DiceLoss):
    """Adds the share of the reference's centre lines that is missed (Kirchhoff et al. 2024).

    Only the reference is thinned, so it costs almost nothing. It pushes for unbroken vessels, and
    leaves false ones to cross-entropy and Dice.

    Args:
        weight: That of the recall term.
        radius: The centre lines are widened by this many pixels, within the vessel, into tubes.
    """

    citation = (
        "Kirchhoff et al. Skeleton Recall Loss for Connectivity Conserving and Resource Efficient "
        "Segmentation of Thin Tubular Structures. ECCV 2024."
    )
    needs_skeleton = True

    def __init__(self, *, weight: NonNegativeFloat = 1.0, radius: NonNegativeInt = 1) -> None:
        self.weight, self.radius = weight, radius

    def __call__(self, logits: Tensor, truth: Tracing) -> dict[str, Tensor]:
        tubes = F.max_pool2d(truth.skeleton, 2 * self.radius + 1, 1, self.radius) * truth.mask
        missed = 1 - share_inside(tubes, logits.sigmoid())
        return super().__call__(logits, truth) | {"skeleton_recall": self.weight * missed}
