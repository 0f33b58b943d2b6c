"""Folds that are stratified by label and grouped by patient, or by a column such as the site."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

import numpy as np

from zoo.cohort.splits.growth import grow
from zoo.cohort.splits.roles import Fold, Shares, SplitItem, read_role
from zoo.cohort.splits.supplied import earlier_patients, read_folds
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.settings.schema import as_list
from zoo.core.tables.cells import in_one_spelling

# The best of many scores on fewer validation patients than this is largely luck.
SMALL_VALIDATION, AUTO_FOLDS = 200, 3


class SplitSettings(Shares):
    # A pattern such as test_*, or a list of them, instead of a share.
    test_ids: str | tuple[str, ...] | None = None
    column: str | None = "split"  # of the labels, which is followed if it is there
    grow: bool = True  # whether slides that an earlier run's splits.csv lacks are placed in it


class SplitRequest(Protocol):
    """The keys of a recipe that say how to split."""

    @property
    def splits(self) -> Path | None: ...
    @property
    def folds(self) -> int | None: ...
    @property
    def fold_by(self) -> str | None: ...
    @property
    def split(self) -> SplitSettings: ...
    @property
    def seed(self) -> int: ...


def make_folds(items: Sequence[SplitItem], recipe: SplitRequest) -> list[Fold]:
    """Each fold's roles: as the user supplies them, and otherwise drawn."""
    rng = np.random.default_rng(recipe.seed)
    if folds := _supplied(items, recipe):
        if (recipe.folds or 1) > 1 or recipe.fold_by:
            raise ZooError(
                "--folds and --fold-by draw a split, and one is supplied. Leave them out, or leave "
                "out --splits, or --set split.column=null or split.test_ids=null."
            )
    elif recipe.fold_by:
        folds = _by_group(items, recipe.fold_by, recipe.folds, rng)
    elif recipe.folds and recipe.folds > 1:
        folds = _by_patient(items, recipe.folds, rng)
    return _completed(items, folds, recipe.split, rng)


def draw_folds(
    items: Sequence[SplitItem], recipe: SplitRequest, is_search: bool, seen: Collection[str] = ()
) -> list[Fold]:
    """The folds of a run or a search, in which the patients of the items `seen` are not tested.

    They are only trained on, since they would flatter validation too. Where the user has set one
    aside for the test, it is left out.
    """
    draw = make_search_folds if is_search else make_folds
    if not (patients := {item.patient for item in items if item.name in seen}):
        return draw(items, recipe)
    untested = [item.name for item in items if item.patient in patients]
    if has_supplied_split(items[0].cells, recipe):
        folds = draw(items, recipe)
        for fold in folds:
            for name in untested:
                if fold.get(name) == "test":
                    del fold[name]
        return folds
    try:
        folds = draw([item for item in items if item.patient not in patients], recipe)
    except ZooError as error:
        raise ZooError(
            f"{error}\nThe {len(patients):,} patients that the starting model learned from do not "
            "count, as they can only be trained on."
        ) from error
    return [fold | dict.fromkeys(untested, "train") for fold in folds]


def has_supplied_split(columns: Collection[str], recipe: SplitRequest) -> bool:
    """Whether the user says who is tested, given the `columns` that were read from the labels."""
    return bool(recipe.splits or recipe.split.test_ids or recipe.split.column in columns)


def _completed(
    items: Sequence[SplitItem], begun: Sequence[Fold], shares: Shares, rng: np.random.Generator
) -> list[Fold]:
    """Copies of the `begun` folds, or one new fold, with every role that they lack drawn."""
    folds = [dict(fold) for fold in begun]
    if not folds:
        _check_patients(items, 3 if shares.test else 2)
        folds = [{item.name: "train" for item in items}]
        hold_out(items, folds[0], "test", shares.test, rng)
    for number, fold in enumerate(folds):
        if "validation" not in fold.values():
            hold_out(items, fold, "validation", shares.validation, rng)
        _check_strata(items, fold, f" of fold {number}" if len(folds) > 1 else "")
    return folds


