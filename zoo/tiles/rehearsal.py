"""A short run of a tile model on made-up tiles."""

from pathlib import Path

import numpy as np
from PIL import Image

from zoo.runs.rehearsal import Rehearsal
from zoo.tiles.model import TileModel

_COLOURS = {"pink": (222, 150, 195), "purple": (120, 70, 150)}
_TILES_A_COLOUR, _SIDE = 24, 64


def rehearsal(folder: Path) -> Rehearsal:
    """Write noisy tiles of two colours into `folder`. The encoder is one that is packaged."""
    rng, tiles = np.random.default_rng(0), []
    for label, colour in _COLOURS.items():
        (folder / "tiles" / label).mkdir(parents=True)
        for number in range(_TILES_A_COLOUR):
            tiles.append((colour + rng.integers(-30, 30, (_SIDE, _SIDE, 3))).astype(np.uint8))
            Image.fromarray(tiles[-1]).save(folder / "tiles" / label / f"{number}.png")

    def answers(model: TileModel) -> np.ndarray:
        # Probabilities near 0 and 1 would hide a difference that their logarithms show.
        return np.log(model.estimates(tiles))

    settings = {
        "tiles": folder / "tiles",
        "encoder": "resnet18-lymphnode.v1",
        "train": {"batch_size": 8},
    }
    return Rehearsal(f"ResNet18, {_SIDE} px", "tiles", settings, answers)
