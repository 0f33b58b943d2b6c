"""Any timm model as an encoder."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor

from zoo import Encoder, EncoderRecord, explain_failure, weights_hash
from zoo_encoders.folding import optimize
from zoo_encoders.shared import Pooling, Resize, pool_tokens


class TimmEncoder(Encoder):
    """Any timm model: `timm:resnet18.a1_in1k`, `timm:ORG/REPO` on the Hub, or `timm:FOLDER`.

    By default tiles are resized whole to the model's input size, and pooled as the model pools.

    Args:
        source: A timm name, a repository on the Hub, or a folder saved by timm.
        pooling: How tokens become one feature: "cls", "mean" or "cls+mean". "auto" is the model's
            own pooling.
        resize: The side in pixels that tiles are resized to. "auto" is the model's input size, and
            None leaves tiles as they are.
    """

    allows_bfloat16 = True

    def __init__(self, *, source: str, pooling: Pooling = "auto", resize: Resize = "auto") -> None:
        super().__init__()
        self.network = load_timm(source)
        self.pooling = pooling
        native_size = self.network.pretrained_cfg["input_size"][-1]
        with torch.inference_mode():
            dim = self._encode(torch.zeros(1, 3, native_size, native_size)).shape[1]
        self.record = timm_record(
            self.network,
            dim=dim,
            pooling="the model's own" if pooling == "auto" else pooling,
            resize=native_size if resize == "auto" else resize,
        )

    def forward(self, tiles: Tensor) -> Tensor:
        return self._encode(self.preprocess(tiles))

    def optimize_for_inference(self) -> None:
        optimize(self.network)

    def save(self, folder: Path) -> None:
        timm.models.save_for_hf(self.network, folder, safe_serialization=True)

    def _encode(self, images: Tensor) -> Tensor:
        if self.pooling == "auto":
            return self.network(images)
        tokens = self.network.forward_features(images)
        if tokens.ndim == 4:
            channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
            tokens = tokens.flatten(1, 2) if channels_last else tokens.flatten(2).mT
        prefix_tokens = getattr(self.network, "num_prefix_tokens", 0)
        has_class = getattr(self.network, "cls_token", None) is not None
        return pool_tokens(tokens, self.pooling, prefix_tokens, has_class)


def load_timm(source: str, **arguments: Any) -> Any:
    """Load a pretrained network without its classifier."""
    prefix = "local-dir:" if Path(source).is_dir() else "hf-hub:" if "/" in source else ""
    with explain_failure(source):
        name = prefix + source.removeprefix("hf-hub:")
        return timm.create_model(name, pretrained=True, num_classes=0, **arguments).eval()


def timm_record(network: Any, *, dim: int, pooling: str, resize: int | None) -> EncoderRecord:
    config = network.pretrained_cfg
    interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
    values = {
        "weights_sha256": weights_hash(network),
        "dim": dim,
        "pooling": pooling,
        "resize": resize,
        "interpolation": interpolation if resize else None,
        "mean": config["mean"],
        "std": config["std"],
        "license": config.get("license") or "unknown",
    }
    return EncoderRecord.parse(values, "The encoder")