def make_search_folds(items: Sequence[SplitItem], recipe: SplitRequest) -> list[Fold]:
    """Folds that share one test, so that no trial sees it. Drawn folds rotate the validation.

    A small cohort gets several folds, unless the user has said how to validate.
    """
    rng, column = np.random.default_rng(recipe.seed), recipe.fold_by
    supplied = _supplied(items, recipe)
    folds = _completed(items, supplied, recipe.split, np.random.default_rng(recipe.seed))
    if column:
        if supplied:
            raise ZooError("--fold-by draws a split, and one is supplied. Leave one of them out.")
        groups = len(set(in_one_spelling([item.cells[column] for item in items])))
        folds = _by_group(items, column, min(groups, round(1 / (recipe.split.test or 1))), rng)[:1]
    tests = [{name for name, role in fold.items() if role == "test"} for fold in folds]
    if not tests[0] or any(test != tests[0] for test in tests):
        raise ZooError(
            "A search needs test slides that are in no fold's training or validation, and this "
            "split has none or changes them from fold to fold. Give one fold, or no --splits."
        )
    rest = [item for item in items if folds[0].get(item.name, "test") != "test"]
    if column:
        return _beside_test(items, _by_group(rest, column, recipe.folds, rng), tests[0])
    if recipe.folds and recipe.folds > 1:
        return _beside_test(items, _by_patient(rest, recipe.folds, rng), tests[0])
    judges = {item.patient for item in rest if folds[0][item.name] == "validation"}
    if len(folds) == 1 and len(judges) < SMALL_VALIDATION and _is_left_open(recipe, supplied):
        with suppress(ZooError):  # a label may have too few patients for the folds
            folds = _beside_test(items, _by_patient(rest, AUTO_FOLDS, rng), tests[0])
            log.info(
                "One validation set would have only %d patients, so each trial is judged on %d "
                "folds. --folds changes that.",
                len(judges),
                AUTO_FOLDS,
            )
    return folds


def _is_left_open(recipe: SplitRequest, supplied: Sequence[Fold]) -> bool:
    """Whether the user gave no number of folds, no validation set and no share for one."""
    has_validation = any("validation" in fold.values() for fold in supplied)
    return not (recipe.folds or has_validation or recipe.split.validation != Shares().validation)


def _beside_test(items: Sequence[SplitItem], inner: Sequence[Fold], test: set[str]) -> list[Fold]:
    """Folds that validate on what each of the `inner` ones holds out, and share the `test`."""
    folds = [
        {name: "validation" if role == "test" else role for name, role in fold.items()}
        | dict.fromkeys(test, "test")
        for fold in inner
    ]
    for number, fold in enumerate(folds):
        _check_strata(items, fold, f" of fold {number}")
    return folds


def _supplied(items: Sequence[SplitItem], recipe: SplitRequest) -> list[Fold]:
    column, pattern = recipe.split.column, recipe.split.test_ids
    if recipe.splits:
        known = earlier_patients(recipe.splits) if recipe.split.grow else {}
        names = dict.fromkeys(item.name for item in items)
        folds = read_folds(recipe.splits, names, will_grow=bool(known))
        return grow(items, folds, known, recipe.seed) if known else folds
    if column and column in items[0].cells:
        return [
            {
                item.name: read_role(item.cells[column], f"The labels, slide {item.name}")
                for item in items
            }
        ]
    if pattern is None:
        return []
    tested = {
        item.name for item in items for one in as_list(pattern) if fnmatchcase(item.name, one)
    }
    fold = {item.name: "test" if item.name in tested else "train" for item in items}
    if "test" not in fold.values():
        raise ZooError(f"No slide's id matches split.test_ids, '{pattern}'.")
    return [fold]


