"""The labelled bags of a run, all checked before training starts."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log, progress_bar
from zoo.mil.config import Target
from zoo.mil.labels import Label, make_target
from zoo.mil.recipe import Recipe
from zoo.mil.split_tables import Fold
from zoo.mil.splits import Splitter, check_leaks
from zoo.slides.declared import check_declared_width, declare
from zoo.slides.features import Bag, read_bag
from zoo.slides.records import Preprocessing


@dataclass(frozen=True)
class LabelledBag:
    label: Label
    target: int
    path: Path

    def load(self) -> Bag:
        return read_bag(self.path)


@dataclass(frozen=True)
class Cohort:
    bags: list[LabelledBag]
    folds: list[Fold]
    leaked: list[str]  # the patients that the user allowed on two sides
    target: Target
    dim: int
    preprocessing: Preprocessing | None
    fingerprint: str  # of features, labels and roles: a run may resume only on the same

    def with_role(self, fold: int, role: str) -> list[LabelledBag]:
        return [bag for bag in self.bags if self.folds[fold].get(bag.label.slide_id) == role]

    def without_test(self) -> "Cohort":
        folds = [{x: role for x, role in fold.items() if role != "test"} for fold in self.folds]
        kept = set().union(*folds)
        return replace(self, bags=[x for x in self.bags if x.label.slide_id in kept], folds=folds)


@dataclass(frozen=True)
class _Survey:
    path: Path
    dim: int
    preprocessing: Preprocessing | None
    checksum: str


def make_cohort(files: Mapping[Path, Label], recipe: Recipe, split: Splitter) -> Cohort:
    surveys = _survey(files)
    labels = [files[each.path] for each in surveys]
    target = make_target(labels, recipe, recipe.positive)
    preprocessing = _preprocessing(surveys, recipe)
    folds = split(labels, recipe)
    leaked = check_leaks(labels, folds, recipe.allow_leaks)
    bags, fingerprint = [], hashlib.sha256()
    for survey, label in zip(surveys, labels, strict=True):
        index, roles = target.classes.index(label.label), [x.get(label.slide_id) for x in folds]
        bags.append(LabelledBag(label, index, survey.path))
        fingerprint.update(f"{label.slide_id} {index} {roles} {survey.checksum}\n".encode())
    dim = surveys[0].dim
    return Cohort(bags, folds, leaked, target, dim, preprocessing, fingerprint.hexdigest())


def _survey(files: Mapping[Path, Label]) -> list[_Survey]:
    """Read every file once, so that all faults are listed now and not one an epoch."""
    surveys: list[_Survey] = []
    faults, empty = [], []
    with progress_bar("Checking features", len(files)) as advance:
        for path, label in files.items():
            try:
                bag = read_bag(path)
            except ZooError as error:
                faults.append(str(error))
            else:
                if len(bag.features):
                    made = bag.record.preprocessing if bag.record else None
                    if surveys and made == surveys[-1].preprocessing:
                        made = surveys[-1].preprocessing  # one copy, not thousands
                    checksum = hashlib.sha256(bag.features.data).hexdigest()
                    surveys.append(_Survey(path, bag.features.shape[1], made, checksum))
                else:
                    empty.append(label.slide_id)
            advance(1)
    if empty:
        log.warning("Left out, with no tissue (%d): %s.", len(empty), listing(empty))
    _warn_of_copies(surveys)
    for usual, count in Counter(each.dim for each in surveys).most_common(1):
        others = f"and {count} other files have {usual}"
        faults += [f"{x.path} has {x.dim} features, {others}." for x in surveys if x.dim != usual]
    if faults:
        raise ZooError(fault_list(f"These {len(faults)} files cannot be used:", faults))
    return surveys


def _warn_of_copies(surveys: Sequence[_Survey]) -> None:
    names = defaultdict(list)
    for each in surveys:
        names[each.checksum].append(each.path.name)
    if copies := [" = ".join(same) for same in names.values() if len(same) > 1]:
        log.warning(
            "These files hold the same features, which flatters the results if a split parts "
            "them: %s.",
            listing(copies),
        )


def _preprocessing(surveys: Sequence[_Survey], recipe: Recipe) -> Preprocessing | None:
    first, remedy = surveys[0], "Train on features of one kind."
    for each in surveys[1:]:
        pair = f"{first.path} and {each.path}"
        if first.preprocessing and each.preprocessing:
            names = ("in the first", "in the second")
            if changes := first.preprocessing.differences(each.preprocessing, names):
                raise ZooError(f"{pair} were made differently:\n{changes}\n{remedy}")
        elif first.preprocessing or each.preprocessing:
            raise ZooError(f"Of {pair}, only one records how it was made. {remedy}")
    if recipe.features_from is None:
        return first.preprocessing
    if first.preprocessing:
        raise ZooError(f"{first.path} records how it was made. Leave out --features-from.")
    declared = declare(recipe.features_from.record("encoder"), recipe.tiling)
    check_declared_width(declared, first.dim, first.path)
    return declared
