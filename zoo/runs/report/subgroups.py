"""The results by a column such as sex, age or site, and the differences between its groups."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zoo.cohort.column_groups import group_rows
from zoo.contracts.target import HeldOut
from zoo.core.numbers.intervals import estimate, format_estimate, mean_over_parts
from zoo.core.tables.table import ResultTable
from zoo.targets.multilabel import Multilabel
from zoo.targets.scoring import Draws, counts, independent_unit, resampled, subset, with_folds

_LEAST_PATIENTS = 10  # resamples of fewer are so alike that an interval is far too narrow
_TOO_FEW = (
    " A figure has no interval and no difference if it rests on under {least} {unit}s, "
    "in the group or with a label or event that it needs: so few cannot show how uncertain it is."
)
_WITHIN_FOLDS = (
    " Each figure is found within each fold, and the folds are weighted by the group's size there."
)


def break_down(
    held_out: HeldOut, columns: Sequence[str]
) -> tuple[dict[str, Any], list[ResultTable]]:
    """Compute the figures of each subgroup: `test.by` in metrics.json, and its tables."""
    summary, tables = {}, []
    for column in columns:
        groups = group_rows(column, [case.cells[column] for case in held_out.cases])
        largest = max(groups, key=lambda name: (bool(name), len(groups[name])))
        found, draws, unsure = {}, {}, {}
        for name, rows in groups.items():
            draws[name], by_fold = _within_folds(held_out, rows)
            found[name] = counts(subset(held_out, rows.tolist()))
            found[name][held_out.unit] = with_folds(draws[name], by_fold)
            unsure[name] = _on_too_few(held_out, rows, draws[name])
            for key in unsure[name]:
                found[name][held_out.unit][key] |= {"low": None, "high": None}
        for name in groups.keys() - {largest}:
            gaps = {key: estimate(own - draws[largest][key]) for key, own in draws[name].items()}
            for key in unsure[name] | unsure[largest]:
                gaps[key] = {"value": None, "low": None, "high": None}
            found[name] |= {"against": largest, "difference": gaps}
        summary[column] = found
        tables += _tables(held_out, column, found, largest, unsure)
    return summary, tables


def _within_folds(held_out: HeldOut, rows: np.ndarray) -> tuple[Draws, Draws]:
    """The figures of the cases at `rows`, and those of each fold that has some of them.

    Two folds' models have scales of their own, so no figure may compare cases across folds. All
    patients are drawn for every group, which pairs groups that share a patient.
    """
    in_folds = (np.intersect1d(rows, fold) for fold in held_out.folds.values())
    parts = [part for part in in_folds if len(part)]
    by_fold, sizes = resampled(held_out, parts), np.array([len(part) for part in parts])
    return {name: mean_over_parts(values, sizes) for name, values in by_fold.items()}, by_fold


def _on_too_few(held_out: HeldOut, rows: np.ndarray, figures: Draws) -> set[str]:
    """Those `figures` of the cases at `rows` that rest on too few patients for an interval."""
    target, cases = held_out.target, [held_out.cases[row] for row in rows]
    if len({case.patient for case in cases}) < _LEAST_PATIENTS:
        return set(figures)
    if isinstance(target, Multilabel):  # its figures are means that need both values of each label
        values = {(at, one, case.patient) for case in cases for at, one in enumerate(case.truth)}
        sizes = Counter((at, one) for at, one, _ in values if not np.isnan(one))
        return set(figures) if min(sizes.values()) < _LEAST_PATIENTS else set()
    strata = [target.stratum(case.truth) for case in cases]
    members = set(zip(strata, (case.patient for case in cases), strict=True))
    patients = Counter(stratum for stratum, _ in members)
    # A figure needs a scarce class if it is undefined without that class, as accuracy is not.
    scarce = [one for one in patients if patients[one] < _LEAST_PATIENTS]
    without = [np.array(strata) != one for one in scarce if target.needs_stratum(one)]
    answers = held_out.truths[rows], held_out.estimates[rows], held_out.decisions[rows]
    with np.errstate(invalid="ignore", divide="ignore"):
        found = target.figures(*answers, np.array([np.ones(len(cases)), *without], float))
    return {name for name, own in found.items() if np.isfinite(own[0]) and np.isnan(own).any()}


def _tables(
    held_out: HeldOut,
    column: str,
    groups: Mapping[str, Any],
    largest: str,
    unsure: Mapping[str, set[str]],
) -> list[ResultTable]:
    wording, unit = held_out.target.wording(), held_out.unit
    names = wording.by_group or [name for name in groups[largest][unit] if "/" not in name]
    titles = [wording.titles.get(name, name) for name in names]

    def cells(figures: Mapping[str, Any]) -> list[str]:
        return [format_estimate(figures[name]) for name in names]

    def gap_cells(group: str) -> list[str]:
        gaps, left_out = groups[group]["difference"], unsure[group] | unsure[largest]
        return ["too few" if one in left_out else format_estimate(gaps[one], "+") for one in names]

    too_few = ""
    if any(own.intersection(names) for own in unsure.values()):
        too_few = _TOO_FEW.format(least=_LEAST_PATIENTS, unit=independent_unit(held_out))
    within_folds = _WITHIN_FOLDS if len(held_out.folds) > 1 else ""
    results = ResultTable.of(
        f"By {column}",
        f"Per {unit}.{within_folds} A figure that needs an absent label is undefined.{too_few}",
        [column, f"{unit.capitalize()}s", *titles],
        ([k or "(blank)", group[f"{unit}s"], *cells(group[unit])] for k, group in groups.items()),
    )
    others = [name for name in groups if name != largest]
    differences = ResultTable.of(
        f"Differences by {column}",
        f"Each group minus the largest, {largest}. An interval that holds 0 shows no difference. "
        f"The intervals are not corrected for the number of comparisons.{too_few}",
        [column, *titles],
        ([name or "(blank)", *gap_cells(name)] for name in others),
    )
    return [results, differences] if others else [results]
