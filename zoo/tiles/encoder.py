"""The encoder plugin `trained`: a tile model without its head."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.contracts.encoder import Encoder
from zoo.contracts.layout import Checkpoint, TileClassifier
from zoo.contracts.weights.pretrained import explain_failure
from zoo.core.errors import ZooError
from zoo.store.folder import CONFIG, read_config
from zoo.store.locate import find_model
from zoo.store.outside.converting import Imported
from zoo.tiles.imported.importing import tile_model
from zoo.tiles.model import TileConfig, TileModel


class TrainedEncoder(Encoder):
    """An encoder made by `zoo train --tiles`. Its run's folder, or its name, means this plugin.

    Args:
        source: The run's or model's folder, a name from `zoo list`, or `hf://org/name`.
        flips: Average each tile's features over its eight turned and mirrored forms. This takes
            eight times as long.
    """

    is_carried = True

    def __init__(self, *, source: str, flips: bool = False) -> None:
        super().__init__()
        folder = _find_tile_model(source)
        self.model = TileModel.from_folder(folder, device="cpu").first_member()
        self.model.is_part = True
        self.backbone, config = self.model.networks[0].encoder, self.model.config
        self.flips = flips
        pooling = config.record.pooling
        if flips:
            pooling += ", averaged over flips"
        self.record = config.record.model_copy(update={"pooling": pooling})
        self.suits_onnx = self.backbone.suits_onnx and not flips  # ONNX has no rot90

    @classmethod
    def describe_scale(cls, **options: Any) -> tuple[int | None, float | None]:
        folder = _find_tile_model(options["source"])
        config = TileConfig.parse(read_config(folder), folder / CONFIG)
        return config.tile_size, config.mpp

    def forward(self, tiles: Tensor) -> Tensor:
        if not self.flips:
            return self.backbone(tiles)
        forms = (side.rot90(turns, (1, 2)) for side in (tiles, tiles.flip(2)) for turns in range(4))
        return torch.stack([self.backbone(form) for form in forms]).mean(dim=0)

    def optimize_for_inference(self) -> None:
        self.backbone.optimize_for_inference()

    def save(self, folder: Path) -> None:
        # It may have been trained further, as an image tower or as another tile model's start.
        model, [network] = self.model, self.model.networks
        # The head is no part of this module, so it stayed behind if the backbone moved to a GPU.
        network.head.to(next(self.backbone.parameters()).device)
        model.save(folder)


def _find_tile_model(source: str) -> Path:
    with explain_failure(source):
        folder = find_model(source)
    imported = Imported.read(source, Checkpoint(folder))
    if imported and isinstance(imported.classifier, TileClassifier):
        folder = imported.kept(tile_model)
    elif imported:
        raise ZooError(f"{source} is a slide model. `zoo extract --for` makes its features.")
    config = read_config(folder)
    if config.get("family") != "tiles":
        raise ZooError(f"{source} is a model, but no encoder. `zoo train --tiles` makes one.")
    if not config.get("carries_encoder", True):
        name = config["backbone"]["name"]
        raise ZooError(f"{source} only added a head to the encoder {name}. Use that encoder.")
    return folder
