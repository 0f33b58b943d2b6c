"""Plugins as an outside author would write them: quick, and with answers known in advance."""

import torch
from torch import nn

import zoo


class ColourEncoder(zoo.Encoder):
    """A tile's mean and spread in each channel."""

    def __init__(self, *, gain: float = 1.0):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(gain))
        self.record = zoo.EncoderRecord(
            weights_sha256=zoo.weights_hash(self),
            dim=6,
            pooling="moments",
            mean=(0, 0, 0),
            std=(1, 1, 1),
            license="lab-only",
        )

    def forward(self, tiles):
        images = self.preprocess(tiles)
        return self.gain * torch.cat([images.mean(dim=(2, 3)), images.std(dim=(2, 3))], dim=1)


class Greenest(zoo.Aggregator):
    """Evidence for the last class is how much greener than red a tile is."""

    score_kind = "evidence"
    needs_coords = True

    def __init__(self, in_dim, num_outputs, *, sharpness=30.0):
        super().__init__(in_dim, num_outputs)
        self.sharpness = sharpness
        self.bias = nn.Parameter(torch.zeros(num_outputs))

    def forward(self, features, coords=None):
        green = self.sharpness * (features[:, 1:2] - features[:, :1])
        scores = nn.functional.pad(green, (self.num_outputs - 1, 0)) + self.bias
        return zoo.BagOutput(scores.amax(dim=0), coords.amax(dim=0), scores)
