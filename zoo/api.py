"""The public functions. Each turns its arguments into a family's terms, and calls it."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.recipes import packaged_recipes, read_recipe
from zoo.core.schema import as_list, comma_list
from zoo.registry.build import choose, find_choice
from zoo.registry.models import HUB, list_models
from zoo.registry.plugins import list_plugins
from zoo.slides.records import Precision, Tiling, TissueRule, check_precision
from zoo.slides.sources import SLIDE_SUFFIXES, find_sources, take_shard
from zoo.store.folder import CONFIG, read_config
from zoo.store.locate import find_model, is_model

# A family is imported where it is used, so that one never pays for another's libraries.
if TYPE_CHECKING:
    from zoo.engine.results import Evaluation, Run
    from zoo.imagetext.model import ImageTextModel
    from zoo.mil.model import SlideModel
    from zoo.slides.outcomes import Outcome
    from zoo.store.publication import Publication

_IMAGE_TEXT_KEYS = {"objective", "sources", "images", "reports", "image_tower", "text_tower"}


def load(
    name: PathLike,
    *,
    device: str | None = None,
    encoder_weights: PathLike | None = None,
    precision: Precision = "auto",
) -> Any:
    """Load a `SlideModel` or an `ImageTextModel`.

    `name` is `NAME[.tag]`, a model's or run's folder, or `hf://org/name[@revision]`.

    `encoder_weights` is a folder that holds a copy of the model's encoder, for use offline. For an
    image-text model it holds the frozen towers, as `image_tower/` and `text_tower/`.
    `precision` is that of a slide model's encoder, as in `extract`.
    """
    check_precision(precision)
    folder = find_model(name)
    where: dict[str, Any] = {"device": device, "encoder_weights": encoder_weights}
    model: SlideModel | ImageTextModel
    if is_image_text(folder):
        from zoo.imagetext import model as image_text

        if precision == "bfloat16":
            raise ZooError("An image-text model predicts in float32. Leave out the precision.")
        model = image_text.ImageTextModel.from_folder(folder, **where)
    else:
        from zoo.mil import model as mil

        model = mil.SlideModel.from_folder(folder, precision=precision, **where)
    log.warning("%s: %s", model.config.card.name, model.config.card.caveat)
    return model


def is_image_text(folder: Path) -> bool:
    return read_config(folder).get("family") == "imagetext"


def pull(name: PathLike) -> None:
    """Fetch a model with its encoder, an encoder, or what a recipe needs, to work offline."""
    from zoo import pulling

    text, encoders = str(name), list_plugins("encoder")
    is_encoder = any(text.partition(":")[0] in (each.name, each.full_name) for each in encoders)
    if is_encoder and not text.startswith(HUB):
        create(text, kind="encoder")
    elif is_model(text):
        pulling.pull_model(load(name, device="cpu"))
    elif not (text in packaged_recipes() or Path(text).is_file()):
        known = [*(x.name for x in list_models()), *(x.name for x in encoders), *packaged_recipes()]
        raise ZooError(f"'{name}' is not a model, an encoder or a recipe. {suggest(text, known)}")
    elif _asks_for_image_text(name, {}):
        pulling.pull_image_text_recipe(name)
    else:
        pulling.pull_slide_recipe(name)


def publish(
    model: "PathLike | SlideModel | ImageTextModel",
    repo: str,
    *,
    public: bool = False,
    license: str | None = None,
    dry_run: bool = False,
) -> "Publication":
    """Upload a model, or a run's, to `org/name` on the Hugging Face Hub, in one commit."""
    loaded = load(model, device="cpu") if isinstance(model, str | os.PathLike) else model
    return loaded.push_to_hub(repo, public=public, license=license, dry_run=dry_run)


def create(name: str, /, *, kind: str | None = None, **options: Any) -> Any:
    """Build any plugin by name, such as `create("transmil", in_dim=1024, num_outputs=2)`."""
    entry, implied = find_choice(name, kind)
    return entry.create(options | implied)


def extract(
    slides: PathLike | Iterable[PathLike],
    *,
    out: PathLike,
    encoder: PathLike = "resnet50",
    encoder_options: Mapping[str, Any] | None = None,
    mpp: float = 0.5,
    tile_size: int = 256,
    tissue: TissueRule = "auto",
    min_tissue: float = 0.25,
    slide_mpp: float | None = None,
    overwrite: bool = False,
    shard: str | None = None,
    precision: Precision = "auto",
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
) -> "list[Outcome]":
    """Write `<slide_id>.h5` and a preview for each slide. One that fails does not stop the rest.

    `shard="I/N"` takes every Nth slide, for one job of an array that shares `out`.
    `precision="auto"` encodes in bfloat16 on a GPU that has it, and otherwise in float32.
    """
    check_precision(precision)
    settings = {"mpp": mpp, "tile_size": tile_size, "tissue": tissue, "min_tissue": min_tissue}
    tiling = Tiling.parse(settings, "The tiling")
    sources = find_sources(slides, SLIDE_SUFFIXES)
    plugin = choose("encoder", str(encoder), encoder_options or {})
    if shard is not None:
        sources = take_shard(sources, shard)
    from zoo.slides.extract import extract_slides

    with Compute(
        Path(out),
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    ) as compute:
        return extract_slides(
            sources,
            plugin,
            tiling,
            Path(out),
            compute,
            slide_mpp=slide_mpp,
            overwrite=overwrite,
            precision=precision,
        )


