"""`config.json` and the README of an image-text model."""

from typing import Literal

from pydantic import PositiveInt

from zoo.contracts.records import PluginRecord
from zoo.core.schema import Schema
from zoo.imagetext.towers import TowerRecord
from zoo.labeler.vocabulary import Vocabulary
from zoo.store.card import Card, render_card
from zoo.store.folder import FORMAT_VERSION

Side = Literal["image", "text"]
SIDES: tuple[Side, Side] = ("image", "text")
_USAGE = """import zoo

model = zoo.load("{}")
print(model.zero_shot(["chest.png"]).rows())"""


class ImageTextConfig(Schema):
    format_version: int = FORMAT_VERSION
    family: Literal["imagetext"] = "imagetext"
    objective: PluginRecord
    embed_dim: PositiveInt
    towers: dict[Side, TowerRecord]
    stored: tuple[Side, ...]  # the towers that were trained, and so are in the model's folder
    card: Card
    vocabulary: Vocabulary


def model_card(config: ImageTextConfig, model_name: str) -> str:
    facts = {"Input": "PNG, JPEG or DICOM images, centred on a black square; and sentences"}
    for side, tower in config.towers.items():
        state = "trained, and stored here" if side in config.stored else "frozen, and fetched"
        facts[f"{side.capitalize()} tower"] = (
            f"{tower.source}, {state}. {tower.dim} features, weights {tower.weights_sha256[:12]}. "
            f"Its licence, {tower.license}, may extend to this model"
        )
    objective = config.objective
    options = ", ".join(f"{name}={value}" for name, value in objective.options.items())
    facts["Objective"] = f"{objective.name} from {objective.distribution} ({options})"
    facts["Embeddings"] = f"{config.embed_dim} wide, of unit length"
    return render_card(config.card, facts, _USAGE.format(model_name))
