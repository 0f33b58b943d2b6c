"""The second stage: each aggregator learns what it can add to the local evidence."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from scripts.camelyon16.evidence import fit_odds
from scripts.camelyon16.slides import Slide
from zoo.contracts.records import PluginRecord
from zoo.engine.loop import Trainer, seeded
from zoo.engine.settings import TrainSettings
from zoo.mil.network.allowance import Allowance, logits_of_unit_odds
from zoo.mil.network.bag_network import BagNetwork, Standardizer
from zoo.mil.network.evidence import LocalEvidence, OutputWithEvidence
from zoo.mil.settings import SlideSettings
from zoo.mil.training.task import BagTask
from zoo.registry.build import build
from zoo.targets.classification.target import Classification

TARGET = Classification(classes=("normal", "tumor"), positive="tumor")
SLIDES_AN_EPOCH = 200
SETTINGS = TrainSettings(
    epochs=3, patience=None, batch_size=4, lr=3e-4, weight_decay=0.05, schedule="cosine"
)
# The networks are narrow, because their slides are made from a few dozen lesions.
AGGREGATORS: dict[str, tuple[str, dict[str, object]]] = {
    "transmil-camelyon16": (
        "transmil",
        {"hidden_dim": 64, "heads": 2, "landmarks": 64, "position_encoding": "neighbours"},
    ),
    "abmil-camelyon16": ("abmil", {"hidden_dim": 64, "attention_dim": 32}),
    "dsmil-camelyon16": ("dsmil", {"query_dim": 32, "first_is_negative": True}),
    "clam-camelyon16": ("clam-sb", {"hidden_dim": 64, "attention_dim": 32}),
}


class _SampledTask(BagTask):
    def examples(self, rng: np.random.Generator) -> Sequence[Any]:
        return super().examples(rng)[:SLIDES_AN_EPOCH]


def start_network(
    plugin: PluginRecord, standardizer: Standardizer, evidence: LocalEvidence, allowance: Allowance
) -> BagNetwork:
    """A network that gives the local evidence's answers, since its aggregator's head is zero."""
    with seeded(0):
        aggregator = build("aggregator", plugin, in_dim=len(standardizer.mean), num_outputs=2)
        network = BagNetwork(aggregator, standardize=True)
        network.standardizer, network.evidence = standardizer, copy.deepcopy(evidence)
        network.evidence.requires_grad_(False).mark.requires_grad_(True).reset_parameters()
    for part in aggregator.head.parameters():
        nn.init.zeros_(part)
    unit, pool = logits_of_unit_odds(aggregator.probabilities), network.evidence.pool
    pool.weight.copy_(unit[:, None] * pool.weight[1])
    pool.bias.copy_(unit * pool.bias[1])
    network.allowance = allowance
    return network.eval()


def train(
    network: BagNetwork, training: Sequence[Slide], valid: Sequence[Slide], folder: Path
) -> None:
    task = _SampledTask(network, TARGET, training, valid, SlideSettings())
    Trainer(task, SETTINGS, folder=folder, device=torch.device("cpu")).fit()
    network.eval()


@torch.no_grad()
def calibrate(network: BagNetwork, valid: Sequence[Slide]) -> float:
    """Weigh the evidence and the aggregator on `valid`, and return the aggregator's weight.

    The weights are folded into the last layers. The aggregator's is at most 1, because it learned
    from pieces that may be from the same slides as validation's.
    """
    assert network.evidence
    unit, parts = logits_of_unit_odds(network.aggregator.probabilities), []
    network.allowance = None
    for slide in valid:
        output = network(slide.load())
        assert isinstance(output, OutputWithEvidence)
        logits = torch.stack([output.evidence.logits, output.logits - output.evidence.logits])
        parts.append(logits.diff()[:, 0] / unit.diff())
    columns = torch.stack(parts).double().numpy()
    (of_evidence, own), intercept, network.allowance = fit_odds(columns, valid, (np.inf, 1))
    head: Any = network.aggregator.head
    for part in head.parameters():
        part.mul_(own)
    network.evidence.pool.weight.mul_(of_evidence)
    network.evidence.pool.bias.mul_(of_evidence).add_(unit * intercept)
    return float(own)
