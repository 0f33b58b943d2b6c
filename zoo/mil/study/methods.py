"""A paper's methods paragraph and patient flow, from a run's own records."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from zoo.cohort.splits.folds import has_supplied_split
from zoo.cohort.splits.roles import ROLES
from zoo.contracts.target import Target
from zoo.core.errors import counted, listing
from zoo.core.numbers.intervals import RESAMPLES
from zoo.core.tables.table import ResultTable
from zoo.mil.recipe import SlideRecipe
from zoo.mil.training.cohort import Cohort

_ROLE_NAMES = dict(zip(ROLES, ("training", "validation", "test"), strict=True))


def flow_rows(cohort: Cohort) -> list[dict[str, object]]:
    """The slides and patients at the start, those left out, those used, and each fold's share."""
    (start, *left_out), patients = cohort.flow, cohort.patients
    rows = [(start.reason, start.slides, start.patients)]
    rows += [(f"Left out. {step.reason}", step.slides, step.patients) for step in left_out]
    groups = {"In the study": set().union(*cohort.folds)}
    for number, fold in enumerate(cohort.folds):
        for role, name in _ROLE_NAMES.items():
            title = f"Fold {number}, {name}" if len(cohort.folds) > 1 else name.capitalize()
            groups[title] = {slide for slide in fold if fold[slide] == role}
    rows += [
        (title, len(ids), len({patients[one] for one in ids})) for title, ids in groups.items()
    ]
    return [dict(zip(("step", "slides", "patients"), row, strict=True)) for row in rows]


def flow_table(cohort: Cohort) -> ResultTable:
    if not _knows_patients(cohort):
        counts = ([row["step"], row["slides"]] for row in flow_rows(cohort))
        return ResultTable.of("Slide flow", "Patients are not known.", ["Step", "Slides"], counts)
    method = "A patient is left out by the step that takes their last slide."
    rows = (row.values() for row in flow_rows(cohort))
    return ResultTable.of("Patient flow", method, ["Step", "Slides", "Patients"], rows)


def methods_paragraph(
    recipes: Sequence[SlideRecipe], cohort: Cohort, target: Target, is_search: bool
) -> str:
    """Write the methods of a model that averages `recipes`, with the first one's training."""
    recipe = recipes[0]
    resampled = f"the test {_counted(cohort)}s"
    if recipe.seeds > 1:
        resampled += " and of the seeds"
    sentences = [
        _cases(recipe, cohort),
        _features(cohort),
        *_network(recipe),
        *_learning(recipe, target),
        _split(recipe, cohort, is_search),
        *_training(recipes, is_search, _counted(cohort)),
        f"We report 95% percentile intervals from {RESAMPLES:,} resamples of {resampled}.",
        f"The software was medzoo {version('medzoo')} with PyTorch {version('torch')}, and the "
        f"seed was {recipe.seed}.",
    ]
    return " ".join(sentences)


def _knows_patients(cohort: Cohort) -> bool:
    return any(slide != patient for slide, patient in cohort.patients.items())


def _counted(cohort: Cohort) -> str:
    return "patient" if _knows_patients(cohort) else "slide"


def _cases(recipe: SlideRecipe, cohort: Cohort) -> str:
    used = set().union(*cohort.folds)
    patients = len({patient for slide, patient in cohort.patients.items() if slide in used})
    selection = f", selected by {listing(recipe.where)}" if recipe.where else ""
    whose = f" of {counted(patients, 'patient')}" if _knows_patients(cohort) else ""
    return f"We studied {len(used):,} slides{whose}{selection}."


def _network(recipe: SlideRecipe) -> Iterator[str]:
    if recipe.bag == "patient":
        yield "All of a patient's slides were pooled in one bag."
    aggregator = recipe.plugin("aggregator").summary
    if recipe.local_evidence:
        aggregator += ", with local evidence"
    if recipe.standardize:
        aggregator += ", on standardised features"
    yield f"Tiles were aggregated by {aggregator}."
    if recipe.covariates:
        yield (
            f"A linear term for {listing(recipe.covariates, 100)} was added to its output, with "
            "the encoding and missing values learned from training."
        )


def _learning(recipe: SlideRecipe, target: Target) -> Iterator[str]:
    if learning := target.wording().learning:
        yield learning
    if recipe.class_weights:
        yield "Each class had the same weight in the loss."
    if recipe.max_tiles:
        yield f"Training bags were sampled down to {recipe.max_tiles} tiles."


def _training(recipes: Sequence[SlideRecipe], is_search: bool, unit: str) -> Iterator[str]:
    recipe = recipes[0]
    train, monitor = recipe.train, recipe.make_monitor()
    yield (
        f"Training used {train.optimizer_name} at a rate of {train.lr:.3g}, a weight decay of "
        f"{train.weight_decay:.3g} and batches of {train.batch_size}, for at most {train.epochs} "
        f"epochs, and kept the epoch with {monitor.of_epochs.best_of}."
    )
    if is_search:
        yield f"These settings had {monitor.best_of} in a search that saw no test {unit}."
    if len(recipes) > 1:
        yield f"The model averages its best {len(recipes)} trials."
    if recipe.seeds > 1:
        yield f"Training was repeated with {recipe.seeds} seeds."


def _features(cohort: Cohort) -> str:
    if not (made := cohort.preprocessing):
        origin = cohort.named_encoder or "an encoder that the files do not record"
        return f"Each tile had {cohort.dim:,} features, from {origin}."
    tiling = made.tiling
    sentences = (
        f"Tissue was cut into tiles of {tiling.tile_size} pixels at {tiling.mpp:g} µm a pixel, "
        f"which {made.encoder_name} encoded as {made.encoder.dim:,} features."
    )
    for mpp in tiling.coarser:
        sentences += f" These were joined with those of the surrounding tile at {mpp:g} µm a pixel."
    return sentences


def _split(recipe: SlideRecipe, cohort: Cohort, is_search: bool) -> str:
    count, how = len(cohort.folds), f"by {_counted(cohort)}"
    if recipe.fold_by:
        how = f"by {recipe.fold_by}"
    elif has_supplied_split(cohort.bags[0].label.cells, recipe):
        how = "as supplied"
    folds = "training, validation and test sets"
    if count > 1:
        shared = "validation folds, beside one test set" if is_search else "cross-validation folds"
        folds = f"{count} {shared}"
    apart = "No patient was on two sides of a fold."
    if not _knows_patients(cohort):
        apart = "Patients were not known, so one may have had slides on two sides of a fold."
    if cohort.leaked:
        apart = f"The split put {counted(len(cohort.leaked), 'patient')} on two sides of a fold."
    return f"The cohort was divided {how} into {folds}. {apart}"
