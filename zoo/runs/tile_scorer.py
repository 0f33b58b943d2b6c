"""How a model of single images lends itself to one of slides, with no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.store.card import Card
from zoo.store.familiarity import Familiarity


@dataclass(frozen=True)
class TileClassifier:
    """What a scorer brings along if it was trained on tiles, and not prompted.

    Attributes:
        encoder: Its own copy of the trained encoder, which no plugin could build.
        tile_size: The side of the tiles that it learned from.
        mpp: Their microns per pixel, if that is known.
        positive: Of two classes, the one that is the finding.
        familiarity: Its check of a tile's features.
        labels_slides: Whether a slide gets a label. Otherwise it gets only its scores and maps.
        fingerprint: That of its model.
        folder: That of its model, around which the records of its run may lie.
    """

    encoder: Encoder
    tile_size: int
    mpp: float | None
    positive: str | None
    familiarity: Familiarity | None
    labels_slides: bool
    fingerprint: str
    folder: Path | None


@dataclass(frozen=True)
class TileScorer:
    """Scores each tile for some classes.

    Attributes:
        encoder: The plugin that makes the tiles' features.
        record: What determines those features.
        logits: For each of the model's members, a module that takes the features (N, D), and gives
            each class's logit (N, classes).
        classes: Their names.
        is_exclusive: Whether the classes compete. Otherwise each logit is its own log-odds.
        card: That of the model.
        prompts: For classes that were described in words: those, as a prompts file holds them.
        classifier: For classes that were learned from tiles.
    """

    encoder: PluginRecord
    record: EncoderRecord
    logits: Sequence[nn.Module]
    classes: list[str]
    is_exclusive: bool
    card: Card
    prompts: Mapping[str, Any] = field(default_factory=dict)
    classifier: TileClassifier | None = None
