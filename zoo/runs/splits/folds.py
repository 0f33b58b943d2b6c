"""Folds that are stratified by label and grouped by patient, or by a column such as the site."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import numpy as np
from pydantic import PositiveInt

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.schema import FullPath
from zoo.runs.recipe import Recipe
from zoo.runs.splits.growth import grow
from zoo.runs.splits.roles import Fold, Member, Shares, read_role
from zoo.runs.splits.supplied import earlier_patients, read_folds

# The best of many scores on fewer validation patients than this is largely luck.
SMALL_VALIDATION, AUTO_FOLDS = 200, 3


class SplitSettings(Shares):
    test_ids: str | None = None  # a pattern such as test_*, instead of a share
    column: str | None = "split"  # of the labels, which is followed if it is there
    grow: bool = True  # whether slides that an earlier run's splits.csv lacks are placed in it


class FoldedRecipe(Recipe):
    """The keys of a recipe that can be cross-validated."""

    splits: FullPath | None = None
    folds: PositiveInt | None = None
    fold_by: str | None = None
    allow_leaks: bool = False
    split: SplitSettings = SplitSettings()

    def check_batch(self, workers: int, *, is_one_model: bool = False) -> None:
        if is_one_model or not ((self.folds or 1) > 1 or self.fold_by or self.splits):
            remedy = "use fewer --workers, or train --folds, which run side by side"
            self.train.check_divides(workers, remedy)


def make_folds(members: Sequence[Member], recipe: FoldedRecipe) -> list[Fold]:
    """Each fold's roles: as the user supplies them, and otherwise drawn."""
    return _completed(members, recipe, _supplied(members, recipe))


def has_supplied_split(columns: Collection[str], recipe: FoldedRecipe) -> bool:
    """Whether the user says who is tested, given the `columns` that were read from the labels."""
    return bool(recipe.splits or recipe.split.test_ids or recipe.split.column in columns)


def _completed(
    members: Sequence[Member], recipe: FoldedRecipe, supplied: Sequence[Fold]
) -> list[Fold]:
    """Copies of the `supplied` folds, with every role that they lack drawn."""
    rng = np.random.default_rng(recipe.seed)
    if folds := [dict(fold) for fold in supplied]:
        if (recipe.folds or 1) > 1 or recipe.fold_by:
            raise ZooError(
                "--folds and --fold-by draw a split, and one is supplied. Leave them out, or leave "
                "out --splits, or --set split.column=null or split.test_ids=null."
            )
    elif recipe.fold_by:
        folds = _by_group(members, recipe.fold_by, recipe.folds, rng)
    elif recipe.folds and recipe.folds > 1:
        folds = _by_patient(members, recipe.folds, rng)
    else:
        folds = [{member.name: "train" for member in members}]
        hold_out(members, folds[0], "test", recipe.split.test, rng)
    for number, fold in enumerate(folds):
        if "validation" not in fold.values():
            hold_out(members, fold, "validation", recipe.split.validation, rng)
        _check_strata(members, fold, f" of fold {number}" if len(folds) > 1 else "")
    return folds


def make_search_folds(members: Sequence[Member], recipe: FoldedRecipe) -> list[Fold]:
    """Folds that share one test, so that no trial sees it. Drawn folds rotate the validation.

    A small cohort gets several folds, unless the user has said how to validate.
    """
    rng, column = np.random.default_rng(recipe.seed), recipe.fold_by
    supplied, undivided = _supplied(members, recipe), {"folds": None, "fold_by": None}
    folds = _completed(members, recipe.model_copy(update=undivided), supplied)
    if column:
        if supplied:
            raise ZooError("--fold-by draws a split, and one is supplied. Leave one of them out.")
        groups = len({member.cells[column] for member in members})
        folds = _by_group(members, column, min(groups, round(1 / (recipe.split.test or 1))), rng)[
            :1
        ]
    tests = [{name for name, role in fold.items() if role == "test"} for fold in folds]
    if not tests[0] or any(test != tests[0] for test in tests):
        raise ZooError(
            "A search needs test slides that are in no fold's training or validation, and this "
            "split has none or changes them from fold to fold. Give one fold, or no --splits."
        )
    rest = [member for member in members if folds[0].get(member.name, "test") != "test"]
    if column:
        return _beside_test(members, _by_group(rest, column, recipe.folds, rng), tests[0])
    if recipe.folds and recipe.folds > 1:
        return _beside_test(members, _by_patient(rest, recipe.folds, rng), tests[0])
    judges = {member.patient for member in rest if folds[0][member.name] == "validation"}
    if len(folds) == 1 and len(judges) < SMALL_VALIDATION and _is_left_open(recipe, supplied):
        with suppress(ZooError):  # a label may have too few patients for the folds
            folds = _beside_test(members, _by_patient(rest, AUTO_FOLDS, rng), tests[0])
            log.info(
                "One validation set would have only %d patients, so each trial is judged on %d "
                "folds. --folds changes that.",
                *(len(judges), AUTO_FOLDS),
            )
    return folds


def without_auto_folds(recipe: Recipe) -> Recipe:
    """The `recipe` with one fold, if it leaves their number to the size of the cohort."""
    if isinstance(recipe, FoldedRecipe) and not (recipe.folds or recipe.fold_by):
        return recipe.model_copy(update={"folds": 1})
    return recipe


