"""An author's checkpoint as a model folder. Each aggregator recognises its own keys."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.contracts.aggregator import Aggregator
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, listing
from zoo.core.files import sha256
from zoo.core.progress import log
from zoo.mil.config import ModelConfig, Target
from zoo.mil.labels import choose_positive
from zoo.mil.model import SlideModel
from zoo.mil.network import BagNetwork
from zoo.registry.build import build, choose
from zoo.registry.plugins import PluginEntry, find_plugin, working_plugins
from zoo.slides.declared import check_declared_width
from zoo.slides.records import Preprocessing
from zoo.store.card import Card


def import_model(
    path: Path,
    weights: dict[str, Tensor],
    *,
    aggregator: str | None,
    options: Mapping[str, Any],
    classes: Sequence[str] | None,
    positive: str | None,
    preprocessing: Preprocessing | None,
    license: str,
) -> SlideModel:
    with torch.random.fork_rng(devices=[]):
        entry, found = _recognise(path, weights, aggregator)
        plugin = choose("aggregator", entry.full_name, found.given_options | dict(options))
        module = _with_options(found, plugin, path)
    if module.checkpoint_note and not options:
        log.warning("%s", module.checkpoint_note)
    if preprocessing:
        check_declared_width(preprocessing, module.in_dim, f"The input of {path}")
    card = Card(
        name=f"{entry.name}-imported",
        summary=f"Imported from a checkpoint with SHA-256 {sha256(path)}.",
        caveat="Imported from a checkpoint, and not measured here. Research use only.",
        license=license,
        limits=[
            "A checkpoint names neither its classes nor its encoder. These are the importer's.",
            "The weights keep their authors' licence.",
        ],
        citations=[module.citation] if module.citation else [],
    )
    config = ModelConfig(
        in_dim=module.in_dim,
        aggregator=plugin,
        standardize=False,
        preprocessing=preprocessing,
        target=_target(module.num_outputs, classes, positive),
        card=card,
    )
    return SlideModel(config, [BagNetwork(module, standardize=False)], device="cpu")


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


def _with_options(found: Aggregator, plugin: PluginRecord, path: Path) -> Aggregator:
    """Built from the record, as `zoo.load` will build it."""
    module = build("aggregator", plugin, in_dim=found.in_dim, num_outputs=found.num_outputs)
    try:
        module.load_state_dict(found.state_dict())
    except RuntimeError as error:
        raise ZooError(f"With those options, {path} no longer fits. Leave them out.") from error
    return module


def _target(count: int, classes: Sequence[str] | None, positive: str | None) -> Target:
    if classes is None:
        classes = [str(index) for index in range(count)]
        log.warning("The classes are called %s. Name them with --classes.", listing(classes))
    if len(classes) != count or len(set(classes)) != count:
        raise ZooError(
            f"The checkpoint has {count} classes, and --classes gives: {listing(classes)}. "
            "Name each once, in the order of the training labels."
        )
    threshold = 0.5 if count == 2 else None
    return Target(
        classes=tuple(classes), positive=choose_positive(classes, positive), threshold=threshold
    )
