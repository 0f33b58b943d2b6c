"""Listing a model's cases, and answering for them in this process."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.cohort.patients.identifying import known_patients
from zoo.core.errors import ZooError, listing
from zoo.core.tables.matching import without_extensions
from zoo.core.tables.table import TableLike, is_frame
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.inquiry import Choose, Inquiry, Keep
from zoo.inference.driving.loop import answer_questions


def list_cases(
    answerer: Answerer, inputs: Any, groups: TableLike | None = None, case_column: str | None = None
) -> list[InputCase]:
    """The cases in the user's `inputs`, which are one path, several, or a DataFrame.

    `groups` and `case_column` name their patients, as in `zoo.predict`.
    """
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    if not (cases := answerer.cases(inputs if is_frame(inputs) else list(inputs))):
        raise ZooError("No input was given.")
    if shared := [name for name, uses in Counter(case.id for case in cases).items() if uses > 1]:
        raise ZooError(f"Several inputs have each of these ids. Rename them: {listing(shared)}.")
    if answerer.names_patients:
        return cases
    names = {case.id: without_extensions(Path(case.id).as_posix()) for case in cases}
    patients = known_patients(names.values(), groups=groups, case_column=case_column)
    return [
        case
        if case.patient or patients[names[case.id]] == names[case.id]
        else replace(case, patient=patients[names[case.id]])
        for case in cases
    ]


def answer_cases(
    answerer: Answerer,
    cases: Sequence[InputCase],
    choose: Choose,
    keep: Keep = lambda outcome: None,
    *,
    withhold: bool = False,
) -> Iterator[CaseOutcome]:
    """Yield the outcome of each of `cases`, in order. One that fails stops no other.

    The arguments are as in `Inquiry`. Nothing is recorded, and so nothing is skipped.
    """
    inquiry = Inquiry(answerer, choose, keep, withhold)
    for _, outcome in answer_questions([(inquiry, case) for case in cases]):
        yield outcome
