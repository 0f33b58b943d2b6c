"""From a recipe to its labelled bags and their folds, extracting the slides first if need be."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from zoo.cluster.compute import Compute
from zoo.cohort import gathering
from zoo.cohort.flow import FlowStep, left_out
from zoo.cohort.labels import Label, match_cohort, slide_labels
from zoo.cohort.splits.folds import draw_folds
from zoo.cohort.splits.leaks import checked_split
from zoo.cohort.splits.roles import Fold, SplitItem
from zoo.contracts.target import Target
from zoo.core.errors import ZooError, listing
from zoo.core.memory.node_cache import node_cache
from zoo.core.progress import quietly
from zoo.core.settings.schema import as_list
from zoo.inference.members import Identity
from zoo.inference.overlap import seen_by_parent
from zoo.mil.network.covariates import learn_covariates
from zoo.mil.network.pooling import BagKind, check_patients, group, pool
from zoo.mil.recipe import SlideRecipe
from zoo.mil.training.survey import named_encoder, shared_preprocessing, survey_files
from zoo.runs.parent import in_parents_order
from zoo.slides.encoding.extract import extract_slides
from zoo.slides.features.bags import Bag
from zoo.slides.features.held_bag import HeldBag
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.match_slides import with_slides
from zoo.slides.records import Preprocessing
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source, find_sources

_SITE_COLUMNS = ("site", "center", "centre", "hospital", "institution", "data_provider")


@dataclass(frozen=True)
class LabelledBag:
    label: Label
    target: Any  # the label as the criterion takes it
    file: HeldBag

    @property
    def path(self) -> Path:
        return self.file.path


@dataclass(frozen=True)
class Subject:
    """What a model gives one answer for: a slide, or all of a patient's."""

    label: Label
    slides: tuple[LabelledBag, ...]

    @property
    def target(self) -> Any:
        return self.slides[0].target

    @property
    def is_in_memory(self) -> bool:
        return all(slide.file.is_in_memory for slide in self.slides)

    def load(self) -> Bag:
        return pool([slide.file.read() for slide in self.slides], self.label.cells)


@dataclass(frozen=True)
class Cohort:
    bags: list[LabelledBag]
    folds: list[Fold]
    leaked: list[str]  # the patients that the user allowed on two sides
    failed: list[str]  # the slides that could not be extracted
    empty: list[str]  # those with no tissue
    target: Target
    dim: int
    preprocessing: Preprocessing | None
    fingerprint: str  # a hash of the features, labels and roles
    digests: dict[str, dict[str, str]]  # as `Experiment.digests`
    named_encoder: NamedEncoder | None
    unit: BagKind
    flow: list[FlowStep]
    site_column: str | None
    sites: dict[str, str]  # by slide; empty if there is no such column
    slides: dict[str, Path]  # the slides' own files by id, where they are at hand
    slide_mpp: float | None

    @property
    def patients(self) -> dict[str, str]:
        """Each slide's patient, by the slide's id."""
        return {bag.label.slide_id: bag.label.case_id for bag in self.bags}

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
    target, failed = recipe.new_target(), []
    suffixes = SLIDE_SUFFIXES if recipe.slides else FEATURE_SUFFIXES
    sources = with_slides(find_sources(recipe.slides or folder, suffixes), recipe.shown_slides)
    matched = match_cohort(
        recipe,
        sources,
        target,
        fold_by=recipe.fold_by,
        split_column=recipe.split.column,
        covariates=recipe.covariates,
    )
    site, labelled = _site_column(recipe, matched), slide_labels(matched)
    sites, everyone = matched.cells_under(site), list(labelled.values())
    files = {source.path: label for source, label in labelled.items()}
    if recipe.slides:
        # A mistake in the labels must show now, and not after hours of extraction.
        _divide(everyone, {}, {}, target, recipe, is_search)
        encoder = recipe.plugin("encoder")
        outcomes = extract_slides(
            list(labelled), encoder, recipe.tiling, folder, compute, slide_mpp=recipe.slide_mpp
        )
        extracted = zip(outcomes, everyone, strict=True)
        files = {outcome.path: label for outcome, label in extracted if outcome.path}
        failed = [outcome.slide_id for outcome in outcomes if outcome.status == "failed"]
        if not files:
            raise ZooError(f"No slide could be read. The first: {outcomes[0].message}")

    cache = node_cache((compute.request.workers or 1) if compute.uses_ray else 0)
    held = survey_files(files, recipe.features_from is not None, cache)
    labels = [files[file.path] for file in held]
    contents = {files[file.path].slide_id: file.checksum for file in held}
    hashes = {files[file.path].slide_id: file.known_by for file in held}
    # Only the files show copies, and a parent's slides under other names.
    has_news = len(set(contents.values())) < len(contents) or recipe.start_from
    with quietly(bool(recipe.slides) and not has_news):  # all else was said before extraction
        target, truths, folds, leaked = _divide(labels, contents, hashes, target, recipe, is_search)
    bags, digest, parts = [], hashlib.sha256(), defaultdict[str, dict[str, str]](dict)
    for file, label, truth in zip(held, labels, truths, strict=True):
        bags.append(LabelledBag(label, truth, file))
        checksum = file.checksum
        roles = [fold.get(label.slide_id) for fold in folds]
        clinical = "".join(f" {label.cells[name]}" for name in recipe.covariates)
        digest.update(f"{label.slide_id} {truth} {roles} {checksum}{clinical}\n".encode())
        own = {"label": label.values, "features": checksum, "covariates": clinical}
        for part, value in own.items():
            parts[part][label.slide_id] = hashlib.sha256(str(value).encode()).hexdigest()[:12]
    return Cohort(
        bags=bags,
        folds=folds,
        leaked=leaked,
        failed=failed,
        empty=sorted(
            {one.slide_id for one in everyone} - {*failed, *(one.slide_id for one in labels)}
        ),
        target=target,
        dim=held[0].dim,
        preprocessing=shared_preprocessing(held, recipe),
        fingerprint=digest.hexdigest(),
        digests=dict(parts),
        named_encoder=named_encoder(held),
        unit=recipe.bag,
        flow=matched.flow + _later_steps(everyone, labels, folds),
        site_column=site,
        sites={one.slide_id: sites[one.slide_id] for one in labels if site},
        slides={
            label.slide_id: source.pixels for source, label in labelled.items() if source.pixels
        },
        slide_mpp=recipe.slide_mpp,
    )


