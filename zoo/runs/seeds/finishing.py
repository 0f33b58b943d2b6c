"""One model and one set of findings, from the networks of every seed."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from zoo.core.files import make_folder
from zoo.engine.monitor import Monitor
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.recipe import Recipe
from zoo.runs.results import Findings
from zoo.runs.seeds.reporting import SavedModel, report_seeds
from zoo.store.model import Model


def validation_figure(seeds: Seeds, monitor: Monitor) -> float:
    """The `monitor`'s figure at the epochs that were kept, as the mean over folds and seeds."""
    by_fold = zip(*seeds, strict=True)
    return fmean(fmean(monitor.read(fold.best) for fold in alike) for alike in by_fold)


def finish_seeds(
    experiment: Experiment, recipe: Recipe, seeds: Seeds, out: Path, device: str | None
) -> tuple[Model, Findings]:
    """The model that averages the `seeds` or, if the family has none, the best on validation."""
    if len(seeds) == 1:
        return experiment.finish(recipe, seeds[0], out, device)
    recipes, monitor = recipe.by_seed(), recipe.make_monitor()
    validation = [validation_figure([folds], monitor) for folds in seeds]
    if experiment.averages_seeds:
        kept = None
        model, findings = experiment.finish_average(recipe, seeds, out, device)
        if findings.held_out and findings.held_out.seeds:  # they are means over seeds already
            return model, findings
    else:
        kept = max(range(len(seeds)), key=lambda at: monitor.merit(validation[at]))
        model, findings = experiment.finish(recipes[kept], seeds[kept], out, device)
    each = [
        findings if at == kept else _test_seed(experiment, recipes[at], seeds[at], out, device)
        for at in range(len(seeds))
    ]
    saved = SavedModel(kept, [one.seed for one in recipes], validation, monitor)
    findings, card = report_seeds(findings, model.config.card, each, saved)
    model.config = model.config.model_copy(update={"card": card})
    return model, findings


def _test_seed(
    experiment: Experiment, recipe: Recipe, folds: Sequence[Any], out: Path, device: str | None
) -> Findings:
    """The findings of one seed alone. Its files go into a folder of its own."""
    make_folder(folder := out / "seeds" / str(recipe.seed))
    findings = experiment.finish(recipe, folds, folder, device)[1]
    findings.write_predictions(folder)
    return findings
