"""What the timm and transformers encoders have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def explain_failure(source: str) -> Iterator[None]:
    """Turn whatever goes wrong in fetching or building a model into advice."""
    try:
        yield
    except ZooError:
        raise
    except Exception as error:
        cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
        raise ZooError(
            f"The encoder '{source}' cannot be loaded: {cause}. Check the name. For a gated model, "
            "accept its terms on the Hub and run `hf auth login`. With no network, give a folder "
            "that holds a copy, as NAME:FOLDER or with --encoder-weights."
        ) from error