def _by_patient(items: Sequence[SplitItem], count: int, rng: np.random.Generator) -> list[Fold]:
    _check_patients(items, max(3, count))
    needed = {(item.stratum, item.patient) for item in items if item.is_needed}
    patients = Counter(stratum for stratum, _ in needed)
    if scarce := [
        f"{name} has {number}" for name, number in sorted(patients.items()) if number < count
    ]:
        raise ZooError(
            f"{count} folds need {count} patients of each label, and {listing(scarce)}. Use fewer."
        )
    return _rotate(items, [item.patient for item in items], count, rng)


def _by_group(
    items: Sequence[SplitItem], column: str, count: int | None, rng: np.random.Generator
) -> list[Fold]:
    """Whole groups are the test: each in turn, or shared out among `count` folds."""
    groups = in_one_spelling([item.cells[column] for item in items])
    if blank := [item.name for item in items if not item.cells[column]]:
        raise ZooError(f"--fold-by {column}: these slides have no value: {listing(blank)}.")
    names = sorted(set(groups))
    if not 2 <= (count or len(names)) <= min(len(names), len(items) // 3):
        raise ZooError(
            f"--fold-by {column} has {len(names)} groups for {len(items)} slides, which cannot "
            f"make {count or len(names)} folds. Change --folds or the column."
        )
    if count:
        return _rotate(items, groups, count, rng)
    log.info("Each of the %d values of '%s' is held out in turn.", len(names), column)
    pairs = list(zip(items, groups, strict=True))
    return [
        {item.name: "test" if group == held else "train" for item, group in pairs} for held in names
    ]


def _rotate(
    items: Sequence[SplitItem], groups: list[str], count: int, rng: np.random.Generator
) -> list[Fold]:
    from sklearn.model_selection import StratifiedGroupKFold  # slow to import

    # The seed reorders the groups, since the splitter's own shuffling can undo its balance.
    names, codes = np.unique(groups, return_inverse=True)
    strata, codes = [item.stratum for item in items], rng.permutation(len(names))[codes]
    try:
        with warnings.catch_warnings(action="ignore"):  # a rare stratum is reported by our checks
            splits = list(StratifiedGroupKFold(count).split(strata, strata, codes))
    except ValueError as error:
        raise ZooError(f"There are too few slides for {count} folds. Use fewer.") from error
    return [
        {item.name: "train" for item in items} | {items[at].name: "test" for at in test}
        for _, test in splits
    ]


def hold_out(
    items: Sequence[SplitItem], fold: Fold, role: str, share: float, rng: np.random.Generator
) -> None:
    """Move a share of each stratum's training patients, and at least one, to `role`."""
    training = [item for item in items if fold.get(item.name) == "train"]
    of_patient = defaultdict(set)
    for item in training:
        of_patient[item.patient].add(item.stratum)
    # A patient with slides of several strata counts for the rarest of them.
    frequency = Counter(item.stratum for item in items)
    of_stratum = defaultdict(list)
    for patient, strata in of_patient.items():
        of_stratum[min(sorted(strata), key=frequency.__getitem__)].append(patient)
    held: set[str] = set()
    for _, patients in sorted(of_stratum.items()):
        count = min(max(1, round(share * len(patients))), len(patients) - 1) if share else 0
        held.update(patients[index] for index in rng.permutation(len(patients))[:count])
    fold.update({item.name: role for item in training if item.patient in held})


def _check_patients(items: Sequence[SplitItem], least: int) -> None:
    if (patients := len({item.patient for item in items})) < least:
        raise ZooError(
            f"This split needs at least {least} patients, and these {len(items)} files are of "
            f"{patients}. Check --groups, add patients, or use fewer --folds."
        )


def _check_strata(items: Sequence[SplitItem], fold: Fold, where: str) -> None:
    for role in ("train", "validation"):
        present = {item.stratum for item in items if fold.get(item.name) == role}
        if absent := sorted({item.stratum for item in items if item.is_needed} - present):
            raise ZooError(
                f"The {role} set{where} has none of these labels: {listing(absent)}. Each label "
                "needs at least three patients, and one spelling. Check that --target names the "
                "right column."
            )
        if not present:
            raise ZooError(f"The {role} set{where} is empty. There are too few patients.")
