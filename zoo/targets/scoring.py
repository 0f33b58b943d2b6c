"""The figures of held-out cases, with intervals from resampling patients."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.contracts.target import Case, HeldOut, Target
from zoo.core.intervals import estimate, mean_of_defined, resample
from zoo.core.results import Rows


def summarise(held_out: HeldOut, report_by: Sequence[str] = ()) -> dict[str, Any]:
    """The `test` section of metrics.json, with a breakdown by each column of `report_by`."""
    summary = _counts(held_out) | {held_out.unit: _estimates(resampled(held_out))}
    if knows_patients(held_out):
        patients = _by_patient(held_out)
        summary["patients_of_two_classes"] = summary["patients"] - _counts(patients)["patients"]
        if patients.cases:
            summary["patient"] = _estimates(resampled(patients))
    return summary | {"by": {column: _breakdown(held_out, column) for column in report_by}}


def resampled(held_out: HeldOut, *, pool_folds: bool = False) -> dict[str, np.ndarray]:
    """Each figure as (folds, 1 + resamples). Column 0 is the sample as it is."""
    # One draw of patients serves all folds, as supplied splits may test a patient in several.
    patients, of_case = np.unique([case.patient for case in held_out.cases], return_inverse=True)
    draws = resample(len(patients))

    def of_fold(rows: np.ndarray) -> dict[str, np.ndarray]:
        arrays = held_out.truths[rows], held_out.estimates[rows], held_out.decisions[rows]
        # The draws go in chunks, since the figures hold a dozen arrays of resamples by cases.
        chunks = np.array_split(draws, 1 + len(rows) // 200)
        parts = [held_out.target.figures(*arrays, chunk[:, of_case[rows]]) for chunk in chunks]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    folds = [np.arange(len(of_case))] if pool_folds else held_out.folds.values()
    of_folds = [of_fold(rows) for rows in folds]
    return {name: np.array([fold[name] for fold in of_folds]) for name in of_folds[0]}


def validation_figures(
    target: Target,
    truths: Sequence[Any],
    estimates: Sequence[np.ndarray],
    weight: Callable[[Any], float],
) -> dict[str, float]:
    """After an epoch. Estimates that are not finite give a loss of NaN, which the loop explains."""
    if not np.isfinite(stacked := np.stack(estimates)).all():
        return {"loss": np.nan}
    weights = np.array([weight(truth) for truth in truths])
    return target.validation_figures(np.array(truths), stacked, weights)


def knows_patients(held_out: HeldOut) -> bool:
    return any(case.patient != case.name for case in held_out.cases)


def averaged(cases: Sequence[Case]) -> Case:
    """The first of `cases`, with the mean of all their estimates."""
    return replace(cases[0], estimate=np.mean([case.estimate for case in cases], axis=0))


def prediction_rows(held_out: HeldOut) -> Rows:
    """The contents of predictions.csv."""
    target, rows = held_out.target, []
    columns = [f"{held_out.unit}_id", "case_id", "fold", "label", "prediction"]
    for case in held_out.cases:
        answer = held_out.targets[case.fold].answer(case.estimate)
        values = case.name, case.patient, case.fold, target.decode(case.truth), answer.prediction
        rows.append(dict(zip(columns, values, strict=True)) | dict(answer.details))
    return Rows(columns + target.detail_columns, rows)


def _by_patient(held_out: HeldOut) -> HeldOut:
    """One case for each patient. A patient whose slides have different labels is left out."""
    patients = defaultdict(list)
    for case in held_out.cases:
        patients[case.patient, case.fold].append(case)
    agreeing = (cases for cases in patients.values() if len({case.truth for case in cases}) == 1)
    return replace(held_out, cases=[averaged(cases) for cases in agreeing])


def _breakdown(held_out: HeldOut, column: str) -> dict[str, Any]:
    """The folds are pooled, since a group may have few cases in each."""
    groups = defaultdict(list)
    for case in held_out.cases:
        groups[case.cells[column]].append(case)
    parts = {name: replace(held_out, cases=cases) for name, cases in sorted(groups.items())}
    return {
        name: _counts(part) | {part.unit: _estimates(resampled(part, pool_folds=True))}
        for name, part in parts.items()
    }


def _counts(held_out: HeldOut) -> dict[str, Any]:
    return {
        f"{held_out.unit}s": len({case.name for case in held_out.cases}),
        "patients": len({case.patient for case in held_out.cases}),
    }


def _estimates(figures: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {
        name: dict(estimate(mean_of_defined(values)))
        | {"folds": [None if np.isnan(value) else value for value in values[:, 0].tolist()]}
        for name, values in figures.items()
    }
