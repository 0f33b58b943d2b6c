"""The contract of a tile encoder."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.contracts.plugin import Plugin
from zoo.contracts.records import EncoderRecord
from zoo.core.device import send


class Encoder(nn.Module, Plugin, ABC):
    """Turns tiles into features, and states in `record` all that determines them.

    An option named `source` is where the weights come from; `NAME:SOURCE` sets it.
    """

    record: EncoderRecord
    # Whether a GPU may run `forward` under bfloat16 autocast without being told to.
    allows_bfloat16: ClassVar[bool] = False

    @abstractmethod
    def forward(self, tiles: Tensor) -> Tensor:
        """uint8 (B, H, W, 3) -> (B, record.dim)."""

    @classmethod
    def describe(cls, **options: Any) -> EncoderRecord | None:
        """The record, without its hash, if it is known without the weights."""
        return None

    def save(self, folder: Path) -> None:
        """Write weights that `source=folder` reads. Without this it cannot be trained."""
        raise NotImplementedError

    def optimize_for_inference(self) -> None:
        """Rearrange itself for speed, such as by folding batch norm, with the same features.

        Called once, in eval mode and on its device. It is never trained or saved afterwards.
        """

    def preprocess(self, tiles: Tensor) -> Tensor:
        """uint8 (B, H, W, 3) -> float (B, 3, H, W), resized and normalised as `record` says."""
        record = self.record
        images = tiles.permute(0, 3, 1, 2) / 255
        if record.resize and images.shape[2:] != (size := (record.resize, record.resize)):
            mode = record.interpolation or "bilinear"
            images = F.interpolate(images, size, mode=mode, antialias=True).clamp(0, 1)
        if record.crop:
            start = (images.shape[-1] - record.crop) // 2
            images = images[..., start : start + record.crop, start : start + record.crop]
        mean, std = send([record.mean, record.std], images.device, images.dtype).view(2, 3, 1, 1)
        return (images - mean) / std


def weights_hash(module: nn.Module) -> str:
    """SHA-256 of a module's weights, whatever file they came from.

    Names and their order are left out, because libraries rename layers between releases.
    """
    digests = sorted(
        hashlib.sha256(tensor.to("cpu", torch.float32).contiguous().numpy().data).digest()
        for tensor in module.state_dict().values()
        if tensor.is_floating_point()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()
