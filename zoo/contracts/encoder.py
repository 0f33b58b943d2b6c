"""The contract of a tile encoder."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.contracts.plugin import Plugin
from zoo.contracts.records import EncoderRecord
from zoo.core.device import send

# An `interpolation` that rounds as Pillow does. torch's own differs by up to a grey level.
PILLOW_BILINEAR = "pillow-bilinear"
USUAL_SIDE = 224  # of the pictures for an encoder that takes any size


class Encoder(nn.Module, Plugin, ABC):
    """Turns tiles into features. Its `record` states everything that determines those features.

    If the constructor has an option named `source`, that option says where the weights come from,
    and users can set it by writing `NAME:SOURCE`.
    """

    record: EncoderRecord
    # Whether a GPU may run `forward` under bfloat16 autocast without being told to.
    allows_bfloat16: ClassVar[bool] = False
    # The same for float16. It is chosen where bfloat16 is not allowed, or the GPU lacks it.
    allows_float16: ClassVar[bool] = False
    # Whether a CPU should run it with ONNX Runtime, which is faster for convolutions and offers
    # int8. `forward` must then be traceable, and leave all handling of pixels to `preprocess`.
    suits_onnx: bool = False
    # Whether a slide model keeps a copy of it, written by `save`, as its weights are nowhere else.
    is_carried: ClassVar[bool] = False
    # The side in pixels and the microns per pixel of the tiles that it learned from, where known.
    # Slides are cut so for it by default.
    trained_on: tuple[int | None, float | None] = (None, None)

    @abstractmethod
    def forward(self, tiles: Tensor) -> Tensor:
        """Encode a batch of tiles as features of shape (B, record.dim).

        Args:
            tiles: RGB pixels, as uint8 (B, H, W, 3).
        """

    @classmethod
    def describe(cls, **options: Any) -> EncoderRecord | None:
        """Return the record without its hash, or None if it cannot be known without the weights.

        Args:
            **options: The options that the constructor would be given.
        """
        return None

    @classmethod
    def describe_scale(cls, **options: Any) -> tuple[int | None, float | None]:
        """Return `trained_on` without building the encoder. Override this if options change it.

        Args:
            **options: The options that the constructor would be given.
        """
        return cls.trained_on

    @classmethod
    def describe_source(cls, **options: Any) -> str | None:
        """Return where the weights come from. If that is on the Hub, a card names it as its base.

        Args:
            **options: The options that the constructor would be given.
        """
        return options.get("source")

    def save(self, folder: Path) -> None:
        """Write weights that `source=folder` loads. An encoder needs this to be trained.

        Args:
            folder: The folder to write the weights to.
        """
        raise NotImplementedError

    def optimize_for_inference(self) -> None:
        """Make the encoder faster without changing its features, such as by folding batch norm.

        This is called once, when the encoder is in eval mode and on its device. The encoder is
        never trained or saved afterwards.
        """

    def fit_picture(self, picture: Image.Image) -> np.ndarray | None:
        """Resize and crop a whole image as this encoder's authors do, giving uint8 (H, W, 3).

        If it returns None, an image that is not a tile is centred on a black square.

        Args:
            picture: An RGB image of any size.
        """
        return None

    def preprocess(self, tiles: Tensor) -> Tensor:
        """Resize, crop and normalise tiles as `record` says, giving float (B, 3, H, W).

        Args:
            tiles: RGB pixels, as uint8 (B, H, W, 3).
        """
        record = self.record
        if record.interpolation == PILLOW_BILINEAR and record.resize and tiles.dtype == torch.uint8:
            tiles = _resized_by_pillow(tiles, record.resize)
        images = tiles.permute(0, 3, 1, 2) / 255
        if record.resize and images.shape[2:] != (size := (record.resize, record.resize)):
            mode = (record.interpolation or "bilinear").removeprefix("pillow-")
            images = F.interpolate(images, size, mode=mode, antialias=True).clamp(0, 1)
        if record.crop:
            start = (images.shape[-1] - record.crop) // 2
            images = images[..., start : start + record.crop, start : start + record.crop]
        mean, std = send([record.mean, record.std], images.device, images.dtype).view(2, 3, 1, 1)
        return (images - mean) / std


def _resized_by_pillow(tiles: Tensor, side: int) -> Tensor:
    if tiles.shape[1:3] == (side, side):
        return tiles
    pictures = map(Image.fromarray, tiles.numpy(force=True))
    resized = [picture.resize((side, side), Image.Resampling.BILINEAR) for picture in pictures]
    return send(np.stack([np.asarray(picture) for picture in resized]), tiles.device)


def weights_hash(module: nn.Module) -> str:
    """Return the SHA-256 of a module's weights, whatever file they came from.

    Names and their order are left out, because libraries rename layers between releases.

    Args:
        module: The module whose floating-point parameters and buffers are hashed.
    """
    digests = sorted(
        hashlib.sha256(tensor.to("cpu", torch.float32).contiguous().numpy().data).digest()
        for tensor in module.state_dict().values()
        if tensor.is_floating_point()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()
