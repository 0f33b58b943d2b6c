"""What a classifier's card says of its run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Target
from zoo.images.stain import TileAugmentation
from zoo.runs.report.card import describe_run
from zoo.runs.results import Findings
from zoo.store.card import Card
from zoo.tiles.recipe import TileRecipe


def tile_card(
    recipe: TileRecipe,
    target: Target,
    findings: Findings,
    augment: TileAugmentation,
    folds: Sequence[Mapping[str, Any]],
) -> Card:
    """`folds` has what metrics.json records of each, and `augment` has no "auto" left."""
    details, unit = [], recipe.unit
    epochs = [(fold["best_epoch"], len(fold["history"])) for fold in folds]
    if recipe.fits_head_first and all(trained == 1 for _, trained in epochs):
        epochs = []
        details.append(
            "The encoder stays frozen. Only a linear head was fitted, to the features of the "
            "training and validation sets together."
        )
    elif recipe.fits_head_first:
        details.append(_head_first([fold["fine_tuned"] for fold in folds]))
    if any(fold["fine_tuned"] for fold in folds):
        changes = ", ".join(f"{name} {amount}" for name, amount in augment if amount)
        details.append(f"Augmentation: {changes or 'none'}.")
        if share := recipe.hard_negatives:
            details.append(f"Hard negatives added {share:.0%} to each epoch after the first.")
    examples = f"{folds[0][f'{unit}s']['train']:,} {unit}s"
    if len(folds) > 1:
        examples = f"about {examples} in each of {len(folds)} folds, whose answers are averaged"
    return describe_run(
        recipe,
        findings,
        name=f"{_short_name(recipe.plugin('encoder'))}-{target.subject(recipe.target)}",
        summary=target.summary(unit="tile" if recipe.tiles else "whole image"),
        examples=examples,
        epochs=epochs,
        details=details,
    )


def _head_first(is_tuned: Sequence[bool]) -> str:
    """How the head was fitted, and in which folds the fine-tuning was kept."""
    start = "Epoch 1 fitted a linear head to the frozen encoder's features."
    if all(is_tuned):
        return f"{start} The later ones fine-tuned the encoder, which did better on validation."
    alone = "the encoder stays frozen, and the head was fitted again with the validation set added."
    if not any(is_tuned):
        return f"{start} No fine-tuning was kept: {alone}"
    return (
        f"{start} Fine-tuning did better on validation in {sum(is_tuned)} of {len(is_tuned)} "
        f"folds. In the others {alone}"
    )


def network_name(plugin: PluginRecord) -> str:
    """The last part of the weights' source."""
    return Path(plugin.options.get("source") or plugin.name).name


def _short_name(plugin: PluginRecord) -> str:
    """The encoder's part of the model's name. It never holds any of a local path."""
    is_local = Path(plugin.options.get("source") or "").is_absolute()
    return "encoder" if is_local else network_name(plugin).partition(".")[0]