def _is_left_open(recipe: FoldedRecipe, supplied: Sequence[Fold]) -> bool:
    """Whether the user gave no number of folds, no validation set and no share for one."""
    has_validation = any("validation" in fold.values() for fold in supplied)
    return not (recipe.folds or has_validation or recipe.split.validation != Shares().validation)


def _beside_test(members: Sequence[Member], inner: Sequence[Fold], test: set[str]) -> list[Fold]:
    """Folds that validate on what each of the `inner` ones holds out, and share the `test`."""
    folds = [
        {name: "validation" if role == "test" else role for name, role in fold.items()}
        | dict.fromkeys(test, "test")
        for fold in inner
    ]
    for number, fold in enumerate(folds):
        _check_strata(members, fold, f" of fold {number}")
    return folds


def _supplied(members: Sequence[Member], recipe: FoldedRecipe) -> list[Fold]:
    column, pattern = recipe.split.column, recipe.split.test_ids
    if recipe.splits:
        known = earlier_patients(recipe.splits) if recipe.split.grow else {}
        names = dict.fromkeys(member.name for member in members)
        folds = read_folds(recipe.splits, names, will_grow=bool(known))
        return grow(members, folds, known, recipe.seed) if known else folds
    if column and column in members[0].cells:
        return [
            {
                member.name: read_role(member.cells[column], f"The labels, slide {member.name}")
                for member in members
            }
        ]
    if pattern is None:
        return []
    fold = {
        member.name: "test" if fnmatchcase(member.name, pattern) else "train" for member in members
    }
    if "test" not in fold.values():
        raise ZooError(f"No slide's id matches split.test_ids, '{pattern}'.")
    return [fold]


def _by_patient(members: Sequence[Member], count: int, rng: np.random.Generator) -> list[Fold]:
    needed = {(member.stratum, member.patient) for member in members if member.is_needed}
    patients = Counter(stratum for stratum, _ in needed)
    if scarce := [
        f"{name} has {number}" for name, number in sorted(patients.items()) if number < count
    ]:
        raise ZooError(
            f"{count} folds need {count} patients of each label, and {listing(scarce)}. Use fewer."
        )
    return _rotate(members, [member.patient for member in members], count, rng)


def _by_group(
    members: Sequence[Member], column: str, count: int | None, rng: np.random.Generator
) -> list[Fold]:
    """Whole groups are the test: each in turn, or shared out among `count` folds."""
    groups = [member.cells[column] for member in members]
    if blank := [member.name for member in members if not member.cells[column]]:
        raise ZooError(f"--fold-by {column}: these slides have no value: {listing(blank)}.")
    names = sorted(set(groups))
    if not 2 <= (count or len(names)) <= min(len(names), len(members) // 3):
        raise ZooError(
            f"--fold-by {column} has {len(names)} groups for {len(members)} slides, which cannot "
            f"make {count or len(names)} folds. Change --folds or the column."
        )
    if count:
        return _rotate(members, groups, count, rng)
    log.info("Each of the %d values of '%s' is held out in turn.", len(names), column)
    return [
        {member.name: "test" if member.cells[column] == held else "train" for member in members}
        for held in names
    ]


def _rotate(
    members: Sequence[Member], groups: list[str], count: int, rng: np.random.Generator
) -> list[Fold]:
    from sklearn.model_selection import StratifiedGroupKFold  # slow to import

    # The seed reorders the groups, since the splitter's own shuffling can undo its balance.
    names, codes = np.unique(groups, return_inverse=True)
    strata, codes = [member.stratum for member in members], rng.permutation(len(names))[codes]
    try:
        with warnings.catch_warnings(action="ignore"):  # a rare stratum is reported by our checks
            splits = list(StratifiedGroupKFold(count).split(strata, strata, codes))
    except ValueError as error:
        raise ZooError(f"There are too few slides for {count} folds. Use fewer.") from error
    return [
        {member.name: "train" for member in members} | {members[at].name: "test" for at in test}
        for _, test in splits
    ]


def hold_out(
    members: Sequence[Member], fold: Fold, role: str, share: float, rng: np.random.Generator
) -> None:
    """Move a share of each stratum's training patients, and at least one, to `role`."""
    training = [member for member in members if fold.get(member.name) == "train"]
    of_patient = defaultdict(set)
    for member in training:
        of_patient[member.patient].add(member.stratum)
    # A patient with slides of several strata counts for the rarest of them.
    frequency = Counter(member.stratum for member in members)
    of_stratum = defaultdict(list)
    for patient, strata in of_patient.items():
        of_stratum[min(sorted(strata), key=frequency.__getitem__)].append(patient)
    held: set[str] = set()
    for _, patients in sorted(of_stratum.items()):
        count = min(max(1, round(share * len(patients))), len(patients) - 1) if share else 0
        held.update(patients[index] for index in rng.permutation(len(patients))[:count])
    fold.update({member.name: role for member in training if member.patient in held})


def _check_strata(members: Sequence[Member], fold: Fold, where: str) -> None:
    for role in ("train", "validation"):
        present = {member.stratum for member in members if fold.get(member.name) == role}
        if absent := sorted({member.stratum for member in members if member.is_needed} - present):
            raise ZooError(
                f"The {role} set{where} has no slide with these labels: {listing(absent)}. Each "
                "label needs at least three patients. Check that --target names the right column."
            )
        if not present:
            raise ZooError(f"The {role} set{where} is empty. There are too few patients.")
