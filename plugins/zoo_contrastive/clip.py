"""CLIP."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from zoo import Objective, ObjectiveOutput, ZooError


class CLIP(Objective):
    """Each image must pick its own text out of the batch, and each text its image (Radford 2021).

    This is symmetric InfoNCE. Another patient's text is a negative, even if it says the same.
    The training defaults are `medclip`'s, so that the two compare: CLIP's own are for batches of
    32,768.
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
        # Down the columns in place, as a transposed copy costs more than the softmax.
        to_texts, to_images = (logits.log_softmax(dim).diagonal().mean() for dim in (1, 0))
        return ObjectiveOutput(-(to_texts + to_images) / 2)
