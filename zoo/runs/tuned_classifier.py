"""An encoder with a head for findings, which one family trains and another makes a model of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import PluginRecord

TUNED_FOLDER = "fine-tuned"  # in the results of `zoo evaluate --fine-tune`


@dataclass(frozen=True)
class TunedClassifier:
    """What `--fine-tune` has trained.

    Attributes:
        origin: The plugin that builds the encoder's architecture.
        encoder: With its trained weights.
        head: Gives the log odds of each of the `findings`.
        findings: Their names.
        side: That of the square in which the encoder saw each image.
        learned_from: The images that it trained or validated on, each with its patient.
    """

    origin: PluginRecord
    encoder: Encoder
    head: nn.Linear
    findings: Sequence[str]
    side: int
    learned_from: Mapping[Path, str]
