"""An image tower that was fine-tuned on findings, as a classifier of whole images."""

from zoo.runs.tuned_classifier import TunedClassifier
from zoo.store.card import Card
from zoo.store.familiarity_fitting import sample_cases
from zoo.targets.multilabel import Multilabel
from zoo.tiles.model import TileConfig, TileModel
from zoo.tiles.network import TileNetwork


def from_tuned(tuned: TunedClassifier, card: Card) -> TileModel:
    """The model that gives the answers of the `tuned` encoder and head."""
    network = TileNetwork(tuned.encoder, len(tuned.findings))
    network.head = tuned.head
    config = TileConfig(
        backbone=tuned.origin,
        record=network.record(),
        tile_size=tuned.side,
        mpp=None,
        target=Multilabel.untrained(tuned.findings),
        unit="image",
        framed_by_encoder=True,
        card=card,
    )
    model = TileModel(config, network, device=tuned.head.weight.device)
    known = sample_cases(list(tuned.learned_from))
    model.learn_familiarity(model.features(known), [tuned.learned_from[file] for file in known])
    return model
