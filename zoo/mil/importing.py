"""Another library's slide model as ours. A layout reads it, or an aggregator knows its keys."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.contracts.aggregator import Aggregator
from zoo.contracts.layout import SlideClassifier
from zoo.contracts.weights.strict_loading import load_strictly
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.mil.config import SlideConfig
from zoo.mil.model import SlideModel
from zoo.mil.network.bag_network import BagNetwork
from zoo.registry.build import build, choose
from zoo.registry.plugins import PluginEntry, find_plugin, working_plugins
from zoo.slides.features.declared import check_declared_tiling, check_declared_width, declare
from zoo.slides.records import Preprocessing, Tiling
from zoo.store.card import imported_card
from zoo.store.outside.converting import Imported
from zoo.targets.classification.target import Classification


def import_model(
    path: Path,
    weights: dict[str, Tensor],
    license: str,
    *,
    aggregator: str | None = None,
    options: Mapping[str, Any] | None = None,
    classes: Sequence[str] | str | None = None,
    positive: str | None = None,
    features_from: str | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    mpp: float | None = None,
    tile_size: int | None = None,
) -> SlideModel:
    """Make a model of an author's checkpoint. See `zoo.import_checkpoint` for options."""
    if not features_from and (encoder_options or mpp is not None or tile_size is not None):
        raise ZooError("--mpp, --tile-size and --encoder-option need --features-from.")
    with torch.random.fork_rng(devices=[]):
        entry, found = _recognise(path, weights, aggregator)
    if found.checkpoint_note and not options:
        log.warning("%s", found.checkpoint_note)
    classifier = SlideClassifier(
        aggregator=entry.full_name,
        options=found.given_options | dict(options or {}),
        weights=found.state_dict(),
        in_dim=found.in_dim,
        num_outputs=found.num_outputs,
        classes=classes,
        encoder=features_from,
        encoder_options=encoder_options or {},
        mpp=mpp,
        tile_size=tile_size,
    )
    limit = "A checkpoint names neither its outputs nor its encoder. These are the importer's."
    limits = [limit, "The weights keep their authors' licence."]
    card = imported_card(entry.name, path, license, limits, found.citation)
    misfit = f"With those options, {path} no longer fits" if options else None
    return slide_model(Imported(classifier, card, path, positive), misfit)


def slide_model(imported: Imported, misfit: str | None = None) -> SlideModel:
    """Make a model of a `SlideClassifier`. `misfit` opens the error if its weights do not fit."""
    found, origin = imported.classifier, imported.origin
    assert isinstance(found, SlideClassifier)
    preprocessing = _declared(found)
    if preprocessing:
        check_declared_width(preprocessing, found.in_dim, f"The input of {origin}")
    plugin = choose("aggregator", found.aggregator, found.options)
    with torch.random.fork_rng(devices=[]):  # it is built from its record, as `zoo.load` will
        module = build("aggregator", plugin, in_dim=found.in_dim, num_outputs=found.num_outputs)
    load_strictly(module, found.weights, misfit or f"{origin} does not fit {plugin.name}")
    config = SlideConfig(
        in_dim=found.in_dim,
        aggregator=plugin,
        standardize=False,
        preprocessing=preprocessing,
        target=Classification.imported(found.num_outputs, found.classes, imported.positive),
        card=imported.card,
    )
    return SlideModel(config, [BagNetwork(module, standardize=False)], device="cpu")


def _declared(found: SlideClassifier) -> Preprocessing | None:
    if not found.encoder:
        return None
    scale = {"mpp": found.mpp, "tile_size": found.tile_size}
    check_declared_tiling(tiling := {key: scale[key] for key in scale if scale[key] is not None})
    encoder = choose("encoder", found.encoder, found.encoder_options)
    return declare(encoder, Tiling.parse(tiling, "The tiling"))


def _recognise(
    path: Path, weights: dict[str, Tensor], name: str | None
) -> tuple[PluginEntry, Aggregator]:
    matches, faults = [], []
    for entry in [find_plugin(name, "aggregator")] if name else working_plugins("aggregator"):
        plugin = entry.load()
        try:
            if (model := plugin.from_checkpoint(weights)) is not None:
                matches.append((entry, model))
        except (KeyError, ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            faults.append(f"It looks like {entry.name}, but does not fit: {cause[:400]}")
    if len(matches) > 1:
        names = listing(entry.full_name for entry, _ in matches)
        raise ZooError(f"{path} fits several aggregators: {names}. Choose one with --aggregator.")
    if not matches:
        hint = " ".join(faults) or f"Its keys are: {listing(weights, 5)}."
        raise ZooError(f"{path} is not a checkpoint that {name or 'any aggregator'} knows. {hint}")
    return matches[0]
