"""CLIP."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from zoo import Objective, ObjectiveOutput, ZooError


class CLIP(Objective):
    """Each image must pick its own text out of the batch, and each text its image (Radford 2021).

    The loss is symmetric InfoNCE. Another patient's text counts as a negative even if it says the
    same thing. The training defaults are those of `medclip`, so that the two can be compared;
    CLIP's own defaults are meant for batches of 32,768.

    Args:
        temperature: The initial value of the learned temperature, from 0.01 to 1.
    """

    citation = (
        "Radford et al. Learning Transferable Visual Models From Natural Language Supervision. "
        "ICML 2021."
    )
    needs_pairs = True
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "lr": 2e-5,
        "weight_decay": 1e-4,
        "batch_size": 100,
        "epochs": 10,
        "warmup_epochs": 1,
        "schedule": "cosine",
        "clip_norm": 1.0,
    }

    def forward(
        self,
        images: Tensor,
        texts: Tensor,
        *,
        image_labels: Tensor | None = None,
        text_labels: Tensor | None = None,
    ) -> ObjectiveOutput:
        if len(images) != len(texts):
            raise ZooError(f"clip needs pairs, not {len(images)} images and {len(texts)} texts.")
        logits = self.logits(images, texts)
        # The columns' softmax uses dim 0, because a transposed copy costs more than the softmax.
        to_texts, to_images = (logits.log_softmax(dim).diagonal().mean() for dim in (1, 0))
        return ObjectiveOutput(-(to_texts + to_images) / 2)
