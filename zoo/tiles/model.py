"""A tile model: it answers for single tiles, and serves slide models as their encoder."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from zoo.contracts.probe import check_probe
from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.contracts.target import Answer
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.registry.build import build
from zoo.store.card import render_card
from zoo.store.familiarity import familiarity_facts
from zoo.store.folder import CONFIG, WEIGHTS, read_config, read_weights
from zoo.store.model import Model, ModelConfig
from zoo.targets.choice import StoredTarget
from zoo.tiles.card import network_name
from zoo.tiles.files import TileFile, as_tile, list_tiles
from zoo.tiles.network import TileNetwork

BACKBONE = "backbone"  # the subfolder that holds the encoder, in its own library's format
_BATCH_PIXELS = 2**20


class TileConfig(ModelConfig):
    family: Literal["tiles"] = "tiles"
    backbone: PluginRecord  # its `source` says where training started
    record: EncoderRecord  # of the trained encoder
    tile_size: PositiveInt
    mpp: PositiveFloat | None
    target: StoredTarget


class TileModel(Model):
    """Answers for single tiles. Give its name or folder wherever an encoder is asked for."""

    config_class = TileConfig
    config: TileConfig
    module: TileNetwork

    @classmethod
    def build(cls, config: TileConfig, **options: str) -> TileNetwork:
        return TileNetwork(build("encoder", config.backbone, **options), config.target.num_outputs)

    @classmethod
    def from_folder(cls, folder: Path, **options: Any) -> Self:
        config = TileConfig.parse(read_config(folder), folder / CONFIG)
        if not (folder / BACKBONE).is_dir():
            raise ZooError(f"{folder / BACKBONE} is missing. Copy the whole folder again.")
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
            network = cls.build(config, source=str(folder / BACKBONE))
        try:
            network.head.load_state_dict(read_weights(folder))
        except RuntimeError as error:
            raise ZooError(f"{folder / WEIGHTS} does not fit its config. Copy it again.") from error
        if network.encoder.record.weights_sha256 != config.record.weights_sha256:
            raise ZooError(f"{folder / BACKBONE} is not the one that was trained. Copy it again.")
        check_probe(network, config.probe, folder, "train again")
        return cls(config, network, folder=folder, **options)

    def __repr__(self) -> str:
        return f"TileModel({self.config.card.name!r}, {self.config.target!r})"

    @overload
    def predict(self, tiles: PathLike, *, answer_unfamiliar: bool = False) -> Answer: ...

    @overload
    def predict(
        self, tiles: list[Any] | tuple[Any, ...], *, answer_unfamiliar: bool = False
    ) -> list[Answer]: ...

    @overload  # An array's type does not say whether it is one tile or several.
    def predict(self, tiles: object, *, answer_unfamiliar: bool = False) -> Any: ...

    def predict(self, tiles: Any, *, answer_unfamiliar: bool = False) -> Answer | list[Answer]:
        """Answer for one tile, or give a list of answers for several.

        Args:
            tiles: A picture's file or a uint8 (H, W, 3) array. Or several: a list of those, an
                (N, H, W, 3) array, or a folder or zip, whose tiles are taken in order of name.
                Each is resized to the size that the model was trained on. A type checker takes a
                path for one tile.
            answer_unfamiliar: Give the prediction for an unfamiliar tile too, which is otherwise
                None.
        """
        is_path, is_one = isinstance(tiles, str | os.PathLike), False
        if is_path and (Path(tiles).is_dir() or Path(tiles).suffix.lower() == ".zip"):
            tiles = list(list_tiles(Path(tiles)).values())
        elif not isinstance(tiles, list | tuple) and getattr(tiles, "ndim", 0) != 4:
            tiles, is_one = [tiles], True
        answers = [answer for _, answer in self.answers(tiles)]
        if not answer_unfamiliar:
            answers = [answer.withheld() for answer in answers]
        return answers[0] if is_one else answers

    def answers(self, tiles: Any) -> list[tuple[np.ndarray, Answer]]:
        """The estimate and the answer for each of a sequence of `tiles`. It withholds nothing."""
        answers = []
        for estimate, features in self._encode(tiles):
            unfamiliar, distance = self.judge_familiarity(features)
            answer = self.config.target.answer(estimate)
            answers.append((estimate, replace(answer, unfamiliar=unfamiliar, distance=distance)))
        return answers

    def estimates(self, tiles: Any) -> list[np.ndarray]:
        """The target's estimate, such as probabilities, for each of a sequence of `tiles`."""
        return [estimate for estimate, _ in self._encode(tiles)]

    def features(self, tiles: Any) -> list[np.ndarray]:
        """The encoder's vector for each of a sequence of `tiles`."""
        return [features for _, features in self._encode(tiles)]

    def _encode(self, tiles: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each tile's estimate and features, computed a batch at a time."""
        side, target = self.config.tile_size, self.config.target
        size = max(1, _BATCH_PIXELS // max(side, self.config.record.resize or 0) ** 2)
        for start in range(0, len(tiles), size):
            pixels = [
                tile.read(side) if isinstance(tile, TileFile) else as_tile(tile, side)
                for tile in tiles[start : start + size]
            ]
            estimates, features = self.module.estimates_and_features(np.stack(pixels), target)
            yield from zip(estimates, features, strict=True)

    def stored_weights(self) -> dict[str, torch.Tensor]:
        return self.module.head.state_dict()

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        return {BACKBONE: self.module.encoder.save}

    def describe(self) -> str:
        return f"an encoder of {self.config.record.dim} features, trained on tiles"

    def readme(self, name: str | None = None) -> str:
        config, record = self.config, self.config.record
        scale = f" at {config.mpp:g} µm a pixel" if config.mpp else ""
        resize = f"resized to {record.resize} px" if record.resize else "not resized"
        facts = {
            "Input": f"Tiles of {config.tile_size} px{scale}, {resize}",
            "Network": f"Fine-tuned from {network_name(config.backbone)}, whose licence is "
            f"{record.license}",
            "Features": f"{record.dim}, pooling: {record.pooling}",
            "As an encoder": "Give this model's name or folder to --encoder",
            **familiarity_facts(config.familiarity),
        }
        usage = 'answer = model.predict("tile.png")\nprint(answer.prediction, answer.details)'
        facts |= config.target.wording().facts
        return render_card(
            config.card, facts, name, usage, task="image-classification", parts=[config.backbone]
        )
