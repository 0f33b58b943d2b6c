"""What the timm and transformers encoders have in common."""

from typing import Literal

import torch
from torch import Tensor

from zoo import ZooError

Pooling = Literal["auto", "cls", "mean", "cls+mean"]
Resize = int | Literal["auto"] | None


def pool_tokens(tokens: Tensor, pooling: str, prefix_tokens: int, has_class: bool) -> Tensor:
    """Pool (B, T, D) tokens, of which the first few are class and register tokens."""
    if "cls" in pooling and not has_class:
        raise ZooError(f"This encoder has no class token, so pooling cannot be '{pooling}'.")
    parts = {"cls": tokens[:, 0], "mean": tokens[:, prefix_tokens:].mean(dim=1)}
    return torch.cat([parts[part] for part in pooling.split("+")], dim=1)
