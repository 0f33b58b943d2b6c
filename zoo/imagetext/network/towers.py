"""Towers turn images or texts into features, by running a network or by reading a cache."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.contracts.encoder import USUAL_SIDE, Encoder, weights_hash
from zoo.contracts.records import PluginRecord
from zoo.contracts.weights.pretrained import (
    explain_failure,
    load_transformers,
    quiet_transformers,
    read_license,
)
from zoo.core.device import explain_memory, send
from zoo.core.errors import ZooError
from zoo.core.progress import progress_bar
from zoo.core.settings.schema import Schema
from zoo.engine.batch_norm import freeze_statistics
from zoo.images.augment import Augmentation
from zoo.images.reading import ImageLike, in_threads, on_black_square, read_image
from zoo.imagetext.public.checkpoint import load_half
from zoo.imagetext.settings import TextChoice
from zoo.registry.build import build

Batch = dict[str, Tensor]


class TowerRecord(Schema):
    """All that determines a tower's features."""

    choice: PluginRecord | TextChoice
    dim: PositiveInt
    weights_sha256: str
    license: str
    preprocessing: dict[str, Any] | None = None  # from the encoder's record; None for text

    @property
    def source(self) -> str:
        options = getattr(self.choice, "options", {})
        return str(options.get("source") or self.choice.name)