def _divide(
    labels: Sequence[Label],
    contents: Mapping[str, str],
    hashes: Mapping[str, Sequence[str]],
    target: Target,
    recipe: SlideRecipe,
    is_search: bool,
) -> tuple[Target, list[Any], list[Fold], list[str]]:
    """The fitted target, each label's truth, the folds, and the patients on two sides of one.

    Once the features are known, `contents` has each slide's checksum and `hashes` its fingerprints.
    """
    values, columns = [label.values for label in labels], target.label_columns(recipe.target)
    origin = f"{listing(map(repr, columns))} in {listing(as_list(recipe.labels))}"
    with quietly():
        provisional = target.fit(values, origin)
    truths = provisional.encode(values)
    if recipe.class_weights:
        provisional.balance(truths)  # a target that cannot be balanced must say so now
    if recipe.bag == "patient":
        check_patients(labels, truths, recipe.covariates)
    learn_covariates(recipe.covariates, [label.cells for label in labels])  # for its errors
    items = [
        SplitItem(
            label.slide_id,
            label.case_id,
            name,
            label.cells,
            provisional.needs_stratum(name),
            contents.get(label.slide_id, ""),
        )
        for label, name in zip(labels, map(provisional.stratum, truths), strict=True)
    ]
    seen = seen_by_parent(
        recipe.guarded_parent,
        items,
        lambda item: Identity([item.name], item.patient, hashes.get(item.name, ())),
    )
    draw = partial(draw_folds, recipe=recipe, is_search=is_search, seen=seen)
    split = checked_split(items, draw, allow_leaks=recipe.allow_leaks)
    # What the target learns, such as a mean, must not come from slides that are only tested.
    learned = {name for fold in split.folds for name in fold if fold[name] != "test"}
    target = target.fit([label.values for label in labels if label.slide_id in learned], origin)
    target = in_parents_order(target, recipe.start_from)
    return target, target.encode(values), split.folds, split.leaked


def _site_column(recipe: SlideRecipe, matched: gathering.Cohort[Source]) -> str | None:
    found = matched.find(*([recipe.site_column] if recipe.site_column else _SITE_COLUMNS))
    if recipe.site_column and not found:
        raise ZooError(f"--site-column {recipe.site_column}: the labels have no such column.")
    return found


def _later_steps(
    labelled: Sequence[Label], usable: Sequence[Label], folds: Sequence[Fold]
) -> list[FlowStep]:
    """What became of the `labelled` slides that are in none of the `folds`."""
    before, after = ({one.slide_id: one.case_id for one in some} for some in (labelled, usable))
    steps = [
        left_out("Unreadable, or with no tissue", before, before.keys() - after.keys()),
        left_out("No place in the split", after, after.keys() - set().union(*folds)),
    ]
    return [step for step in steps if step.slides]
