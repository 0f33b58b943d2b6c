"""Using a saved model on many inputs, with or without their labels."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from zoo.abilities import Answers, Evaluates, able_to
from zoo.api.arguments import given_options, options_set, recipe_keys, save_frames
from zoo.api.asking import (
    answerer_and_cases,
    embedder_and_cases,
    embedder_of,
    folder_names,
    listed_models,
    options_of_each,
    predicting_options,
    reloader,
)
from zoo.api.models import as_model
from zoo.api.prompting import model_for_inputs
from zoo.cluster.compute import Compute
from zoo.cluster.shards import read_shard
from zoo.core.errors import UnknownKeyError, ZooError
from zoo.core.files import PathLike
from zoo.core.folders.fingerprints import readable_fingerprints
from zoo.core.folders.output import own_output, paths_in
from zoo.core.folders.view_record import PROVENANCE, VIEW_RECORD
from zoo.core.progress import log
from zoo.core.results import Embeddings, Evaluation, Predictions
from zoo.core.settings.flags import names_in_messages
from zoo.core.settings.recipes import read_yaml
from zoo.core.tables.table import TableLike
from zoo.families import family_of_tuned, find_family, refuse_keys_of_others
from zoo.inference.answers_table import ANSWERS
from zoo.inference.driving.call import Call
from zoo.inference.driving.inquiry import Reload
from zoo.inference.embed import EMBEDDING_FILES, embed_cases
from zoo.inference.evaluate import LEFT_OUT, evaluate_cases
from zoo.inference.members import read_fold
from zoo.inference.predict import Predicting, predict_cases
from zoo.inference.provenance import Provenance
from zoo.inference.storing.joined_table import join_predictions
from zoo.runs.draft import Draft
from zoo.runs.family import Family
from zoo.runs.results import RESULT_FILES
from zoo.runs.tuned_classifier import TUNED_FOLDER
from zoo.slides.records import Precision, TissueRule
from zoo.store.folder import refuse_run_folder
from zoo.store.model import Model

# Answers that differ only in these belong together, as when a failed slide is tried again.
_FOR_A_RETRY = (
    "slide_mpp",
    "tissue",
    "assume_compatible",
    "slides",
    "saliency",
    "answer_unfamiliar",
)
_OF_EACH_CASE = ("labels", "groups", "slides")  # tables, whose rows each case records for itself


def predict(
    model: PathLike | Model | Sequence[PathLike | Model],
    inputs: TableLike | Iterable[PathLike],
    *,
    out: PathLike,
    slide_mpp: float | None = None,
    tissue: TissueRule | None = None,
    slides: TableLike | None = None,
    annotations: PathLike | None = None,
    annotation_classes: Sequence[str] | str | None = None,
    as_tissue: bool = False,
    assume_compatible: bool = False,
    labels: TableLike | Sequence[TableLike] | None = None,
    groups: TableLike | None = None,
    fold: int | str | None = None,
    answer_unfamiliar: bool = False,
    prompts: Mapping[str, Any] | PathLike | None = None,
    findings: Sequence[str] | str | None = None,
    single_label: bool = False,
    search: str | None = None,
    saliency: bool = False,
    region: PathLike | None = None,
    shard: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    encoder_weights: PathLike | None = None,
    precision: Precision = "auto",
    **settings: Any,
) -> Predictions:
    """Answer for many inputs, and write predictions.csv. One that fails does not stop the rest.

    Slides also get a heatmap and GeoJSON each, and images their embeddings or, from a segmenter,
    a mask, probabilities and an overlay. Answers of the same model that are already in `out` are
    kept, and their inputs are skipped unless they or the options have changed. Other results there
    move to a subfolder, as does the answer for a file that has changed. Another file with the id of
    an earlier answer is refused.

    Args:
        model: A loaded model, or anything that `zoo.load` takes. Several, as a list or as "A,B",
            share one pass over the inputs. Each then has a subfolder, and `out` a joined table.
        inputs: Files or folders. Slides may also be a table or DataFrame with a `path` column.
        out: The folder to write to.
        slide_mpp: Microns per pixel, for slides that do not state their resolution.
        tissue: A rule for finding tissue, in place of the model's.
        slides: For feature files: a folder or table of their slides, to draw the heatmaps over.
        annotations: As in `zoo.extract`.
        annotation_classes: As in `zoo.extract`.
        as_tissue: As in `zoo.extract`.
        assume_compatible: Accept feature files that do not record how they were made.
        labels: For slides: a table of their patients and covariates, if the model takes those.
        groups: Each input's patient, as `zoo.train` takes them. A new file of a training patient
            is then answered as that patient's own are.
        fold: The member of a cross-validation that answers, counted from 0, or "all" for their
            average. By default, one of the run's own cases is answered by the members that held it
            out, and any other by all. "held-out" also fails a case that no member held out.
        answer_unfamiliar: Give the label or mask of a case that is unlike the training data too.
            By default it has the status "unfamiliar", and only its scores.
        prompts: For a model of images and text: what to score, described in sentences, or a YAML
            file of that. With them, such a model also answers for slides and their features.
        findings: Score only these among the prompts.
        single_label: Choose one finding for each image.
        search: Rank the images by their likeness to this text.
        saliency: Also draw which parts of each image count for each finding. It takes 50 passes.
        region: For a segmenter: a folder of field-of-view masks, or one for all. By default each
            image's field of view is found.
        shard: "I/N" answers every Nth input, as one job of an array that shares `out`.
        device: As in `zoo.load`.
        workers: As in `zoo.train`. Each loads the model on its own device, unless it is loaded.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.
        encoder_weights: As in `zoo.load`.
        precision: As in `zoo.load`.
        settings: Any further options of the model's family, or of `zoo.zero_shot_slides`.

    Examples:
        >>> zoo.predict("transmil-camelyon16", "slides/", out="answers").predictions
    """
    options = given_options(
        slide_mpp=slide_mpp,
        tissue=tissue,
        slides=slides,
        annotations=annotations,
        annotation_classes=annotation_classes,
        as_tissue=as_tissue,
        assume_compatible=assume_compatible,
        labels=labels,
        groups=groups,
        fold=fold,
        answer_unfamiliar=answer_unfamiliar,
        prompts=prompts,
        findings=findings,
        single_label=single_label,
        search=search,
        saliency=saliency,
        region=region,
        **settings,
    )
    refuse_run_folder(out := Path(out))
    compute = _compute(out, shard, device, workers, address, cpus_per_worker, gpus_per_worker)
    for table in options.keys() & {"labels", "groups"}:
        options[table] = save_frames(options[table], out / "tables")
    inputs, given = list(inputs) if isinstance(inputs, Iterator) else inputs, listed_models(model)
    loading: dict[str, Any] = {"encoder_weights": encoder_weights, "precision": precision}
    models = [as_model(one, device=compute.device, **loading) for one in given]
    names = folder_names(given, models) if len(models) > 1 else []
    folders = [out / name for name in names] or [out]
    parts = [
        _predicting(loaded, inputs, own, folder, reloader(one, loading, own, inputs))
        for one, loaded, own, folder in zip(
            given, models, options_of_each(models, options), folders, strict=True
        )
    ]
    with ExitStack() as held:
        if names:
            purpose = f"predict by {sorted(names)}"
            held.enter_context(own_output(out, purpose, [ANSWERS, VIEW_RECORD], [inputs, options]))
        for part in parts:
            call, writes = part.call, [ANSWERS, PROVENANCE, *part.answerer.detail_tables]
            held.enter_context(own_output(call.out, call.purpose, writes, [inputs, options]))
        with compute:
            results = predict_cases(parts, compute, shard)
        return (
            join_predictions(out, dict(zip(names, results, strict=True))) if names else results[0]
        )


def _predicting(
    model: Model, inputs: Any, given: Mapping[str, Any], out: Path, reload: Reload | None
) -> Predicting:
    """One model's part in `predict`, with the options that were `given` for it."""
    refuse_run_folder(out)
    model = model_for_inputs(model, options := dict(given), inputs)
    family = able_to(find_family(model.config.family), Answers, "predict")
    provenance = Provenance.of("predict", model, given)
    # Options that are not set, or that only a retry changes, do not make another kind of answer.
    asked = {key: options[key] for key in sorted(options) if options[key] is not False}
    retried = {key: asked.pop(key) for key in _FOR_A_RETRY if key in asked}
    prompts = given.get("prompts")
    if file := next(paths_in(prompts if isinstance(prompts, str | os.PathLike) else None), None):
        asked["prompts"] = read_yaml(file)
    fold, answer_unfamiliar = read_fold(options.pop("fold", None)), options.pop("answer_unfamiliar")
    answerer, cases = answerer_and_cases(
        family.answerer, model, inputs, options, predicting_options
    )
    for key in (*_OF_EACH_CASE, *answerer.per_case_options):
        retried.pop(key, None)
    named = paths_in([value for key, value in options.items() if key not in _OF_EACH_CASE])
    conditions = f"{options_set(retried)} {sorted(readable_fingerprints(*named))}"
    purpose = f"predict {provenance.model_fingerprint} {asked}"
    call = Call(out, provenance, purpose, conditions, reload)
    return Predicting(answerer, cases, call, fold, answer_unfamiliar)


