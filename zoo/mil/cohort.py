"""From a recipe to its labelled bags and their folds, extracting the slides first if need be."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoo.cluster.compute import Compute
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.mil.covariates import learn_covariates
from zoo.mil.labels import Label, match_labels
from zoo.mil.pooling import BagKind, check_patients, group, pool
from zoo.mil.recipe import SlideRecipe
from zoo.mil.survey import named_encoder, shared_preprocessing, survey_files
from zoo.runs.splits.folds import make_folds, make_search_folds
from zoo.runs.splits.roles import Fold, Member, check_leaks
from zoo.slides.extract import extract_slides
from zoo.slides.features import Bag, read_bag
from zoo.slides.named_encoders import NamedEncoder
from zoo.slides.records import Preprocessing
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources


@dataclass(frozen=True)
class LabelledBag:
    label: Label
    target: Any  # the label as the criterion takes it
    path: Path
    mean: np.ndarray = field(compare=False)  # of its tiles' features
    tiles: int
    has_coords: bool


@dataclass(frozen=True)
class Subject:
    """What a model gives one answer for: a slide, or all of a patient's."""

    label: Label
    slides: tuple[LabelledBag, ...]

    @property
    def target(self) -> Any:
        return self.slides[0].target

    def load(self) -> Bag:
        return pool([read_bag(slide.path) for slide in self.slides], self.label.cells)


@dataclass(frozen=True)
class Cohort:
    bags: list[LabelledBag]
    folds: list[Fold]
    leaked: list[str]  # the patients that the user allowed on two sides
    failed: list[str]  # the slides that could not be extracted
    target: Target
    dim: int
    preprocessing: Preprocessing | None
    fingerprint: str  # a hash of the features, labels and roles
    named_encoder: NamedEncoder | None
    unit: BagKind

    def with_role(self, fold: int, role: str) -> list[Subject]:
        bags = (bag for bag in self.bags if self.folds[fold].get(bag.label.slide_id) == role)
        return [Subject(*found) for found in group(((bag.label, bag) for bag in bags), self.unit)]

    def without_test(self) -> Self:
        folds = [{name: fold[name] for name in fold if fold[name] != "test"} for fold in self.folds]
        kept = set().union(*folds)
        bags = [bag for bag in self.bags if bag.label.slide_id in kept]
        return replace(self, bags=bags, folds=folds)


def gather_cohort(
    recipe: SlideRecipe, folder: Path, compute: Compute, is_search: bool, run: Path
) -> Cohort:
    """The cohort whose features are in `folder`, or are to be extracted into it."""

    def divide(labels: Sequence[Label], target: Target) -> tuple[Target, list, list[Fold], list]:
        values = [label.values for label in labels]
        target = target.fit(values, f"'{recipe.target}' in {recipe.labels}")
        truths = target.encode(values)
        if recipe.class_weights:
            target.balance(truths)  # a target that cannot be balanced must say so now
        if recipe.bag == "patient":
            check_patients(labels, truths, recipe.covariates)
        learn_covariates(recipe.covariates, [label.cells for label in labels])  # for its errors
        members = [
            Member(label.slide_id, label.case_id, target.stratum(truth), label.cells)
            for label, truth in zip(labels, truths, strict=True)
        ]
        folds = (make_search_folds if is_search else make_folds)(members, recipe)
        return target, truths, folds, check_leaks(members, folds, recipe.allow_leaks)

    target, failed = recipe.new_target(), []
    suffixes = SLIDE_SUFFIXES if recipe.slides else FEATURE_SUFFIXES
    sources = find_sources(recipe.slides or folder, suffixes)
    grouping = recipe.fold_by, recipe.split.column
    matched = match_labels(recipe, sources, target, *grouping, run, recipe.covariates)
    files = {source.path: label for source, label in matched.items()}
    if recipe.slides:
        # A mistake in the labels must show now, and not after hours of extraction.
        target = divide(list(matched.values()), target)[0]
        how = recipe.plugin("encoder"), recipe.tiling, folder, compute
        outcomes = extract_slides(list(matched), *how, slide_mpp=recipe.slide_mpp)
        extracted = zip(outcomes, matched.values(), strict=True)
        files = {outcome.path: label for outcome, label in extracted if outcome.path}
        failed = [outcome.slide_id for outcome in outcomes if outcome.status == "failed"]
        if not files:
            raise ZooError(f"No slide could be read. The first: {outcomes[0].message}")

    surveys = survey_files(files)
    labels = [files[survey.path] for survey in surveys]
    target, truths, folds, leaked = divide(labels, target)
    bags, digest = [], hashlib.sha256()
    for survey, label, truth in zip(surveys, labels, truths, strict=True):
        bags.append(
            LabelledBag(label, truth, survey.path, survey.mean, survey.tiles, survey.has_coords)
        )
        roles = [fold.get(label.slide_id) for fold in folds]
        clinical = "".join(f" {label.cells[name]}" for name in recipe.covariates)
        digest.update(f"{label.slide_id} {truth} {roles} {survey.checksum}{clinical}\n".encode())
    made = shared_preprocessing(surveys, recipe)
    dim, named = surveys[0].dim, named_encoder(surveys)
    fingerprint = digest.hexdigest()
    return Cohort(bags, folds, leaked, failed, target, dim, made, fingerprint, named, recipe.bag)
