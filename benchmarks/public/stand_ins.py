"""A small random network that stands in for CTransPath, whose code is not ours to copy."""

import warnings
from pathlib import Path

import torch
from torch import nn

from zoo.core.randomness import torch_seed


def small_encoder(dim: int = 768) -> nn.Sequential:
    """(B, 3, H, W) -> (B, dim). It keeps each channel's peak, so that one grey level shows."""
    with torch_seed(0):
        layers = nn.Conv2d(3, 16, 4, stride=4), nn.GELU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()
        return nn.Sequential(*layers, nn.Linear(16, dim)).eval()


def write_onnx(
    network: nn.Module, file: Path, side: int = 224, batch_size: int | None = None
) -> None:
    """Export `network` for tiles of `side` px, in batches of any size unless one is given."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(batch_size or 1, 3, side, side),),
            str(file),
            dynamo=False,
            input_names=["input"],
            dynamic_axes=None if batch_size else {"input": {0: "count"}},
        )
