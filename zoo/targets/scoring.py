"""The figures of held-out cases, with intervals from resampling patients."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.contracts.target import Case, HeldOut, Target
from zoo.core.intervals import estimate, mean_of_defined, resample
from zoo.core.results import Rows

_SEED_STREAM = 1  # so that the seeds are drawn independently of the patients


def summarise(held_out: HeldOut, report_by: Sequence[str] = ()) -> dict[str, Any]:
    """The `test` section of metrics.json, with a breakdown by each column of `report_by`."""
    summary = _counts(held_out) | {held_out.unit: _estimates(resampled(held_out))}
    if held_out.seeds:
        summary["seeds"] = [_estimates(resampled(seed)) for seed in held_out.seeds]
        summary["average_of_seeds"] = _estimates(resampled(replace(held_out, seeds=())))
    if groups_into_patients(held_out):
        patients = _by_patient(held_out)
        summary["patients_of_two_classes"] = summary["patients"] - _counts(patients)["patients"]
        if patients.cases:
            summary["patient"] = _estimates(resampled(patients))
    return summary | {"by": {column: _breakdown(held_out, column) for column in report_by}}


def resampled(held_out: HeldOut, *, pool_folds: bool = False) -> dict[str, np.ndarray]:
    """Each figure as (folds, 1 + resamples). Column 0 is the sample as it is."""
    if held_out.seeds:
        return _mean_over_seeds([resampled(seed, pool_folds=pool_folds) for seed in held_out.seeds])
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


def groups_into_patients(held_out: HeldOut) -> bool:
    """Whether the cases are parts of known patients, so that there are two levels of figures."""
    return any(case.patient != case.name for case in held_out.cases)


def knows_patients(held_out: HeldOut) -> bool:
    return held_out.unit == "patient" or groups_into_patients(held_out)


def subset(held_out: HeldOut, rows: Sequence[int]) -> HeldOut:
    """The cases at the positions `rows`, with each seed's answers for them."""
    seeds = [subset(seed, rows) for seed in held_out.seeds]
    return replace(held_out, cases=[held_out.cases[row] for row in rows], seeds=seeds)


def averaged(cases: Sequence[Case]) -> Case:
    """The first of `cases`, with the mean of all their estimates."""
    return replace(cases[0], estimate=np.mean([case.estimate for case in cases], axis=0))


def prediction_rows(held_out: HeldOut) -> Rows:
    """The contents of predictions.csv."""
    target, rows = held_out.target, []
    ids = ["case_id"] if held_out.unit == "patient" else [f"{held_out.unit}_id", "case_id"]
    columns = [*ids, "fold", "label", "prediction"]
    for case in held_out.cases:
        answer = held_out.targets[case.fold].answer(case.estimate)
        names = (case.name, case.patient)[-len(ids) :]
        values = *names, case.fold, target.decode(case.truth), answer.prediction
        rows.append(dict(zip(columns, values, strict=True)) | dict(answer.details))
    return Rows(columns + target.detail_columns, rows)


def _by_patient(held_out: HeldOut) -> HeldOut:
    """One case for each patient. A patient whose slides have different labels is left out."""
    patients = defaultdict(list)
    for case in held_out.cases:
        patients[case.patient, case.fold].append(case)
    agreeing = (cases for cases in patients.values() if _agree(cases))
    seeds = [_by_patient(seed) for seed in held_out.seeds]
    return replace(held_out, cases=[averaged(cases) for cases in agreeing], seeds=seeds)


def _agree(cases: Sequence[Case]) -> bool:
    """A blank in a truth is NaN, which must count as equal to another blank."""
    return all(np.array_equal(case.truth, cases[0].truth, equal_nan=True) for case in cases[1:])


def _mean_over_seeds(seeds: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Each resample draws the seeds too, so that an interval includes the luck of training."""
    weights, means = resample(len(seeds), _SEED_STREAM).T[:, None], {}
    for name in seeds[0]:
        values = np.array([seed[name] for seed in seeds])  # (seeds, folds, 1 + resamples)
        with np.errstate(invalid="ignore"):
            means[name] = np.nansum(weights * values, 0) / (weights * np.isfinite(values)).sum(0)
    return means


def _breakdown(held_out: HeldOut, column: str) -> dict[str, Any]:
    """The folds are pooled, since a group may have few cases in each."""
    groups = defaultdict(list)
    for row, case in enumerate(held_out.cases):
        groups[case.cells[column]].append(row)
    parts = {name: subset(held_out, rows) for name, rows in sorted(groups.items())}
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