def train(
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    publish: str | None = None,
    public: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> "Run":
    """Train a model into the folder `out`, or resume the run that is there.

    `recipe` is a YAML file or a packaged name. Any of its keys can be given as a keyword, such as
    `features=`, `labels=` or `train={"lr": 1e-4}`, or by dotted name in `overrides`.
    Several aggregators, as `aggregator=["transmil", "abmil"]` or `"all"`, are compared.
    With `images=`, `reports=` or `sources=`, it is an image-text model.
    `publish="org/name"` checks the Hub login first, and uploads the model at the end.
    """
    given = _given(settings, overrides)
    finish = _publisher(publish, public)
    with Compute(
        Path(out),
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    ) as compute:
        if _asks_for_image_text(recipe, given):
            from zoo.imagetext.training import train_image_text

            run = train_image_text(recipe, given, Path(out), compute)
        else:
            from zoo.mil.recipe import resolve_recipes

            recipes = resolve_recipes(recipe, given)
            from zoo.mil.comparison import compare
            from zoo.mil.training import train_recipe

            if len(recipes) > 1:
                run = compare(recipes, Path(out), compute)
            else:
                run = train_recipe(next(iter(recipes.values())), Path(out), compute)
    return finish(run)


def tune(
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    trials: int | None = None,
    minutes: float | None = None,
    workers_per_trial: int = 1,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    publish: str | None = None,
    public: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> "Run":
    """Search for the best recipe on validation slides, and test the winner; or resume a search.

    The recipe is given as to `train`. Its `search` section says what varies, as in
    `search={"train.lr": {"log": [1e-5, 1e-3]}}`; by default, what the plugin declares.
    The search ends after `trials` or `minutes`, and after 20 trials if neither is given.
    """
    from zoo.engine.search.budget import Budget

    limits = {"trials": trials, "minutes": minutes, "workers_per_trial": workers_per_trial}
    budget = Budget.parse(limits, "The search")
    given = _given(settings, overrides)
    if workers is None and address is None:
        workers = budget.workers_per_trial
    finish = _publisher(publish, public)
    with Compute(
        Path(out),
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
        always_ray=True,
    ) as compute:
        if _asks_for_image_text(recipe, given):
            from zoo.imagetext.tuning import tune_image_text

            run = tune_image_text(recipe, given, budget, Path(out), compute)
        else:
            from zoo.mil.search_space import plan_search

            plan = plan_search(recipe, given)
            from zoo.mil.tuning import tune_plan

            run = tune_plan(plan, budget, Path(out), compute)
    return finish(run)


def evaluate(
    model: "PathLike | SlideModel | ImageTextModel",
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    assume_compatible: bool = False,
    device: str | None = None,
    encoder_weights: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **cohort: Any,
) -> "Evaluation":
    """Score a model on a labelled cohort: writes predictions.csv, metrics.json and report.html.

    The cohort is given as to `train`: `labels=`, `slides=` or `features=`, and optionally
    `target=`, `slide_column=`, `case_column=`, `slide_mpp=` and `report_by=`.
    An image-text model takes `images=`, `labels=` and `reports=`, or a recipe's `sources`; and
    `prompts=`, `findings=`, `probe=` and `fine_tune=`.
    """
    given, loaded = _given(cohort, overrides), model
    if isinstance(model, str | os.PathLike):
        loaded = load(model, device=device, encoder_weights=encoder_weights)
    return _evaluate(loaded, recipe, given, Path(out), assume_compatible)


def _evaluate(
    model: Any, recipe: PathLike | None, given: dict[str, Any], out: Path, assume_compatible: bool
) -> "Evaluation":
    if model.config.family == "imagetext":
        from zoo.imagetext.evaluation import evaluate_image_text

        return evaluate_image_text(model, recipe, given, out)
    from zoo.mil.evaluation import evaluate_model
    from zoo.mil.recipe import CohortSettings

    if recipe is not None:
        raise ZooError("A slide model is evaluated with no recipe. Give --labels and the slides.")
    settings = CohortSettings.parse(given, "The cohort")
    return evaluate_model(model, settings, out, assume_compatible=assume_compatible)


def label(
    reports: PathLike,
    *,
    out: PathLike | None = None,
    text: Sequence[str] | str = (),
    by: Literal["report", "sentence"] = "report",
    vocabulary: PathLike | None = None,
) -> list[dict[str, object]]:
    """The rows of a table or folder of reports, with each finding as 1, 0, -1 (uncertain) or None.

    `text` names the columns to read, and `out` is a CSV file to write the rows to.
    """
    from zoo.labeler.reports import label_table
    from zoo.labeler.rules import Labeler
    from zoo.labeler.vocabulary import read_vocabulary

    if by not in ("report", "sentence"):
        raise ZooError(f"Labels are by 'report' or by 'sentence', not by '{by}'.")
    labeler, file = Labeler(read_vocabulary(vocabulary)), None if out is None else Path(out)
    return label_table(Path(reports), labeler, comma_list(text), by == "sentence", file)


def score(
    prediction: Any, reference: Any, *, region: Any = None, **settings: Any
) -> dict[str, float]:
    """Score one mask against another: arrays, tensors or files, in 2-D or 3-D.

    The settings are `metrics=`, `threshold=` for a score map, `classes=` for label maps,
    `reference_threshold=`, `reference_classes=`, `spacing=`, and `options=` by evaluator, such as
    `{"centerline": {"tolerance": 3}}`. A figure that is undefined is a NaN with a `reason`.
    """
    from zoo.masks.scoring import scorer_for

    scorer = scorer_for(_given(settings, None))
    scored = scorer.score(scorer.pair(prediction, reference, region))
    for caution in scored.cautions:
        log.warning("%s.", caution.capitalize())
    return scored.figures


def score_files(
    predictions: PathLike | Sequence[PathLike],
    references: PathLike,
    *,
    out: PathLike,
    region: PathLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    **settings: Any,
) -> "Evaluation":
    """Score a folder of masks, or compare several: writes scores.csv, summary.json and a report.

    Files are paired by the id in their names. The settings are those of `score`.
    """
    from zoo.masks import score_files as files
    from zoo.masks.scoring import scorer_for

    scorer, folders = scorer_for(_given(settings, None)), list(map(Path, as_list(predictions)))
    inside = None if region is None else Path(region)
    with Compute(Path(out), device="cpu", workers=workers, address=address) as compute:
        return files.score_files(scorer, folders, Path(references), inside, Path(out), compute)


def import_checkpoint(
    checkpoint: PathLike,
    *,
    out: PathLike | None = None,
    classes: Sequence[str] | str | None = None,
    positive: str | None = None,
    aggregator: str | None = None,
    options: Mapping[str, Any] | None = None,
    features_from: str | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    mpp: float | None = None,
    tile_size: int | None = None,
    license: str = "unknown",
) -> Any:
    """Turn an author's checkpoint into a model, and save it in `out`. No code in the file is run.

    `options` are those of the aggregator that its weights cannot tell. `features_from`, `mpp` and
    `tile_size` declare the features that it was trained on, so that it takes slides.
    MedCLIP's only `options` are `image_tower` and `text_tower`, for their configs and tokenizer.
    """
    from zoo.core.pickles import load_state_dict
    from zoo.mil.importing import import_model
    from zoo.slides.declared import check_declared_tiling, declare

    tiling = {key: x for key, x in (("mpp", mpp), ("tile_size", tile_size)) if x is not None}
    preprocessing = None
    if features_from:
        check_declared_tiling(tiling)
        encoder = choose("encoder", features_from, encoder_options or {})
        preprocessing = declare(encoder, Tiling.parse(tiling, "The tiling"))
    elif tiling or encoder_options:
        raise ZooError("--mpp, --tile-size and --encoder-option need --features-from.")
    weights = load_state_dict(Path(checkpoint))
    model: SlideModel | ImageTextModel
    if any(key.startswith("vision_model.model.") for key in weights):
        from zoo.imagetext.importing import import_medclip

        if classes or positive or aggregator or preprocessing:
            raise ZooError(f"{checkpoint} is MedCLIP's, which has no classes, aggregator or tiles.")
        model = import_medclip(Path(checkpoint), weights, options or {}, license)
    else:
        model = import_model(
            Path(checkpoint),
            weights,
            aggregator=aggregator,
            options=options or {},
            classes=None if classes is None else [str(name) for name in comma_list(classes)],
            positive=positive,
            preprocessing=preprocessing,
            license=license,
        )
    if out is not None:
        if Path(out, CONFIG).exists():
            raise ZooError(f"{out} already holds a model. Use another --out.")
        model.save(out)
    return model


def _publisher(repo: str | None, public: bool) -> "Callable[[Run], Run]":
    """Checks the login now, so that no hours of training come before a refusal."""
    if repo is None:
        if public:
            raise ZooError("--public goes with --publish org/name.")
        return lambda run: run
    from zoo.store.upload import check_destination, repository

    check_destination(repository(repo), public=public)

    def finish(run: "Run") -> "Run":
        try:
            return replace(run, published=run.model.push_to_hub(repo, public=public))
        except ZooError as error:
            command = shlex.join(["zoo", "publish", str(run.path), repo, *["--public"] * public])
            raise ZooError(
                f"{error}\nThe run is finished. To upload it alone: {command}"
            ) from error

    return finish


def _given(keywords: Mapping[str, Any], overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: x for key, x in keywords.items() if x is not None} | dict(overrides or {})


def _asks_for_image_text(recipe: PathLike | None, given: Mapping[str, Any]) -> bool:
    keys = [*read_recipe(recipe, ())[0], *given]
    return any(key.partition(".")[0] in _IMAGE_TEXT_KEYS for key in keys)
