"""What a model's card says of the run that trained it, in any family."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zoo.core.settings.schema import as_list
from zoo.runs.recipe import Recipe
from zoo.runs.results import Findings
from zoo.store.card import Card
from zoo.store.outside.datasets import dataset_of


def describe_run(
    recipe: Recipe,
    findings: Findings,
    *,
    name: str,
    summary: str,
    examples: str,
    epochs: Iterable[tuple[int, int]],
    details: Sequence[str] = (),
    limits: Sequence[str] = (),
    cited: Iterable[Any] = (),
) -> Card:
    """The card of the model that `recipe` trained.

    Args:
        recipe: Gives the optimizer, the seed, the monitor and the caveat.
        findings: Give the tables of results, and the first limits.
        name: The model's name.
        summary: What it does, in one sentence.
        examples: What it learned from, to follow "Trained on".
        epochs: For each fold, the epoch that was kept and the number that were trained. It is
            empty for a model that was fitted at once, without the recipe's optimizer.
        details: Further sentences on its training.
        limits: Further limits.
        cited: The classes of the plugins whose papers it cites.
    """
    train, monitor = recipe.train, recipe.make_monitor().of_epochs
    kept = ", ".join(f"{best} of {trained}" for best, trained in epochs)
    training = [
        f"Trained on {examples}, with {train.optimizer_name} at a rate of {train.lr:.3g} and "
        f"seed {recipe.seed}.",
        f"The epoch with {monitor.best_of} was kept ({kept}).",
    ]
    if not kept:
        training = [f"Trained on {examples}, with seed {recipe.seed}."]
    paths = (path for key in recipe.path_keys for path in as_list(getattr(recipe, key, None)))
    datasets = (dataset_of(path) for path in paths if isinstance(path, Path))
    return Card(
        name=name,
        summary=summary,
        caveat=recipe.caveat,
        training=" ".join([*training, *details]),
        results=findings.results or findings.tables,
        limits=[*findings.cautions, *limits],
        citations=list(dict.fromkeys(plugin.citation for plugin in cited if plugin.citation)),
        datasets=list(dict.fromkeys(filter(None, datasets))),
    )
