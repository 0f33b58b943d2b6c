"""Training a model, and searching for its best recipe."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.api.arguments import given_options, recipe_keys
from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.folders.output import paths_in, refuse_inputs
from zoo.core.progress import log
from zoo.core.tables.table import TableLike
from zoo.engine.search.budget import Budget
from zoo.families import read_draft
from zoo.runs.benchmark.comparison import compare
from zoo.runs.draft import Draft
from zoo.runs.results import Run
from zoo.runs.training.folder import RUN_FILES
from zoo.runs.training.life_cycle import train_recipe
from zoo.runs.tuning.search_plan import plan_search
from zoo.store.folder import DATA_NOTE


def train(
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    labels: TableLike | Sequence[TableLike] | None = None,
    slides: TableLike | None = None,
    features: TableLike | None = None,
    tiles: TableLike | Sequence[TableLike] | None = None,
    images: PathLike | None = None,
    masks: PathLike | None = None,
    groups: TableLike | None = None,
    reports: TableLike | None = None,
    target: str | None = None,
    aggregator: str | Mapping[str, Any] | Sequence[Any] | None = None,
    start_from: PathLike | None = None,
    folds: int | None = None,
    train: Mapping[str, Any] | None = None,
    monitor: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    publish: str | None = None,
    public: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Run:
    """Train a model, or resume the run that is in `out`.

    Args:
        recipe: A YAML file, or the name of a packaged one. The keywords override its keys.
        out: The run's folder. A copy of each DataFrame is kept there, under `tables/`.
        labels: A table or DataFrame, with a row for each slide, tile, image or patient. A list of
            tables is joined, such as one of slides and one of patients.
        slides: A folder of slides to extract, or a table or DataFrame with a `path` column.
        features: The same, of feature files. With `slides`, the folder in which to keep them.
        tiles: Labelled tiles on which to fine-tune an encoder: folders or zips with a subfolder
            for each label, or tables with `path` and `label`.
        images: The folder of the images that go with `masks`, `labels` or `reports`.
        masks: A folder with a mask for each image, on which to train a segmenter.
        groups: Each file's patient: a table or DataFrame with `image` or `slide_id` and `case_id`,
            a regular expression that finds the patient in an id, or "none" if each file is its
            own. By default the patient column or a known id, such as TCGA's, gives the patient.
        reports: A table, DataFrame or folder of reports.
        target: The column of `labels` to learn. By default, `label`.
        aggregator: A name, or `{"name": ..., option: ...}`. Several, or "all", are compared.
        start_from: A model to fine-tune, as `zoo.load` names it. The run takes its preprocessing
            and network, and with `freeze=True` trains only the head.
        folds: Cross-validate by patient, with this many folds.
        train: Settings of the training loop, such as `{"lr": 1e-4, "epochs": 20}`.
        monitor: The validation figure that chooses the epoch, the aggregator and the trial. By
            default the loss chooses the epoch, and the target's main figure the others. For a
            segmenter it is any evaluator's column, by default "dice", and also chooses the
            threshold and the removal of specks.
        seed: For the split and for training. By default, 0.
        device: By default CUDA, then MPS, then the CPU.
        workers: Ray workers in all. With one and no `address`, Ray is not used.
        address: A Ray cluster to join, as `HOST:PORT` or "auto".
        cpus_per_worker: By default a share of this machine, or 1 on a cluster.
        gpus_per_worker: Up to 1, such as 0.25. By default, a share of those present.
        publish: `org/name` on the Hub. The login is checked first, and the model uploaded last.
        public: Let anyone see the published model.
        overrides: Keys of the recipe by dotted name, such as `{"train.lr": 1e-4}`.
        settings: Any other key of the recipe, such as `target_kind`, `time`, `event`, `where`,
            `bag`, `covariates`, `seeds`, `encoder`, `objective`, `segmenter`, `loss` or `region`.
            Several objectives, segmenters or losses are compared, as aggregators are.

    Examples:
        >>> run = zoo.train(features="features/", labels="labels.csv", folds=4, out="runs/first")
        >>> run.predictions.head()
    """
    keywords = given_options(
        labels=labels,
        slides=slides,
        features=features,
        tiles=tiles,
        images=images,
        masks=masks,
        groups=groups,
        reports=reports,
        target=target,
        aggregator=aggregator,
        start_from=start_from,
        folds=folds,
        train=train,
        monitor=monitor,
        seed=seed,
        **settings,
    )
    finish = _publisher(publish, public)
    with Compute(
        Path(out),
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    ) as compute:
        _keep_recipe(recipe, Path(out))
        family, draft = read_draft(recipe, recipe_keys(keywords, overrides, out))
        draft = draft.resuming(Path(out))
        _refuse_stored_search(draft)
        if any("search" in method.values for method in draft.by_method().values()):
            log.warning("The search is not used: only `zoo tune` reads it.")
        if len(recipes := draft.recipes()) > 1:
            run = compare(family, recipes, Path(out), compute)
        else:
            run = train_recipe(family, next(iter(recipes.values())), Path(out), compute)
    return finish(run)


def tune(
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    search: Mapping[str, Any] | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    workers_per_trial: int = 1,
    average: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    publish: str | None = None,
    public: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Run:
    """Search on validation data and test the result against the default recipe, or resume.

    Args:
        recipe: A YAML file, or the name of a packaged one. The keywords override its keys.
        out: The run's folder.
        search: What varies, such as `{"train.lr": {"log": [1e-5, 1e-3]}}`. By default, what the
            method declares.
        trials: Stop after this many. By default the recipe's `tune.trials` or 20, or no limit if
            `minutes` is given.
        minutes: Stop after this long, counting earlier runs of the same search.
        workers_per_trial: The workers that share each trial's batch.
        average: The most trials that a slide model averages. By default 3; 1 keeps the best alone.
        device: As in `zoo.train`.
        workers: Ray workers in all. By default, enough for one trial at a time.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.
        publish: As in `zoo.train`.
        public: As in `zoo.train`.
        overrides: Keys of the recipe by dotted name. A key that is given is not searched.
        settings: The data and any other key of the recipe, as `zoo.train` takes them.
    """
    from zoo.runs.tuning.search import tune_plan  # which imports Ray

    if average is not None:
        overrides = {"tune.average": average, **(overrides or {})}
    limits = {"trials": trials, "minutes": minutes, "workers_per_trial": workers_per_trial}
    budget = Budget.parse(limits, "The search")
    if workers is None and address is None:
        workers = budget.workers_per_trial
    finish = _publisher(publish, public)
    with Compute(
        Path(out),
        always_ray=True,
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    ) as compute:
        _keep_recipe(recipe, Path(out))
        given = recipe_keys(given_options(search=search, **settings), overrides, out)
        family, draft = read_draft(recipe, given)
        if trials or minutes:  # together they replace the recipe's budget
            draft = draft.override({"tune.trials": budget.trials, "tune.minutes": budget.minutes})
        plan = plan_search(draft.resuming(Path(out)), given)
        budget = budget.model_copy(update=plan.settings.model_dump(include={"trials", "minutes"}))
        run = tune_plan(family, plan, budget, Path(out), compute)
    return finish(run)


def _refuse_stored_search(draft: Draft) -> None:
    """Training the recipe that a search stored would give its first trial, and not its result."""
    if draft.values.keys() >= {"format_version", "caveat", "tune"}:
        raise ZooError(
            f"{draft.origin} is a search's. Give it to `zoo tune` to repeat the search, or give "
            "the best.yaml beside it to `zoo train` to train its best trial."
        )


def _keep_recipe(file: PathLike | None, out: Path) -> None:
    """A run may resume from its own recipe.yaml, but must not write over the user's."""
    if not (out / DATA_NOTE).exists():
        refuse_inputs(out, RUN_FILES, paths_in(file))


def _publisher(repo: str | None, public: bool) -> Callable[[Run], Run]:
    """Check the login now, so that a refusal does not come after hours of training."""
    if repo is None:
        if public:
            raise ZooError("--public goes with --publish org/name.")
        return lambda run: run
    from zoo.store.upload import check_destination, repository

    check_destination(repository(repo), public=public)

    def finish(run: Run) -> Run:
        try:
            return replace(run, published=run.model.push_to_hub(repo, public=public))
        except ZooError as error:
            command = ["zoo", "publish", str(run.path), repo]
            if public:
                command.append("--public")
            remedy = f"The run is finished. To upload it alone: {shlex.join(command)}"
            raise ZooError(f"{error}\n{remedy}") from error

    return finish
