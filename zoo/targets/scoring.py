"""The figures of held-out cases, with intervals from resampling patients."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from zoo.contracts.target import Case, HeldOut, Target
from zoo.core.numbers.intervals import (
    RESAMPLES,
    PatientBootstrap,
    estimate,
    mean_over_parts,
    mean_over_seeds,
)
from zoo.core.results import Rows

Draws = dict[str, np.ndarray]  # each figure by its name, with the resamples along the last axis


def summarise(held_out: HeldOut) -> dict[str, Any]:
    """The `test` section of metrics.json, but for its subgroups."""
    by_fold = resampled(held_out)
    summary = counts(held_out) | {held_out.unit: estimates(held_out, by_fold)}
    if _needs_pooling(by_fold):
        pooled = resampled(held_out, [_everyone(held_out)])
        summary["pooled"] = estimates(replace(held_out, weighs_folds=False), pooled)
    if held_out.seeds:
        summary["seeds"] = [estimates(seed) for seed in held_out.seeds]
        summary["average_of_seeds"] = estimates(replace(held_out, seeds=()))
    if groups_into_patients(held_out):
        patients = by_patient(held_out)
        summary["patients_of_two_classes"] = summary["patients"] - counts(patients)["patients"]
        if patients.cases:
            summary["patient"] = estimates(patients)
    return summary | held_out.target.further_metrics(held_out)


def resampled(held_out: HeldOut, parts: Sequence[np.ndarray] = ()) -> Draws:
    """Each figure as (parts, 1 + resamples). Column 0 is the sample as it is.

    `parts` are the positions of each part's cases. By default, the parts are the folds.
    """
    if held_out.seeds:
        seeds = [resampled(seed, parts) for seed in held_out.seeds]
        return {name: mean_over_seeds(np.array([one[name] for one in seeds])) for name in seeds[0]}
    # One draw of patients serves all parts, as a patient may be in several.
    bootstrap = PatientBootstrap(case.patient for case in held_out.cases)

    def of_part(rows: np.ndarray) -> Draws:
        truths, estimates = held_out.truths[rows], held_out.estimates[rows]
        decisions = held_out.decisions[rows]
        # The draws go in chunks, since the figures hold a dozen arrays of resamples by cases.
        # Each chunk starts with the sample itself, as `Target.figures` is promised.
        chunks = np.array_split(np.arange(1, 1 + RESAMPLES), min(1 + len(rows) // 200, 100))
        draws = (bootstrap.weights(rows, np.r_[0, chunk]) for chunk in chunks)
        first, *others = (
            held_out.target.figures(truths, estimates, decisions, weights) for weights in draws
        )
        return {
            name: np.concatenate([values, *(other[name][1:] for other in others)])
            for name, values in first.items()
        }

    with np.errstate(invalid="ignore", divide="ignore"):  # a resample may draw none of a part
        of_parts = [of_part(rows) for rows in parts or held_out.folds.values()]
    return {name: np.array([part[name] for part in of_parts]) for name in of_parts[0]}


def overall(held_out: HeldOut, by_fold: Draws | None = None) -> Draws:
    """Each figure's mean over the folds, for each resample.

    Where no fold has a figure, as when each holds one site with one class, the folds are pooled.
    """
    by_fold = by_fold or resampled(held_out)
    sizes = np.array(list(map(len, held_out.folds.values()))) if held_out.weighs_folds else None
    means = {name: mean_over_parts(values, sizes) for name, values in by_fold.items()}
    lacking = [name for name in means if np.isnan(means[name][0]) and len(by_fold[name]) > 1]
    pooled = resampled(held_out, [_everyone(held_out)]) if lacking else {}
    return means | {name: pooled[name][0] for name in lacking}


def estimates(held_out: HeldOut, by_fold: Draws | None = None) -> dict[str, Any]:
    """Each `overall` figure with its interval, and its value in each fold."""
    by_fold = by_fold or resampled(held_out)
    return with_folds(overall(held_out, by_fold), by_fold)


def with_folds(figures: Draws, by_fold: Draws) -> dict[str, Any]:
    """The `figures` as metrics.json holds them, each with its interval and its folds' values."""
    return {
        name: dict(estimate(values))
        | {"folds": [None if np.isnan(own) else own for own in by_fold[name][:, 0].tolist()]}
        for name, values in figures.items()
    }


