"""Dividing slides into training, validation and test, never through a patient."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log
from zoo.mil.labels import Label
from zoo.mil.recipe import Recipe
from zoo.mil.split_tables import Fold, fold_of_column, read_folds

Splitter = Callable[[Sequence[Label], Recipe], list[Fold]]


def make_folds(labels: Sequence[Label], recipe: Recipe) -> list[Fold]:
    """Each fold's roles: as the user supplies them, and otherwise drawn."""
    rng = np.random.default_rng(recipe.seed)
    if folds := _supplied(labels, recipe):
        if (recipe.folds or 1) > 1 or recipe.fold_by:
            raise ZooError(
                "--folds and --fold-by draw a split, and one is supplied. Leave them out, or leave "
                "out --splits, or --set split.column=null or split.test_ids=null."
            )
    elif recipe.fold_by:
        folds = _by_group(labels, recipe.fold_by, recipe.folds, rng)
    elif recipe.folds and recipe.folds > 1:
        folds = _by_patient(labels, recipe.folds, rng)
    else:
        folds = [{each.slide_id: "train" for each in labels}]
        _hold_out(labels, folds[0], "test", recipe.split.test, rng)
    for number, fold in enumerate(folds):
        if "validation" not in fold.values():
            _hold_out(labels, fold, "validation", recipe.split.validation, rng)
        _check_classes(labels, fold, f" of fold {number}" if len(folds) > 1 else "")
    return folds


def make_search_folds(labels: Sequence[Label], recipe: Recipe) -> list[Fold]:
    """Folds that share one test, so that no trial sees it. Drawn folds rotate the validation."""
    rng, column = np.random.default_rng(recipe.seed), recipe.fold_by
    folds = make_folds(labels, recipe.model_copy(update={"folds": None, "fold_by": None}))
    if column:
        if _supplied(labels, recipe):
            raise ZooError("--fold-by draws a split, and one is supplied. Leave one of them out.")
        groups = len({each.cells[column] for each in labels})
        folds = _by_group(labels, column, min(groups, round(1 / (recipe.split.test or 1))), rng)[:1]
    tests = [{x for x, role in fold.items() if role == "test"} for fold in folds]
    if not tests[0] or any(each != tests[0] for each in tests):
        raise ZooError(
            "A search needs test slides that are in no fold's training or validation, and this "
            "split has none or changes them from fold to fold. Give one fold, or no --splits."
        )
    if not column and (recipe.folds or 1) == 1:
        return folds
    rest = [each for each in labels if folds[0].get(each.slide_id, "test") != "test"]
    if column:
        inner = _by_group(rest, column, recipe.folds, rng)
    else:
        inner = _by_patient(rest, recipe.folds or 1, rng)
    folds = [
        {x: "validation" if role == "test" else role for x, role in fold.items()}
        | dict.fromkeys(tests[0], "test")
        for fold in inner
    ]
    for number, fold in enumerate(folds):
        _check_classes(labels, fold, f" of fold {number}")
    return folds


def check_leaks(labels: Sequence[Label], folds: Sequence[Fold], allowed: bool) -> list[str]:
    """The patients on two sides of a fold, who are refused unless `allowed`."""
    roles = defaultdict(set)
    for number, fold in enumerate(folds):
        for each in labels:
            if each.slide_id in fold:
                roles[each.case_id, number].add(fold[each.slide_id])
    lines, leaked = [], set()
    for sides in (("train", "test"), ("validation", "test"), ("train", "validation")):
        if both := {patient for (patient, _), seen in roles.items() if seen.issuperset(sides)}:
            lines.append(f"in {' and '.join(sides)} ({len(both)}): {listing(sorted(both), 100)}.")
            leaked |= both
    fault = fault_list("The split puts patients on two sides, which flatters the results:", lines)
    if leaked and not allowed:
        raise ZooError(f"{fault}\nKeep each patient's slides together, or pass --allow-leaks.")
    if leaked:
        log.warning("%s", fault)
    return sorted(leaked)


