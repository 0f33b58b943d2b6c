"""How a model of single images lends itself to one of slides, with no training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.store.card import Card


@dataclass(frozen=True)
class TileScorer:
    """Scores each tile for classes that were described in words.

    Attributes:
        encoder: The plugin that makes the tiles' features.
        record: What determines those features.
        logits: Takes the features (N, D), and gives each class's logit (N, classes).
        classes: Their names.
        is_exclusive: Whether the classes compete. Otherwise each logit is its own log-odds.
        prompts: The words, as a prompts file holds them.
        card: That of the model.
    """

    encoder: PluginRecord
    record: EncoderRecord
    logits: nn.Module
    classes: list[str]
    is_exclusive: bool
    prompts: Mapping[str, Any]
    card: Card
