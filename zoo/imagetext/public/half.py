"""One tower of a public checkpoint, whichever library saved it."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor, nn

from zoo.contracts.weights.pretrained import read_license
from zoo.core.errors import ZooError


class Scoring(NamedTuple):
    """How a checkpoint turns a cosine into a logit."""

    objective: str  # the built-in objective that does it in the same way
    weights: dict[str, Tensor]  # that objective's state


class Half(nn.Module, ABC):
    """The library's own model with the other tower removed, so that its own code gives the answer.

    Attributes:
        pixels: For an image half, the `resize`, `interpolation`, `mean` and `std` of its record.
    """

    pixels: dict[str, Any]

    def __init__(
        self, folder: Path, side: str, network: Any, own: Collection[str], missing: Collection[str]
    ) -> None:
        """Keep the `own` parts of `network`. `missing` are the weights that `folder` lacks."""
        super().__init__()
        if lacking := sorted(key for key in missing if key.partition(".")[0] in own):
            raise ZooError(f"{folder} has no weights for {lacking[0]}: answers would be random.")
        scale, bias = network.logit_scale, getattr(network, "logit_bias", None)
        state = {"log_scale": scale} | ({} if bias is None else {"bias": bias})
        state = {name: value.detach().reshape(()).clone() for name, value in state.items()}
        is_whole = "logit_scale" not in missing
        self.scoring = Scoring("clip" if bias is None else "siglip", state) if is_whole else None
        for name in set(parts_of(network)) - set(own):
            setattr(network, name, None)
        self.network, self.side, self.license = network.eval(), side, read_license(str(folder))

    @abstractmethod
    def fit_picture(self, picture: Image.Image) -> np.ndarray:
        """Resize and crop an image as the library does, giving uint8 (H, W, 3)."""

    @abstractmethod
    def embed_images(self, images: Tensor) -> Tensor:
        """From normalised (B, 3, H, W) to the projected embeddings, not yet of unit length."""

    @abstractmethod
    def tokenize(self, texts: list[str]) -> dict[str, Tensor]:
        """The arguments of `embed_tokens`."""

    @abstractmethod
    def embed_tokens(self, **tokens: Tensor) -> Tensor:
        """The projected embeddings, not yet of unit length."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the library's own files, with this half's weights alone."""


def parts_of(network: nn.Module) -> list[str]:
    """The names of a network's own layers and parameters."""
    return [
        name for name, _ in (*network.named_children(), *network.named_parameters(recurse=False))
    ]


def square_side(height: int, width: int, folder: Path) -> int:
    if height != width:
        raise ZooError(f"{folder} takes images of {width} × {height}. Only squares are supported.")
    return height
