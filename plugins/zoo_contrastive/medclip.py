"""MedCLIP's semantic matching loss."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from zoo import Objective, ObjectiveOutput, ZooError
from zoo_contrastive.clip import CLIP

_UNCERTAIN_AS = {"present": 1.0, "half": 0.5, "absent": 0.0}


class MedCLIP(Objective):
    """Match images to texts by how alike their findings are, with no pairs (Wang et al. 2022).

    Each image's target over the texts, and each text's target over the images, is a softmax of the
    similarities between their label vectors. An image or text with no finding is equally similar to
    all the others.

    The targets are nearly uniform, so the loss can fall only a little. The logged term `excess` is
    easier to read: it is the loss minus the targets' entropy, and can fall to 0.

    Args:
        temperature: The initial value of the learned temperature, from 0.01 to 1.
        similarity: How label vectors are compared. The paper uses "cosine", and the authors' code
            uses "dot".
        target_temperature: Divides the similarities before the softmax. A value below the paper's 1
            sharpens the targets.
        uncertain: Whether an uncertain finding counts as "present" (1), "half" (0.5) or "absent"
            (0).
    """

    citation = (
        "Wang et al. MedCLIP: Contrastive Learning from Unpaired Medical Images and Text. "
        "EMNLP 2022."
    )
    needs_labels = True
    train_defaults: ClassVar[Mapping[str, Any]] = CLIP.train_defaults  # from the authors' code
    search_space: ClassVar[Mapping[str, Any]] = {
        **Objective.search_space,
        "objective.target_temperature": {"log": (0.05, 1)},
    }

    def __init__(
        self,
        *,
        temperature: float = 0.07,
        similarity: Literal["cosine", "dot"] = "cosine",
        target_temperature: Annotated[float, Field(gt=0)] = 1.0,
        uncertain: Literal["present", "half", "absent"] = "present",
    ) -> None:
        super().__init__(temperature=temperature)
        self.similarity, self.target_temperature = similarity, target_temperature
        self.uncertain_as = _UNCERTAIN_AS[uncertain]

    def forward(
        self,
        images: Tensor,
        texts: Tensor,
        *,
        image_labels: Tensor | None = None,
        text_labels: Tensor | None = None,
    ) -> ObjectiveOutput:
        if image_labels is None or text_labels is None:
            raise ZooError("medclip needs image_labels and text_labels. For bare pairs, use clip.")
        logits = self.logits(images, texts)  # (N, M)
        likeness = self._vectors(image_labels, logits) @ self._vectors(text_labels, logits).T
        likeness = likeness / self.target_temperature
        loss = entropy = logits.new_zeros(())
        for dim in (1, 0):  # each image over the texts, then each text over the images
            log_targets = likeness.log_softmax(dim)
            shares = log_targets.exp() / (2 * logits.shape[1 - dim])
            loss = loss - (shares * logits.log_softmax(dim)).sum()
            entropy = entropy - (shares * log_targets).sum()
        return ObjectiveOutput(loss, {"excess": loss.detach() - entropy})

    def _vectors(self, labels: Tensor, like: Tensor) -> Tensor:
        labels = labels.to(like).nan_to_num()  # a blank cell in a table counts as absent
        vectors = torch.where(labels < 0, self.uncertain_as, labels)
        return F.normalize(vectors, dim=1) if self.similarity == "cosine" else vectors
