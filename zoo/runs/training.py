"""The life of a run: open its folder, train each fold, and write the model and its results."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.core.device import claim_device
from zoo.core.errors import ZooError
from zoo.engine.workers import Workers
from zoo.runs.experiment import Experiment
from zoo.runs.family import Family
from zoo.runs.folder import open_run
from zoo.runs.recipe import Recipe
from zoo.runs.results import Findings, Run
from zoo.store.model import Model

_Fold = tuple[Recipe, int, Path]  # a recipe, the number of a fold, and the folder for checkpoints


def train_recipe(family: Family, recipe: Recipe, out: Path, compute: Compute) -> Run:
    """Train `recipe` into `out`, or resume the run that is there."""
    recipe.check_batch(compute.request.workers or 1)  # before hours of preparing the data
    read = partial(family.experiment, [recipe], out, compute, False)
    with open_run(out, family.recipe, recipe.resolved(), read) as experiment:
        [(_, folds)] = train_folds(experiment, {out: recipe}, compute, share_batches=True)
        return finish_run(experiment, recipe, folds, out, compute)[0]


def train_folds(
    experiment: Experiment,
    runs: Mapping[Path, Recipe],
    compute: Compute,
    share_batches: bool = False,
) -> Iterator[tuple[Path, list[Any]]]:
    """Yield each run's folder and trained folds, as soon as it has them all.

    On Ray the folds are trained side by side. With `share_batches`, a lone model is instead
    trained by all the workers, which divide each batch among them.
    """
    places = [(out, fold) for out in runs for fold in range(experiment.folds)]
    jobs = [(runs[out], fold, out.resolve()) for out, fold in places]
    plugins = (plugin for recipe in runs.values() for plugin in recipe.plugins())
    if share_batches and compute.uses_ray and len(jobs) == 1:
        from zoo.engine import data_parallel

        [(out, recipe)] = runs.items()
        recipe.check_batch(compute.request.workers or 1, is_one_model=True)
        cluster, job = compute.cluster(experiment.files(), plugins), experiment.train_fold
        size = recipe.train.batch_size
        yield out, [data_parallel.share_batches(partial(job, *jobs[0]), cluster, size)]
        return
    names = [f"{out.name}, " * (len(runs) > 1) + f"fold {fold}" for out, fold in places]
    work, done = _FoldTraining(experiment), defaultdict[Path, dict[int, Any]](dict)
    results = compute.map(work, jobs, files=experiment.files(), plugins=plugins, names=names)
    for index, trained in results:
        out, fold = places[index]
        done[out][fold] = trained
        if len(done[out]) == experiment.folds:
            yield out, [trained for _, trained in sorted(done.pop(out).items())]


def finish_run(
    experiment: Experiment, recipe: Recipe, folds: Sequence[Any], out: Path, compute: Compute
) -> tuple[Run, Findings]:
    """Test the trained `folds`, and write the model and its results into `out`."""
    model, findings = measure(experiment, recipe, folds, out, compute)
    return write_run(experiment, model, findings, out), findings


def measure(
    experiment: Experiment, recipe: Recipe, folds: Sequence[Any], out: Path, compute: Compute
) -> tuple[Model, Findings]:
    """The model of the trained `folds`, with its figures on validation and on the test."""
    model, findings = experiment.finish(recipe, folds, out, compute.device)
    monitor = recipe.make_monitor()
    findings.metrics[monitor.key] = fmean(monitor.read(fold.best) for fold in folds)
    model.config = model.config.model_copy(update={"family": recipe.family})
    return model, findings


def write_run(experiment: Experiment, model: Model, findings: Findings, out: Path) -> Run:
    """Write the `model` and its `findings` into `out`."""
    card = model.config.card
    model.save(out / "model")
    model.folder = (out / "model").resolve()
    findings.write(out, card.name, [card.caveat, card.training, *card.limits])
    failed = list(experiment.failed)
    return Run(out, model, findings.metrics, findings.tables, failed, rows=findings.rows)


class _FoldTraining(Work[_Fold, Any]):
    """Trains one fold at a time, each on one worker."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    def start(self, device: str | None, threads: int | None) -> None:
        self.device = claim_device(device, threads)

    def run(self, item: _Fold) -> Any:
        return self.experiment.train_fold(*item, self.device, Workers())

    def lost(self, item: _Fold, error: ZooError) -> Any:
        raise ZooError(f"Training fold {item[1]} of {item[0].method_name} failed. {error}")
