"""Plugins written to contract 1 by an author who will never update them."""

from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional as F

import zoo


class Pool(zoo.Aggregator):
    """Mean pooling, with a second loss on the best tile and probabilities of its own."""

    contract_version = 1
    score_kind = "evidence"
    train_defaults: ClassVar = {"lr": 0.01, "optimizer": "adam"}

    def __init__(self, in_dim: int, num_outputs: int, *, hidden_dim: int = 4) -> None:
        super().__init__(in_dim, num_outputs)
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.head = nn.Linear(hidden_dim, num_outputs)

    def forward(self, features, coords=None):
        tiles = self.embed(features).tanh()
        embedding, tile_logits = tiles.mean(dim=0), self.head(tiles)
        extras = {"tile_logits": tile_logits}
        return zoo.BagOutput(self.head(embedding), embedding, tile_logits, extras=extras)

    def loss(self, output, target, criterion):
        tile_logits = output.extras["tile_logits"]
        best_tile = tile_logits[:, int(target)].argmax()
        return {
            "bag": criterion(output.logits, target),
            "tile": 0.5 * criterion(tile_logits[best_tile], target),
        }

    def probabilities(self, logits):
        shares = logits.sigmoid()
        return shares / shares.sum(dim=-1, keepdim=True)


class Grid(zoo.Encoder):
    """A tile's mean colour in each cell of a grid."""

    contract_version = 1

    def __init__(self, *, cells: int = 2) -> None:
        super().__init__()
        self.cells = cells
        self.gain = nn.Parameter(torch.tensor(2.0))
        self.record = zoo.EncoderRecord(
            weights_sha256=zoo.weights_hash(self),
            dim=3 * cells**2,
            pooling="grid",
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
        )

    def forward(self, tiles):
        return self.gain * F.adaptive_avg_pool2d(self.preprocess(tiles), self.cells).flatten(1)


class Match(zoo.Objective):
    """Match each image to its own text, with smoothed targets."""

    contract_version = 1
    needs_pairs = True
    train_defaults: ClassVar = {"lr": 0.01}

    def __init__(self, *, temperature: float = 0.1, smoothing: float = 0.1) -> None:
        super().__init__(temperature=temperature)
        self.smoothing = smoothing

    def forward(self, images, texts, *, image_labels=None, text_labels=None):
        logits = self.logits(images, texts)
        own_text = torch.arange(len(images), device=logits.device)
        loss = F.cross_entropy(logits, own_text, label_smoothing=self.smoothing)
        return zoo.ObjectiveOutput(loss, logs={"scale": self.scale().detach()})


class Ratio(zoo.Evaluator):
    """The predicted area over the reference's."""

    contract_version = 1
    dimensions = (2, 3)
    ideals: ClassVar = {"area_ratio": 1}

    def __init__(self, *, min_area: int = 1) -> None:
        self.min_area = min_area

    def __call__(self, pair):
        if pair.reference.area < self.min_area:
            return {"area_ratio": zoo.Undefined("the reference is too small")}
        return {"area_ratio": pair.prediction.area / pair.reference.area}
