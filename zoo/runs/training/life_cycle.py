"""The life of a run: open its folder, train each fold, and write the model and its results."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.core.device import claim_device
from zoo.core.errors import ZooError
from zoo.core.folders.claims import digest
from zoo.core.progress import log
from zoo.core.results import Rows
from zoo.engine.workers import Workers
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.family import Family
from zoo.runs.recipe import Recipe
from zoo.runs.results import Findings, Run
from zoo.runs.seeds.finishing import finish_seeds, validation_figure
from zoo.runs.training.against_start import Train, describe_start
from zoo.runs.training.folder import open_run
from zoo.runs.training.headline import add_to_headline, unanswered_in_run, with_sentence
from zoo.runs.training.plugin_code import read_code
from zoo.store.model import Model

_Fold = tuple[Recipe, int, Path]  # a recipe, the number of a fold, and the folder for checkpoints


def train_recipe(family: Family, recipe: Recipe, out: Path, compute: Compute) -> Run:
    """Train `recipe` into `out`, or resume the run that is there."""
    recipe.check_batch(compute.request.workers or 1)  # before hours of preparing the data
    read = partial(family.experiment, [recipe], out, compute, False)
    with open_run(out, family.recipe, recipe.resolved(), read_code([recipe]), read) as experiment:
        seeds = train_folds(experiment, recipe, out, compute, share_batches=True)
        train = partial(train_rival, experiment, compute=compute, share_batches=True)
        return finish_run(experiment, recipe, seeds, out, compute, train)[0]


def train_rival(
    experiment: Experiment, recipe: Recipe, out: Path, compute: Compute, share_batches: bool = False
) -> Seeds:
    """As `train_folds`, for a `recipe` that the experiment was not made for."""
    experiment.prepare(recipe, compute)
    return train_folds(experiment, recipe, out, compute, share_batches)


def train_folds(
    experiment: Experiment,
    recipe: Recipe,
    out: Path,
    compute: Compute,
    share_batches: bool = False,
) -> Seeds:
    """The trained folds of each of the `recipe`'s seeds.

    On Ray they are trained side by side. With `share_batches`, a run of one fold is instead
    trained by all the workers, which divide each batch among them.
    """
    plugins, seeds, folds = recipe.plugins(), recipe.by_seed(), range(experiment.folds)
    if share_batches and compute.uses_ray and experiment.folds == 1:
        from zoo.engine import data_parallel

        recipe.check_batch(compute.request.workers or 1, is_one_model=True)
        cluster, size = compute.cluster(experiment.files(), plugins), recipe.train.batch_size
        trainings = (partial(experiment.train_fold, one, 0, out.resolve()) for one in seeds)
        return [[data_parallel.share_batches(train, cluster, size)] for train in trainings]
    jobs = [(one, fold, out.resolve()) for fold in folds for one in seeds]
    names = [f"fold {at}, seed {one.seed}" if one.repeat else f"fold {at}" for one, at, _ in jobs]
    work = _FoldTraining(experiment)
    done = dict(compute.map(work, jobs, files=experiment.files(), plugins=plugins, names=names))
    return [[done[fold * len(seeds) + one.repeat] for fold in folds] for one in seeds]


def finish_run(
    experiment: Experiment,
    recipe: Recipe,
    seeds: Seeds,
    out: Path,
    compute: Compute,
    train: Train | None = None,
) -> tuple[Run, Findings]:
    """Test the trained `seeds`, and write the model and its results into `out`.

    With `train`, a recipe that has a parent is also trained from scratch, for comparison.
    """
    model, findings = measure(experiment, recipe, seeds, out, compute)
    describe_start(experiment, recipe, model, findings, out, compute.device, train)
    return write_run(experiment, model, findings, out), findings


def measure(
    experiment: Experiment, recipe: Recipe, seeds: Seeds, out: Path, compute: Compute
) -> tuple[Model, Findings]:
    """The model of the trained `seeds`, with its figures on validation and on the test."""
    model, findings = finish_seeds(experiment, recipe, seeds, out, compute.device)
    monitor = recipe.make_monitor()
    findings.metrics[monitor.key] = validation_figure(seeds, monitor)
    card, sentence = model.config.card, unanswered_in_run(experiment)
    add_to_headline(findings, sentence)
    card = card.model_copy(update={"results": with_sentence(card.results, sentence)})
    model.config = model.config.model_copy(update={"family": recipe.family, "card": card})
    if findings.rows.columns:
        inputs = experiment.row_fingerprints(recipe)
        findings.rows = _with_provenance(findings.rows, model, inputs)
    return model, findings


def write_run(experiment: Experiment, model: Model, findings: Findings, out: Path) -> Run:
    """Write the `model` and its `findings` into `out`."""
    card = model.config.card
    model.save(out / "model")
    model.folder = (out / "model").resolve()
    findings.write(out, card.name, [card.caveat, card.training, *card.limits])
    failed = list(experiment.failed)
    return Run(out, model, findings.metrics, findings.tables, failed, rows=findings.rows)


def _with_provenance(table: Rows, model: Model, inputs: Mapping[str, str]) -> Rows:
    """The `table` with the model and the input of each row, as `zoo predict` records them."""
    key = table.columns[0]
    made_by = {"model": model.config.card.name, "model_fingerprint": digest(model.fingerprint())}
    rows = [{**row, **made_by, "input_fingerprint": inputs.get(row[key])} for row in table.rows]
    return Rows(list(dict.fromkeys([*table.columns, *made_by, "input_fingerprint"])), rows)


class _FoldTraining(Work[_Fold, Any]):
    """Trains one fold at a time, each on one worker."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    def start(self, device: str | None, threads: int | None) -> None:
        self.device = claim_device(device, threads)

    def run(self, item: _Fold) -> Any:
        recipe, fold, _ = item
        if recipe.repeat:
            log.info("Fold %d again, with seed %d.", fold, recipe.seed)
        return self.experiment.train_fold(*item, self.device, Workers())

    def lost(self, item: _Fold, error: ZooError) -> Any:
        raise ZooError(f"Training fold {item[1]} of {item[0].method_name} failed. {error}")
