"""From a recipe to its cohort, extracting the slides first if need be."""

from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.mil.cohort import Cohort, make_cohort
from zoo.mil.labels import Label, make_target, match_labels
from zoo.mil.recipe import Recipe
from zoo.mil.splits import Splitter, check_leaks, make_folds
from zoo.slides.extract import extract_slides
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources


def gather_cohort(
    recipe: Recipe, features: Path, compute: Compute, split: Splitter = make_folds
) -> tuple[Cohort, list[str]]:
    """The labelled bags, and the slides that failed. `features` is for a recipe that names none."""
    files, failed = _feature_files(recipe, (recipe.features or features).resolve(), compute, split)
    cohort = make_cohort(files, recipe, split)
    if cohort.target.positive and not recipe.positive:
        log.info("The positive class is '%s'. Change it with --positive.", cohort.target.positive)
    if cohort.preprocessing is None:
        log.warning(
            "The features do not record their encoder, so the model will take features only. "
            "--features-from declares it."
        )
    unused = {"encoder"} if recipe.features_from else {"encoder", "tiling"}
    if recipe.slides is None and (given := sorted(recipe.model_fields_set & unused)):
        log.warning("Not used, as the features are already made: %s.", " and ".join(given))
    return cohort, failed


def _feature_files(
    recipe: Recipe, folder: Path, compute: Compute, split: Splitter
) -> tuple[dict[Path, Label], list[str]]:
    if recipe.slides is None:
        matched = match_labels(recipe, find_sources(folder, FEATURE_SUFFIXES))
        return {source.path: label for source, label in matched.items()}, []
    matched = match_labels(recipe, find_sources(recipe.slides, SLIDE_SUFFIXES))
    labels = list(matched.values())
    # A mistake in the labels must show now, not after hours of extraction.
    make_target(labels, recipe, recipe.positive)
    check_leaks(labels, split(labels, recipe), recipe.allow_leaks)
    encoder = recipe.encoder.record("encoder")
    outcomes = extract_slides(
        list(matched), encoder, recipe.tiling, folder, compute, slide_mpp=recipe.slide_mpp
    )
    files = {each.path: label for each, label in zip(outcomes, labels, strict=True) if each.path}
    if not files:
        raise ZooError(f"No slide could be read. The first: {outcomes[0].message}")
    return files, [each.slide_id for each in outcomes if each.status == "failed"]
