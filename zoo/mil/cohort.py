"""The labelled bags of a run, all checked before training starts."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log, progress_bar
from zoo.mil.config import Target
from zoo.mil.labels import Label, make_target
from zoo.mil.recipe import Recipe
from zoo.mil.splits import assign_roles
from zoo.slides.features import Bag, read_bag
from zoo.slides.records import Preprocessing


@dataclass(frozen=True)
class LabelledBag:
    slide_id: str
    case_id: str
    role: str
    target: int
    path: Path

    def load(self) -> Bag:
        return read_bag(self.path)


@dataclass(frozen=True)
class Cohort:
    bags: list[LabelledBag]
    target: Target
    dim: int
    preprocessing: Preprocessing | None
    fingerprint: str  # of features, labels and roles: a run may resume only on the same

    def with_role(self, role: str) -> list[LabelledBag]:
        return [bag for bag in self.bags if bag.role == role]


@dataclass(frozen=True)
class _Survey:
    path: Path
    tiles: int
    dim: int
    preprocessing: Preprocessing | None
    checksum: int


def make_cohort(files: Mapping[Path, Label], recipe: Recipe) -> Cohort:
    surveys = _survey(list(files))
    if empty := [files[each.path].slide_id for each in surveys if not each.tiles]:
        log.warning("Left out, with no tissue (%d): %s.", len(empty), listing(empty))
    surveys = [each for each in surveys if each.tiles]
    labels = [files[each.path] for each in surveys]
    target = make_target(labels, recipe)
    _check_alike(surveys)
    roles = assign_roles(labels, recipe.split, recipe.seed)
    bags, fingerprint = [], hashlib.sha256()
    for survey, label, role in zip(surveys, labels, roles, strict=True):
        index = target.classes.index(label.label)
        bags.append(LabelledBag(label.slide_id, label.case_id, role, index, survey.path))
        fingerprint.update(f"{label.slide_id} {index} {role} {survey.checksum}\n".encode())
    return Cohort(bags, target, surveys[0].dim, surveys[0].preprocessing, fingerprint.hexdigest())


def _survey(paths: list[Path]) -> list[_Survey]:
    """Read every file once, so that all faults are listed now and not one an epoch."""
    surveys, faults = [], []
    with progress_bar("Checking features", len(paths)) as advance:
        for path in paths:
            try:
                bag = read_bag(path)
            except ZooError as error:
                faults.append(str(error))
            else:
                tiles, dim = bag.features.shape
                made = bag.record.preprocessing if bag.record else None
                surveys.append(_Survey(path, tiles, dim, made, zlib.crc32(bag.features.data)))
            advance(1)
    if faults:
        raise ZooError("\n  ".join([f"These {len(faults)} files cannot be used:", *faults[:20]]))
    return surveys


def _check_alike(surveys: list[_Survey]) -> None:
    first, remedy = surveys[0], "Train on features of one kind."
    if others := [f"{each.path.name} has {each.dim}" for each in surveys if each.dim != first.dim]:
        raise ZooError(f"{first.path} has {first.dim} features, but {listing(others)}. {remedy}")
    for each in surveys[1:]:
        pair = f"{first.path} and {each.path}"
        if first.preprocessing and each.preprocessing:
            names = ("in the first", "in the second")
            if changes := first.preprocessing.differences(each.preprocessing, names):
                raise ZooError(f"{pair} were made differently:\n{changes}\n{remedy}")
        elif first.preprocessing or each.preprocessing:
            raise ZooError(f"Of {pair}, only one records how it was made. {remedy}")
