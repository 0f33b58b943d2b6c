"""Means with intervals, and paired differences between methods."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from zoo.core.intervals import estimate, format_estimate, resample
from zoo.core.tables import ResultTable

Figures = Mapping[str, Mapping[str, float]]  # by case, then by column


def means(figures: Figures, columns: Sequence[str]) -> dict[str, Any]:
    """The mean of each of `columns` over `figures`, with the reasons why cases were left out."""
    summary = {}
    for column in columns:
        values = [case.get(column, np.nan) for case in figures.values()]
        undefined = (value for value in values if not np.isfinite(value))
        reasons = (getattr(value, "reason", "it does not apply") for value in undefined)
        summary[column] = _mean(values) | {"reasons": dict(Counter(reasons))}
    return summary


def differences(methods: Mapping[str, Figures], columns: Sequence[str]) -> dict[str, Any]:
    """For each pair of `methods`, the mean difference in `columns` over the cases both have."""
    found: dict[str, Any] = {}
    for (name, first), (other, second) in combinations(methods.items(), 2):
        shared = [case for case in first if case in second]
        found.setdefault(name, {})[other] = {
            column: _mean(
                [
                    first[case].get(column, np.nan) - second[case].get(column, np.nan)
                    for case in shared
                ]
            )
            for column in columns
        }
    return found


def summary_tables(summary: Mapping[str, Any]) -> list[ResultTable]:
    """The tables of means and of differences in `summary`, the contents of `summary.json`."""
    ideals, methods = summary["ideals"], summary["methods"]
    counts = ", ".join(f"{method['cases']:,} of {name}" for name, method in methods.items())
    ours = " zoo_structure is this project's own score, not a published one; its parts follow it."

    def table(title: str, method: str, columns: Mapping[str, Any], sign: str) -> ResultTable:
        rows = [
            [name, f"{ideal:g}", *(_cell(column[name], sign) for column in columns.values())]
            for name, ideal in ideals.items()
        ]
        return ResultTable(
            title=title, method=method, columns=["Metric", "Ideal", *columns], rows=rows
        )

    about = (
        f"Cases: {counts}. Region: {summary['settings']['region']}. The 95% intervals are from "
        "resampling cases." + ours * ("zoo_structure" in ideals)
    )
    tables = [table("Means", about, {name: methods[name]["means"] for name in methods}, "")]
    pairs = {
        f"{first} - {second}": figures
        for first, others in summary["differences"].items()
        for second, figures in others.items()
    }
    if pairs:
        about = "On the cases that both have. An interval that holds 0 does not tell the two apart."
        tables.append(table("Paired differences", about, pairs, "+"))
    return tables


def _mean(values: Sequence[float]) -> dict[str, Any]:
    defined = np.array([value for value in values if np.isfinite(value)])
    draws = resample(len(defined)) @ defined / len(defined) if len(defined) else np.array([np.nan])
    return {**estimate(draws), "cases": len(defined), "left_out": len(values) - len(defined)}


def _cell(figure: Any, sign: str) -> str:
    text = f"{figure['value']:{sign}.3f}" if figure["cases"] == 1 else format_estimate(figure, sign)
    return text + f", {figure['left_out']} left out" * bool(figure["left_out"])
