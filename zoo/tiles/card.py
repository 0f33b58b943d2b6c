"""What a tile model's card says of its run."""

from pathlib import Path

from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Target
from zoo.runs.results import Findings
from zoo.store.card import Card
from zoo.tiles.recipe import TileRecipe


def describe_run(recipe: TileRecipe, target: Target, findings: Findings) -> Card:
    train, metrics = recipe.train, findings.metrics
    changes = ", ".join(f"{name} {amount}" for name, amount in recipe.augment if amount)
    training = [
        f"Trained on {metrics['tiles']['train']:,} tiles, with {train.optimizer} at a rate of "
        f"{train.lr:.3g} and seed {recipe.seed}. Augmentation: {changes or 'none'}.",
        f"The epoch with {recipe.make_monitor().of_epochs.best_of} was kept "
        f"({metrics['best_epoch']} of {len(metrics['history'])}).",
    ]
    if share := recipe.hard_negatives:
        training.append(f"Hard negatives added {share:.0%} to each epoch after the first.")
    return Card(
        name=f"{network_name(recipe.plugin('encoder')).partition('.')[0]}-{recipe.target}",
        summary=target.wording().summary.replace("a slide", "a tile"),
        caveat=recipe.caveat,
        training=" ".join(training),
        results=findings.tables[:1],
        limits=list(findings.cautions),
    )


def network_name(plugin: PluginRecord) -> str:
    """The last part of the weights' source, so that no local path gets into a card."""
    return Path(plugin.options.get("source") or plugin.name).name
