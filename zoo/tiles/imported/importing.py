"""Another library's tile classifier as a tile model."""

import tempfile
from pathlib import Path

import torch
from torch import Tensor

from zoo.contracts.layout import TileClassifier
from zoo.contracts.probe import made_up_tile
from zoo.contracts.weights.strict_loading import load_strictly
from zoo.core.errors import ZooError, first_line
from zoo.registry.build import choose
from zoo.slides.records import Tiling
from zoo.store.outside.converting import Imported
from zoo.targets.classification.target import Classification
from zoo.tiles.imported.backbone import BackboneConfig, ImportedBackbone
from zoo.tiles.model import TileConfig, TileModel
from zoo.tiles.network import TileNetwork


def tile_model(imported: Imported) -> TileModel:
    """Make a model of the `TileClassifier` that a layout has found."""
    found, origin = imported.classifier, imported.origin
    assert isinstance(found, TileClassifier)
    if found.tile_size is None:
        raise ZooError(f"{origin} does not state its tiles' size. Give `zoo import --tile-size`.")
    scale = {"tile_size": found.tile_size, "mpp": found.mpp}
    Tiling.parse({key: value for key, value in scale.items() if value is not None}, origin)
    head = _head(found)
    with torch.random.fork_rng(devices=[]):
        network = TileNetwork(_backbone(found, imported), len(head["weight"])).eval()
    load_strictly(network.head, head, f"The head of {origin} does not fit its network")
    try:
        with torch.no_grad():
            network(made_up_tile(found.tile_size))
    except (AssertionError, RuntimeError) as error:
        raise ZooError(
            f"{origin} cannot answer for a tile of {found.tile_size} px: {first_line(error)}."
        ) from error
    config = TileConfig(
        backbone=choose("encoder", "medzoo/imported", {"source": found.architecture}),
        record=network.record(),
        tile_size=found.tile_size,
        mpp=found.mpp,
        target=Classification.imported(len(head["weight"]), found.classes, imported.positive),
        card=imported.card,
    )
    return TileModel(config, network, device="cpu")


def _head(found: TileClassifier) -> dict[str, Tensor]:
    """A sigmoid becomes two classes: the softmax of 0 and its logit is the same probability."""
    head = {"weight": found.head_weight.flatten(1), "bias": found.head_bias}
    if len(found.head_weight) > 1:
        return head
    return {name: torch.cat([torch.zeros_like(own), own]) for name, own in head.items()}


def _backbone(found: TileClassifier, imported: Imported) -> ImportedBackbone:
    """The weights pass through a folder, so that it is built as `zoo.load` will build it."""
    keys = ("library", "architecture", "resize", "mean", "std")
    values = {key: getattr(found, key) for key in keys}
    values |= {"dim": found.head_weight[0].numel(), "license": imported.card.license}
    config = BackboneConfig.parse(values, imported.origin)
    network = config.network()
    misfit = f"{imported.origin} is not {found.library}'s {found.architecture}"
    load_strictly(network, found.weights, misfit)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        config.write(Path(folder), network.state_dict())
        return ImportedBackbone(source=folder)
