"""SigLIP."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import Objective, ObjectiveOutput, ZooError
from zoo_contrastive.clip import CLIP


class SigLIP(Objective):
    """Each image and each text are judged on their own, as a pair or not (Zhai et al. 2023).

    The loss is a logistic one over all N × N combinations, divided by N. Nearly all of them are
    not pairs, so a learned bias starts far below zero. The training defaults are those of `clip`.

    Args:
        temperature: The initial value of the learned temperature, from 0.01 to 1.
        bias: The initial value of the learned bias.
    """

    citation = "Zhai et al. Sigmoid Loss for Language Image Pre-Training. ICCV 2023."
    needs_pairs = True
    train_defaults: ClassVar[Mapping[str, Any]] = CLIP.train_defaults

    def __init__(self, *, temperature: float = 0.1, bias: float = -10.0) -> None:
        super().__init__(temperature=temperature)
        self.bias = nn.Parameter(torch.tensor(float(bias)))

    def forward(
        self,
        images: Tensor,
        texts: Tensor,
        *,
        image_labels: Tensor | None = None,
        text_labels: Tensor | None = None,
    ) -> ObjectiveOutput:
        if len(images) != len(texts):
            raise ZooError(f"siglip needs pairs, not {len(images)} images and {len(texts)} texts.")
        logits = self.logits(images, texts)  # (N, N)
        signs = 2 * torch.eye(len(logits), device=logits.device, dtype=logits.dtype) - 1
        return ObjectiveOutput(-F.logsigmoid(signs * logits).sum() / len(logits))

    def logits(self, images: Tensor, texts: Tensor) -> Tensor:
        return super().logits(images, texts) + self.bias
