"""Plugins for the nodes of a test cluster. They are slow on purpose, and note where they ran."""

import os
import time
from pathlib import Path

import ray
import torch
from torch import nn

import zoo


def leave_note(folder, event):
    if folder and ray.is_initialized():
        with Path(folder, ray.get_runtime_context().get_node_id()).open("a") as file:
            print(event, os.getpid(), file=file)


class Dawdler(zoo.Aggregator):
    def __init__(self, in_dim, num_outputs, *, notes="", pause=0.0, broken=False):
        super().__init__(in_dim, num_outputs)
        self.notes, self.pause, self.broken = notes, pause, broken
        self.head = nn.Linear(in_dim, num_outputs)

    def train(self, mode=True):
        if mode:  # training mode is set once in each epoch
            leave_note(self.notes, "step")
            time.sleep(self.pause * ray.is_initialized())
        return super().train(mode)

    def forward(self, features, coords=None):
        assert not self.broken, "broken on purpose"
        pooled = features.amax(dim=0)
        return zoo.BagOutput(self.head(pooled), pooled, self.head(features))


class SlowEncoder(zoo.Encoder):
    def __init__(self, *, notes=""):
        super().__init__()
        self.notes, self.calls = notes, 0
        leave_note(notes, "load")
        colours = {"mean": (0, 0, 0), "std": (1, 1, 1)}
        self.record = zoo.EncoderRecord(weights_sha256="0", dim=3, pooling="mean", **colours)

    def forward(self, tiles):
        self.calls += 1
        if self.notes and self.calls > 1:  # the first call only tries a made-up tile
            leave_note(self.notes, "step")
            time.sleep(0.7 * ray.is_initialized())
        return tiles.mean(dim=(1, 2), dtype=torch.float32)
