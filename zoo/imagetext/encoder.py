"""The encoder plugin `image-tower`."""

from typing import cast

import numpy as np
from PIL import Image
from torch import Tensor

from zoo.contracts.encoder import Encoder
from zoo.contracts.weights.pretrained import explain_failure
from zoo.core.errors import ZooError
from zoo.imagetext.model import ImageTextModel
from zoo.store.folder import read_config
from zoo.store.locate import find_model


class TowerEncoder(Encoder):
    """The image tower of an image-text model in zoo's format. The model's folder means this plugin.

    The model can score and search the features that its tower makes.

    Args:
        source: The run's or model's folder, a name from `zoo list`, or `hf://org/name`.
    """

    def __init__(self, *, source: str) -> None:
        super().__init__()
        with explain_failure(source):
            folder = find_model(source)
        if read_config(folder).get("family") != "imagetext":
            raise ZooError(f"{source} is not an image-text model, so it has no image tower.")
        tower = ImageTextModel.from_folder(folder, device="cpu").load_tower("image")
        self.encoder = cast(Encoder, tower.encoder)
        self.record, self.suits_onnx = self.encoder.record, self.encoder.suits_onnx

    def forward(self, tiles: Tensor) -> Tensor:
        return self.encoder(tiles)

    def fit_picture(self, picture: Image.Image) -> np.ndarray | None:
        return self.encoder.fit_picture(picture)

    def optimize_for_inference(self) -> None:
        self.encoder.optimize_for_inference()