class Tower(nn.Module, ABC):
    dim: int
    batch_size = 32
    augmentation: Augmentation | None = None

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("anchor", torch.empty(0), persistent=False)  # shows the tower's device

    @abstractmethod
    def prepare(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        """Make the input of `forward`. Given a seed for each item, a tower may augment them."""

    def batch(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        device = self.get_buffer("anchor").device
        return {name: send(tensor, device) for name, tensor in self.prepare(items, seeds).items()}

    @torch.no_grad()
    def encode(self, items: Sequence[Any], *, show: bool = False) -> Tensor:
        """Encode the items in batches, and return their features (N, dim) on the CPU."""
        features = torch.empty(len(items), self.dim)
        with (
            progress_bar("Encoding", len(items), show=show) as advance,
            explain_memory(f"Encoding {self.batch_size} inputs at once", "Choose a smaller tower."),
        ):
            for start in range(0, len(items), self.batch_size):
                some = items[start : start + self.batch_size]
                features[start : start + len(some)] = self(**self.batch(some))
                advance(len(some))
        return features


class NetworkTower(Tower):
    choice: Any  # a `PluginRecord` for images, and a `TextChoice` for text

    @abstractmethod
    def describe(self) -> TowerRecord:
        """Return the tower's record, with the hash of its current weights."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Save the tower in its own library's format, so that later releases can still read it."""

    def freeze(self, share: float) -> Self:
        """Stop training the given share of the weights, starting with those nearest the input."""
        parameters = list(self.parameters())
        ends = np.cumsum([weight.numel() for weight in parameters])
        for parameter, end in zip(parameters, ends, strict=True):
            parameter.requires_grad_(bool(end > share * ends[-1]))
        return self

    def train(self, mode: bool = True) -> Self:
        """Set the mode, but keep batch norm in eval mode.

        Otherwise the loss would depend on how a batch is divided among workers and micro-batches.
        """
        super().train(mode)
        freeze_statistics(self)
        return self


class ImageTower(NetworkTower):
    batch_size = 8

    def __init__(self, choice: PluginRecord, weights: Path | None = None) -> None:
        super().__init__()
        self.choice = choice
        moved = {"source": str(weights)} if weights else {}
        self.encoder: Encoder = build("encoder", choice, **moved)
        self.dim = self.encoder.record.dim

    def read(self, image: ImageLike) -> np.ndarray:
        """The `image` as the encoder sees it, in uint8 (H, W, 3)."""
        picture = read_image(image)
        pixels = self.encoder.fit_picture(picture)
        side = self.encoder.record.resize or USUAL_SIDE
        return on_black_square(picture, side) if pixels is None else pixels

    def prepare(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        def read(at: int) -> np.ndarray:
            pixels = self.read(items[at])
            return self.augmentation(pixels, seeds[at]) if self.augmentation and seeds else pixels

        return {"pixels": torch.from_numpy(np.stack(in_threads(read, range(len(items)))))}

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder(pixels)

    def describe(self) -> TowerRecord:
        record = self.encoder.record
        return TowerRecord(
            choice=self.choice,
            dim=self.dim,
            weights_sha256=weights_hash(self.encoder),
            license=record.license,
            preprocessing=record.model_dump(mode="json", exclude={"weights_sha256", "license"}),
        )

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)


class TextTower(NetworkTower):
    def __init__(self, choice: TextChoice, weights: Path | None = None) -> None:
        import transformers

        super().__init__()
        self.choice, source = choice, str(weights or choice.name)
        self.network = load_transformers(source, "text_model")
        if self.network.main_input_name != "input_ids":
            raise ZooError(f"'{source}' does not take text. Choose a language model.")
        with explain_failure(source), quiet_transformers():
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False, padding_side="right"
            )
        if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens):
            raise ZooError(f"'{source}' has no tokenizer files. Save the tokenizer there too.")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.license = read_license(source)
        with torch.no_grad():
            self.dim = self(**self.prepare(["a"])).shape[1]

    def prepare(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        longest = min(self.choice.max_tokens, self.tokenizer.model_max_length)
        tokens = self.tokenizer(
            list(items), padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        return {"ids": tokens["input_ids"], "mask": tokens["attention_mask"]}

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        network = self.network.get_encoder() if hasattr(self.network, "decoder") else self.network
        layers = network(ids, attention_mask=mask, output_hidden_states=True)
        tokens = layers.last_hidden_state
        if self.choice.pooling == "cls":
            return tokens[:, 0]
        if self.choice.pooling == "medclip":
            tokens = torch.stack([*layers.hidden_states[1:3], tokens]).mean(dim=0)
        return (tokens * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)

    def encode(self, items: Sequence[Any], *, show: bool = False) -> Tensor:
        """Encode texts of similar length together, which avoids most of the padding."""
        order = np.argsort([len(text) for text in items], kind="stable")
        return super().encode([items[at] for at in order], show=show)[order.argsort()]

    def describe(self) -> TowerRecord:
        weights = weights_hash(self.network)
        return TowerRecord(
            choice=self.choice, dim=self.dim, weights_sha256=weights, license=self.license
        )

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)


class PublicTextTower(NetworkTower):
    """The text half of a transformers or open_clip checkpoint, with its projection."""

    def __init__(self, choice: TextChoice, weights: Path | None = None) -> None:
        super().__init__()
        self.choice, self.public = choice, load_half(str(weights or choice.name), "text")
        with torch.no_grad():
            self.dim = self(**self.prepare(["a"])).shape[1]

    def prepare(self, items: Sequence[Any], seeds: Sequence[int] | None = None) -> Batch:
        return self.public.tokenize(list(items))

    def forward(self, **tokens: Tensor) -> Tensor:
        return self.public.embed_tokens(**tokens)

    def describe(self) -> TowerRecord:
        weights = weights_hash(self.public)
        return TowerRecord(
            choice=self.choice, dim=self.dim, weights_sha256=weights, license=self.public.license
        )

    def save(self, folder: Path) -> None:
        self.public.save(folder)


def build_tower(choice: PluginRecord | TextChoice, weights: Path | None = None) -> NetworkTower:
    """Build a tower. If `weights` names a folder, load from it and not from the choice's source."""
    with torch.random.fork_rng(devices=[]):  # building must not move the caller's generator
        if isinstance(choice, TextChoice):
            kind = PublicTextTower if choice.pooling == "projection" else TextTower
            return kind(choice, weights).eval()
        return ImageTower(choice, weights).eval()