def loss_weight(target: Target, truths: Sequence[Any], is_balanced: bool) -> Callable[[Any], float]:
    """Gives an example's weight by its truth. It is 1 unless the training `truths` are balanced."""
    return target.balance(truths) if is_balanced else lambda _: 1.0


def validation_figures(
    target: Target,
    truths: Sequence[Any],
    given: Sequence[np.ndarray],
    weight: Callable[[Any], float],
) -> dict[str, float]:
    """After an epoch. Estimates that are not finite give a loss of NaN, which the loop explains."""
    if not np.isfinite(stacked := np.stack(given)).all():
        return {"loss": np.nan}
    weights = np.array([weight(truth) for truth in truths])
    return target.validation_figures(np.array(truths), stacked, weights)


def calibrated(target: Target, validation: Sequence[Case]) -> Target:
    truths, given = zip(*((case.truth, case.estimate) for case in validation), strict=True)
    return target.calibrate(np.array(truths), np.array(given))


class AnsweredFold(Protocol):
    """The answers of one fold's model."""

    @property
    def validation(self) -> Sequence[Case]: ...

    @property
    def test(self) -> Sequence[Case]: ...


def held_out_of(
    target: Target, folds: Sequence[AnsweredFold], unit: str, share_a_test: bool
) -> HeldOut:
    """The test cases of all `folds`, each to be decided by its own fold's calibration of `target`.

    Where the folds `share_a_test`, as a search's do, their average is tested instead.
    """
    if share_a_test:
        pooled = calibrated(target, [case for fold in folds for case in fold.validation])
        return HeldOut(mean_cases([fold.test for fold in folds]), {0: pooled}, unit)
    targets = {number: calibrated(target, fold.validation) for number, fold in enumerate(folds)}
    return HeldOut([case for fold in folds for case in fold.test], targets, unit)


def mean_cases(models: Sequence[Sequence[Case]]) -> list[Case]:
    """Average the answers of several `models` for the same cases."""
    return [averaged(cases) for cases in zip(*models, strict=True)]


def groups_into_patients(held_out: HeldOut) -> bool:
    """Whether the cases are parts of known patients, so that there are two levels of figures."""
    return any(case.patient != case.name for case in held_out.cases)


def knows_patients(held_out: HeldOut) -> bool:
    return held_out.unit == "patient" or groups_into_patients(held_out)


def independent_unit(held_out: HeldOut) -> str:
    """What is counted and resampled: "patient" or, if patients are not known, the case's unit."""
    return "patient" if knows_patients(held_out) else held_out.unit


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
        names = [case.patient] if held_out.unit == "patient" else [case.name, case.patient]
        values = *names, case.fold, target.decode(case.truth), answer.prediction
        row = dict(zip(columns, values, strict=True))
        rows.append(row | dict(answer.details) | target.truth_cells(case.truth))
    return Rows(list(rows[0]) if rows else columns + target.detail_columns, rows)


def by_patient(held_out: HeldOut) -> HeldOut:
    """One case for each patient. A patient whose slides have different labels is left out."""
    patients = defaultdict(list)
    for case in held_out.cases:
        patients[case.patient, case.fold].append(case)
    agreeing = (averaged(cases) for cases in patients.values() if _agree(cases))
    cases = [replace(case, name=case.patient) for case in agreeing]
    seeds = [by_patient(seed) for seed in held_out.seeds]
    return replace(held_out, cases=cases, unit="patient", seeds=seeds)


def counts(held_out: HeldOut) -> dict[str, Any]:
    return {
        f"{held_out.unit}s": len({case.name for case in held_out.cases}),
        "patients": len({case.patient for case in held_out.cases}),
    }


def _agree(cases: Sequence[Case]) -> bool:
    """A blank in a truth is NaN, which must count as equal to another blank."""
    return all(np.array_equal(case.truth, cases[0].truth, equal_nan=True) for case in cases[1:])


def _needs_pooling(by_fold: Draws) -> bool:
    """Whether some fold lacks one of the main figures, which are those that are not of a part."""
    main = (values[:, 0] for name, values in by_fold.items() if "/" not in name)
    return any(len(values) > 1 and np.isnan(values).any() for values in main)


def _everyone(held_out: HeldOut) -> np.ndarray:
    return np.arange(len(held_out.cases))
