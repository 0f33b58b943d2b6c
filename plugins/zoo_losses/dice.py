"""Cross-entropy with Dice."""

from torch import Tensor
from torch.nn import functional as F

from zoo import Loss, Tracing


def total(pixels: Tensor) -> Tensor:
    """The sum over each crop."""
    return pixels.sum(dim=(1, 2, 3))


def share_inside(part: Tensor, whole: Tensor) -> Tensor:
    """The share of `part` that lies in `whole`, for each crop. It is 1 if `part` is empty."""
    return (total(part * whole) + 1) / (total(part) + 1)


class DiceLoss(Loss):
    """Cross-entropy plus soft Dice, the usual loss. It weighs a vessel by its area."""

    citation = (
        "Milletari et al. V-Net: Fully Convolutional Neural Networks for Volumetric Medical Image "
        "Segmentation. 3DV 2016."
    )

    def __call__(self, logits: Tensor, truth: Tracing) -> dict[str, Tensor]:
        entropy = F.binary_cross_entropy_with_logits(logits, truth.mask, reduction="none")
        found = logits.sigmoid() * truth.region
        dice = (2 * total(found * truth.mask) + 1) / (total(found) + total(truth.mask) + 1)
        return {
            "cross_entropy": total(entropy * truth.region) / total(truth.region).clamp(min=1),
            "dice": 1 - dice,
        }
