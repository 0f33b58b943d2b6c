"""Comparing each measure between groups of patients."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from zoo.core.numbers.holm import holm
from zoo.core.results import Rows
from zoo.core.tables.table import ResultTable
from zoo.masks.measuring.formatting import format_interval, format_number

ByPatient = Mapping[str, float]


class Member(NamedTuple):
    """An image that is in a group."""

    patient: str
    group: str
    figures: Mapping[str, float]


def patient_means(members: Sequence[Member], column: str) -> dict[str, dict[str, float]]:
    """For each group, each patient's mean over their images that have a figure in `column`."""
    values = {member.group: defaultdict[str, list[float]](list) for member in members}
    for member in members:
        if np.isfinite(value := member.figures.get(column, np.nan)):
            values[member.group][member.patient].append(value)
    return {
        group: {patient: float(np.mean(own)) for patient, own in patients.items()}
        for group, patients in values.items()
    }


def compare_groups(members: Sequence[Member], columns: Sequence[str]) -> dict[str, Any]:
    """Each group's mean of each of `columns`, and the difference between every two groups."""
    means: dict[str, Any] = defaultdict(dict)
    differences: list[dict[str, Any]] = []
    for column in columns:
        groups = patient_means(members, column)
        for group, patients in groups.items():
            values = list(patients.values())
            means[group][column] = {
                "patients": len(values),
                "mean": float(np.mean(values)) if values else None,
                "sd": float(np.std(values, ddof=1)) if len(values) > 1 else None,
            }
        for first, second in combinations(groups, 2):
            about = {"measure": column, "group": second, "against": first}
            differences.append(about | difference(groups[second], groups[first]))
    for one, corrected in zip(differences, holm([one["p"] for one in differences]), strict=True):
        if corrected is not None:
            one["p_holm"] = corrected
    return {"means": dict(means), "differences": differences}


def difference(one: ByPatient, other: ByPatient) -> dict[str, float | None]:
    """The mean of `one` minus that of `other`, with its 95% interval and its p.

    This is Welch's t-test. A patient may be in both groups, as with one diseased eye, so it has
    Derrick's form for samples that overlap. If all are in both, that is the paired t-test.
    """
    found: dict[str, float | None] = dict.fromkeys(("value", "low", "high", "p", "p_holm"))
    samples = [np.array(list(group.values())) for group in (one, other)]
    sizes = np.array([len(one), len(other)])
    if not sizes.all():
        return found
    found["value"] = gap = float(samples[0].mean() - samples[1].mean())
    if sizes.min() < 2:
        return found
    spreads = np.array([sample.std(ddof=1) for sample in samples])
    pairs = np.array([(one[name], other[name]) for name in one if name in other])
    is_correlated = len(pairs) > 1 and np.ptp(pairs, axis=0).all()
    correlation = np.corrcoef(pairs.T)[0, 1] if is_correlated else 0.0
    parts = spreads**2 / sizes
    variance = parts.sum() - 2 * correlation * spreads.prod() * len(pairs) / sizes.prod()
    if variance <= 1e-12 * parts.sum():  # nothing varies, so nothing shows how uncertain it is
        return found
    welch, unpaired = (
        parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum(),
        sizes.sum() - 2 * len(pairs),
    )
    freedom = len(pairs) - 1 + (welch - len(pairs) + 1) * unpaired / sizes.sum()
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    p = float(2 * stdtr(freedom, -abs(gap) / np.sqrt(variance)))
    return found | {"low": gap - margin, "high": gap + margin, "p": p}


def group_tables(column: str, compared: Mapping[str, Any], unit: str) -> list[ResultTable]:
    """What `compare_groups` found for the groups of `column`. A patient is called a `unit`."""
    means = compared["means"]
    sizes = {group: max(one["patients"] for one in own.values()) for group, own in means.items()}

    def cell(group: str, measure: str) -> str:
        own = means[group][measure]
        text = format_number(own["mean"])
        if own["sd"] is not None:
            text += f" ({format_number(own['sd'])})"
        return text if own["patients"] == sizes[group] else f"{text}, of {own['patients']}"

    about = "The mean, and the standard deviation. "
    if unit == "patient":
        about += "Each patient counts once in a group, by the mean of their images."
    else:
        about += "Patients are not known, so each image counts as one. --groups names them."
    by_group = ResultTable.of(
        f"By {column}",
        about,
        ["Measure", *(f"{group} (n = {size:,})" for group, size in sizes.items())],
        ([name, *(cell(group, name) for group in means)] for name in next(iter(means.values()))),
    )
    pairing = ", which pairs any patient who is in both groups" if unit == "patient" else ""
    rows = [
        [
            one["measure"],
            f"{one['group']} - {one['against']}",
            format_interval(one, "+"),
            *map(_format_p, (one["p"], one["p_holm"])),
        ]
        for one in compared["differences"]
    ]
    differences = ResultTable.of(
        f"Differences by {column}",
        f"By {unit}, with the 95% interval and the p of Welch's t-test{pairing}. "
        "Holm's p allows for all the rows of this table.",
        ["Measure", "Groups", "Difference", "p", "Holm's p"],
        rows,
    )
    return [by_group, differences] if rows else [by_group]


def difference_rows(compared: Mapping[str, Any]) -> Rows:
    """The differences that `compare_groups` found, for a table."""
    rows = [one | {"difference": one["value"]} for one in compared["differences"]]
    columns = ["measure", "group", "against", "difference", "low", "high", "p", "p_holm"]
    return Rows(columns, [{name: row[name] for name in columns} for row in rows])


def _format_p(p: float | None) -> str:
    if p is None:
        return "undefined"
    return "under 0.001" if p < 0.001 else f"{p:.3f}"