def _supplied(labels: Sequence[Label], recipe: Recipe) -> list[Fold]:
    column, pattern = recipe.split.column, recipe.split.test_ids
    if recipe.splits:
        return read_folds(recipe.splits, dict.fromkeys(each.slide_id for each in labels))
    if column and column in labels[0].cells:
        return [fold_of_column(labels, column, recipe.labels)]
    if pattern is None:
        return []
    fold = {x.slide_id: "test" if fnmatchcase(x.slide_id, pattern) else "train" for x in labels}
    if "test" not in fold.values():
        raise ZooError(f"No slide's id matches split.test_ids, '{pattern}'.")
    return [fold]


def _by_patient(labels: Sequence[Label], count: int, rng: np.random.Generator) -> list[Fold]:
    patients = Counter(label for label, _ in {(each.label, each.case_id) for each in labels})
    if scarce := [f"{name} has {n}" for name, n in sorted(patients.items()) if n < count]:
        raise ZooError(
            f"{count} folds need {count} patients of each class, and {listing(scarce)}. Use fewer."
        )
    return _rotate(labels, [each.case_id for each in labels], count, rng)


def _by_group(
    labels: Sequence[Label], column: str, count: int | None, rng: np.random.Generator
) -> list[Fold]:
    """Whole groups are the test: each in turn, or shared out among `count` folds."""
    groups = [each.cells[column] for each in labels]
    if blank := [each.slide_id for each in labels if not each.cells[column]]:
        raise ZooError(f"--fold-by {column}: these slides have no value: {listing(blank)}.")
    names = sorted(set(groups))
    if not 2 <= (count or len(names)) <= min(len(names), len(labels) // 3):
        raise ZooError(
            f"--fold-by {column} has {len(names)} groups for {len(labels)} slides, which cannot "
            f"make {count or len(names)} folds. Change --folds or the column."
        )
    if count:
        return _rotate(labels, groups, count, rng)
    log.info("Each of the %d values of '%s' is held out in turn.", len(names), column)
    return [
        {x.slide_id: "test" if x.cells[column] == name else "train" for x in labels}
        for name in names
    ]


def _rotate(
    labels: Sequence[Label], groups: list[str], count: int, rng: np.random.Generator
) -> list[Fold]:
    # The seed reorders the groups, since the splitter's own shuffling can undo its balance.
    names, codes = np.unique(groups, return_inverse=True)
    classes, codes = [each.label for each in labels], rng.permutation(len(names))[codes]
    try:
        with warnings.catch_warnings(action="ignore"):  # a rare class is reported by our checks
            splits = list(StratifiedGroupKFold(count).split(classes, classes, codes))
    except ValueError as error:
        raise ZooError(f"There are too few slides for {count} folds. Use fewer.") from error
    return [
        {each.slide_id: "train" for each in labels} | {labels[i].slide_id: "test" for i in test}
        for _, test in splits
    ]


def _hold_out(
    labels: Sequence[Label], fold: Fold, role: str, share: float, rng: np.random.Generator
) -> None:
    """Move a share of each class's training patients, and at least one, to `role`."""
    training = [each for each in labels if fold.get(each.slide_id) == "train"]
    of_patient = defaultdict(set)
    for each in training:
        of_patient[each.case_id].add(each.label)
    # A patient with slides of several classes counts for the rarest of them.
    frequency = Counter(each.label for each in labels)
    of_class = defaultdict(list)
    for patient, classes in of_patient.items():
        of_class[min(sorted(classes), key=frequency.__getitem__)].append(patient)
    held: set[str] = set()
    for _, patients in sorted(of_class.items()):
        count = min(max(1, round(share * len(patients))), len(patients) - 1) if share else 0
        held.update(patients[index] for index in rng.permutation(len(patients))[:count])
    fold.update({each.slide_id: role for each in training if each.case_id in held})


def _check_classes(labels: Sequence[Label], fold: Fold, where: str) -> None:
    for role in ("train", "validation"):
        present = {each.label for each in labels if fold.get(each.slide_id) == role}
        if absent := sorted({each.label for each in labels} - present):
            raise ZooError(
                f"The {role} set{where} has no slide of these classes: {listing(absent)}. Each "
                "class needs at least three patients. Check that --target names the classes."
            )
