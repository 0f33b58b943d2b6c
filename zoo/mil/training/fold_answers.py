"""The answers of a run's networks for the slides that they did not train on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zoo.contracts.target import Case, HeldOut
from zoo.core.errors import ZooError, listing
from zoo.mil.training.cohort import Cohort, Subject
from zoo.targets.scoring import held_out_of, mean_cases


class Answers(NamedTuple):
    """One network's, in one fold."""

    validation: list[Case]
    test: list[Case]


def answer_fold(
    cohort: Cohort, fold: int, estimates: Callable[[Sequence[Subject]], Sequence[np.ndarray]]
) -> Answers:
    """Ask `estimates` about the validation subjects of `fold`, and then about those of its test."""

    def cases(subjects: Sequence[Subject]) -> list[Case]:
        estimated = list(zip(subjects, estimates(subjects), strict=True))
        lost = [subject for subject, estimate in estimated if not np.isfinite(estimate).all()]
        if files := [slide.path for subject in lost for slide in subject.slides]:
            raise ZooError(
                f"The model's output is not finite for {listing(files, 3)}. Check whether those "
                "features are far larger than the others."
            )
        return [one.label.case(fold, one.target, estimate) for one, estimate in estimated]

    return Answers(*(cases(cohort.with_role(fold, role)) for role in Answers._fields))


def mean_answers(models: Sequence[Answers]) -> Answers:
    """Average several networks' answers for the same slides."""
    return Answers(*map(mean_cases, zip(*models, strict=True)))


def gather(cohort: Cohort, folds: Sequence[Sequence[Answers]], share_a_test: bool) -> HeldOut:
    """The test cases of all `folds`, each of which has the answers of every seed.

    Where the folds `share_a_test`, as a search's do, their average can itself be tested.
    """

    def held_out(answers: Sequence[Answers]) -> HeldOut:
        return held_out_of(cohort.target, answers, cohort.unit, share_a_test)

    mean, seeds = held_out([mean_answers(fold) for fold in folds]), list(zip(*folds, strict=True))
    return replace(mean, seeds=list(map(held_out, seeds))) if len(seeds) > 1 else mean
