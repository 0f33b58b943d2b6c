"""A model's prompts as a scorer of a slide's tiles."""

import copy
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from zoo.core.errors import ZooError
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.model import ImageTextModel
from zoo.runs.tile_scorer import TileScorer


class _PromptLogits(nn.Module):
    centres: Tensor

    def __init__(self, model: ImageTextModel, prompts: Prompts) -> None:
        super().__init__()
        self.projection = copy.deepcopy(model.heads.image)
        self.objective, self.has_absent = copy.deepcopy(model.heads.objective), bool(prompts.absent)
        self.register_buffer("centres", prompts.centres(model.embed_texts))

    def forward(self, features: Tensor) -> Tensor:
        logits = self.objective.logits(self.projection(features), self.centres)
        if not self.has_absent:
            return logits
        present, absent = logits.chunk(2, dim=1)
        return present - absent


def tile_scorer(
    model: ImageTextModel,
    *,
    prompts: Any = None,
    findings: Sequence[str] | str = (),
    single_label: bool = False,
) -> TileScorer:
    """Make a scorer of tiles from prompts. See `ImageTextModel.zero_shot` for options."""
    if prompts is None:
        raise ZooError("For slides, describe the classes with --prompts.")
    chosen = model.prompts(prompts, findings=findings, single_label=single_label)
    plugin, record = model.image_encoder()
    logits, card = _PromptLogits(model, chosen), model.config.card
    return TileScorer(
        plugin, record, [logits], chosen.names, not chosen.absent, card, chosen.written()
    )
