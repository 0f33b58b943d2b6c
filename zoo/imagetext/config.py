"""`config.json` and the README of an image-text model."""

from typing import Literal

from pydantic import PositiveInt

from zoo.contracts.records import PluginRecord
from zoo.core.settings.schema import Schema
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.network.towers import TowerRecord
from zoo.labeler.vocabulary import Vocabulary
from zoo.registry.build import PUBLIC_ENCODER
from zoo.store.card import render_card
from zoo.store.familiarity import familiarity_facts
from zoo.store.model import ModelConfig

Side = Literal["image", "text"]
SIDES: tuple[Side, Side] = ("image", "text")
_USAGE = 'print(model.zero_shot(["chest.png"]).rows())'


class ImageTextConfig(ModelConfig):
    family: Literal["imagetext"] = "imagetext"
    objective: PluginRecord
    embed_dim: PositiveInt
    towers: dict[Side, TowerRecord]
    stored: tuple[Side, ...]  # the towers that were trained, and so are in the model's folder
    vocabulary: Vocabulary
    calibration: Calibration | None = None

    def fetched(self) -> list[Schema]:
        return [record for side, record in self.towers.items() if side not in self.stored]


def model_card(config: ImageTextConfig, model_name: str | None) -> str:
    is_public = config.towers["image"].choice.name == PUBLIC_ENCODER
    framing = "resized and cropped as its authors do" if is_public else "centred on a black square"
    facts = {"Input": f"PNG, JPEG or DICOM images, {framing}; and sentences"}
    for side, tower in config.towers.items():
        state = "trained, and stored here" if side in config.stored else "frozen, and fetched"
        facts[f"{side.capitalize()} tower"] = (
            f"{tower.source}, {state}. {tower.dim} features, weights {tower.weights_sha256[:12]}. "
            f"Its licence, {tower.license}, may extend to this model"
        )
    facts["Objective"] = config.objective.summary
    facts["Embeddings"] = f"{config.embed_dim} wide, of unit length"
    facts |= familiarity_facts(config.familiarity)
    choices = [tower.choice for tower in config.towers.values()]
    parts = [one if isinstance(one, PluginRecord) else one.name for one in choices]
    return render_card(
        config.card, facts, model_name, _USAGE, task="zero-shot-image-classification", parts=parts
    )