def evaluate(
    model: PathLike | Model,
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    labels: TableLike | Sequence[TableLike] | None = None,
    slides: TableLike | None = None,
    features: TableLike | None = None,
    annotations: PathLike | None = None,
    annotation_classes: Sequence[str] | str | None = None,
    tiles: TableLike | Sequence[TableLike] | None = None,
    images: PathLike | None = None,
    masks: PathLike | None = None,
    groups: TableLike | None = None,
    reports: TableLike | None = None,
    target: str | None = None,
    report_by: Sequence[str] | str | None = None,
    assume_compatible: bool = False,
    shard: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    encoder_weights: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a model on a labelled cohort: writes predictions.csv, metrics.json and report.html.

    Unfamiliar cases are scored too. A patient of the model's own run is answered by the members
    that held them out or, if none did, is left out and listed in left_out.csv.

    Args:
        model: A loaded model, or anything that `zoo.load` takes.
        recipe: A YAML file of these settings, such as the `sources` of a cohort of images.
        out: The folder to write to.
        labels: A table or DataFrame, with a row for each slide or image. A list of
            tables is joined, such as one of slides and one of patients.
        slides: A folder of slides, or a table or DataFrame with a `path` column.
        features: The same, of feature files. With both, the slides serve only for pictures.
        annotations: A folder of GeoJSON, XML or masks, against which to score the heatmaps.
        annotation_classes: The classes in those that mark the finding.
        tiles: For a tile model: labelled tiles, as `zoo.train` takes them.
        images: The folder of the images that go with `masks`, `labels` or `reports`.
        masks: For a segmenter: a folder with a reference mask for each image.
        groups: Each case's patient, as `zoo.train` takes them.
        reports: A table, DataFrame or folder of reports.
        target: The column of `labels` to score against. By default the one that the model was
            trained on, if that is known and the tables have it, and otherwise `label`.
        report_by: Columns by which to break the results down.
        assume_compatible: Accept feature files that do not record how they were made.
        shard: "I/N" answers every Nth case, as one job of an array that shares `out`. The last to
            end writes the figures.
        device: As in `zoo.load`.
        workers: As in `zoo.train`. Each loads the model on its own device, unless it is loaded.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.
        encoder_weights: As in `zoo.load`.
        overrides: Settings by dotted key, as `--set` gives them.
        settings: Other keys that describe the cohort: `slide_column`, `case_column`, `where`,
            `time`, `event`, `censored` and `slide_mpp` or, for images, `sources`, `prompts`,
            `findings`, `probe` and `fine_tune`. With `prompts` and slides, also those of
            `zoo.zero_shot_slides`. A segmenter takes `region` and `metrics`. `fold` is as in
            `zoo.predict`: where the cohort shares ids with the run but no file, "held-out" says
            that the patients are the same, and "all" that they are other people.
    """
    keywords = given_options(
        labels=labels,
        slides=slides,
        features=features,
        annotations=annotations,
        annotation_classes=annotation_classes,
        tiles=tiles,
        images=images,
        masks=masks,
        groups=groups,
        reports=reports,
        target=target,
        report_by=report_by,
        **settings,
    )
    given = recipe_keys(keywords, overrides, out)
    if assume_compatible:
        given["assume_compatible"] = True
    refuse_run_folder(out := Path(out))
    compute = _compute(out, shard, device, workers, address, cpus_per_worker, gpus_per_worker)
    loaded = as_model(model, device=compute.device, encoder_weights=encoder_weights)
    reload = reloader(model, {"encoder_weights": encoder_weights}, given)
    asked = {**given, "recipe": recipe} if recipe else dict(given)
    loaded = model_for_inputs(loaded, given)
    family, provenance = find_family(loaded.config.family), Provenance.of("evaluate", loaded, asked)
    cohort = dict(Draft.read(family.recipe, recipe, given).with_hub_data().values)
    fold = read_fold(cohort.pop("fold", None))
    purpose = f"evaluate {provenance.model_fingerprint} {cohort} {fold}"
    with own_output(
        out, purpose, [*RESULT_FILES, LEFT_OUT, PROVENANCE], [recipe, cohort, settings]
    ):
        try:
            examiner = able_to(family, Evaluates, "evaluate").examiner(loaded, cohort)
        except UnknownKeyError:
            refuse_keys_of_others(loaded.config.family, cohort, partial(_cohort_keys, given=given))
            raise
        with compute:
            call = Call(out, provenance, purpose, reload=reload)
            evaluation = evaluate_cases(examiner, call, fold, compute, shard)
        if examiner.tuned:
            family_of_tuned().from_tuned(*examiner.tuned).save(out / TUNED_FOLDER)
            log.info("The fine-tuned classifier is in %s.", out / TUNED_FOLDER)
        return evaluation


def embed(
    model: PathLike | Model,
    inputs: TableLike | Iterable[PathLike],
    *,
    out: PathLike,
    labels: TableLike | Sequence[TableLike] | None = None,
    color_by: Sequence[str] | str | None = None,
    groups: TableLike | None = None,
    bag: str | None = None,
    fold: int | None = None,
    shard: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
    encoder_weights: PathLike | None = None,
    **settings: Any,
) -> Embeddings:
    """Write a vector for each slide, patient or image: embeddings.csv, .npy and report.html.

    Args:
        model: A loaded model, or anything that `zoo.load` takes.
        inputs: Files or folders. Slides may also be a table or DataFrame with a `path` column.
        out: The folder to write to.
        labels: Tables or DataFrames with the patients, and the columns that colour the map.
        color_by: Those columns. By default, the label and the site.
        groups: Each input's patient, as `zoo.train` takes them.
        bag: "slide" or "patient". By default, as the model was trained.
        fold: The member of a cross-validation that embeds, by default the first. Members have
            spaces of their own, so one serves for all inputs.
        shard: "I/N" answers every Nth input, as one job of an array that shares `out`. The last
            to end writes the files.
        device: As in `zoo.load`.
        workers: As in `zoo.train`. Each loads the model on its own device, unless it is loaded.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.
        encoder_weights: As in `zoo.load`.
        settings: For slides: `slide_column`, `case_column`, `slide_mpp` and `assume_compatible`.

    Examples:
        >>> zoo.embed("runs/first", "features/", labels="labels.csv", out="vectors").vectors
    """
    options = given_options(
        labels=labels, color_by=color_by, groups=groups, bag=bag, fold=fold, **settings
    )
    refuse_run_folder(out := Path(out))
    options = save_frames(options, out / "tables")
    if color_by and not options.get("labels"):
        raise ZooError("--color-by names columns of a table. Give it with --labels.")
    compute = _compute(out, shard, device, workers, address, cpus_per_worker, gpus_per_worker)
    loaded = as_model(model, device=compute.device, encoder_weights=encoder_weights)
    provenance = Provenance.of("embed", loaded, options)
    kind = embedder_of(find_family(loaded.config.family))
    if kind is None or not kind.has_embeddings:
        raise ZooError("This kind of model has no embeddings.")
    inputs = list(inputs) if isinstance(inputs, Iterator) else inputs
    purpose = f"embed {provenance.model_fingerprint} {inputs} {options}"
    # A case's vector does not depend on the other inputs, so a call with more of them reuses it.
    of_a_vector = f"embed {provenance.model_fingerprint} {options}"
    reload = reloader(model, {"encoder_weights": encoder_weights})
    choice = read_fold(options.pop("fold", None))
    embedder, cases = embedder_and_cases(kind, loaded, inputs, options)
    with own_output(out, purpose, EMBEDDING_FILES, [inputs, options]), compute:
        call = Call(out, provenance, of_a_vector, reload=reload)
        return embed_cases(embedder, cases, call, choice, compute, shard)


def _compute(
    out: Path,
    shard: str | None,
    device: str | None,
    workers: int | None,
    address: str | None,
    cpus_per_worker: int | None,
    gpus_per_worker: float | None,
) -> Compute:
    """Where the work runs. These settings are checked now, before a model is loaded."""
    if shard is not None:
        read_shard(shard)
    return Compute(
        out,
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    )


def _cohort_keys(family: Family, given: Mapping[str, Any]) -> dict[str, str]:
    """The keys that may describe a cohort to this `family`, each with its name in messages."""
    return predicting_options(family) | names_in_messages(family.recipe, given)
