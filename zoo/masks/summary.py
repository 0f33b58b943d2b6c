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
    summary = {}
    for column in columns:
        values = [each.get(column, np.nan) for each in figures.values()]
        reasons = (getattr(x, "reason", "it does not apply") for x in values if not np.isfinite(x))
        summary[column] = _mean(values) | {"reasons": dict(Counter(reasons))}
    return summary


def differences(methods: Mapping[str, Figures], columns: Sequence[str]) -> dict[str, Any]:
    """The first minus the second, over the cases that both have."""
    found: dict[str, Any] = {}
    for (name, first), (other, second) in combinations(methods.items(), 2):
        shared = [(first[case], second[case]) for case in first if case in second]
        found.setdefault(name, {})[other] = {
            column: _mean([a.get(column, np.nan) - b.get(column, np.nan) for a, b in shared])
            for column in columns
        }
    return found


def summary_tables(summary: Mapping[str, Any]) -> list[ResultTable]:
    ideals, methods = summary["ideals"], summary["methods"]
    counts = ", ".join(f"{each['cases']:,} of {name}" for name, each in methods.items())
    ours = " zoo_structure is this project's own score, not a published one; its parts follow it."

    def table(title: str, method: str, columns: Mapping[str, Any], sign: str) -> ResultTable:
        rows = [
            [name, f"{ideal:g}", *(_cell(each[name], sign) for each in columns.values())]
            for name, ideal in ideals.items()
        ]
        return ResultTable(
            title=title, method=method, columns=["Metric", "Ideal", *columns], rows=rows
        )

    about = (
        f"Cases: {counts}. Region: {summary['settings']['region']}. The 95% intervals are from "
        "resampling cases." + ours * ("zoo_structure" in ideals)
    )
    tables = [table("Means", about, {name: each["means"] for name, each in methods.items()}, "")]
    pairs = {f"{a} - {b}": x for a, each in summary["differences"].items() for b, x in each.items()}
    if pairs:
        about = "On the cases that both have. An interval that holds 0 does not tell the two apart."
        tables.append(table("Paired differences", about, pairs, "+"))
    return tables


def _mean(values: Sequence[float]) -> dict[str, Any]:
    defined = np.array([each for each in values if np.isfinite(each)])
    draws = resample(len(defined)) @ defined / len(defined) if len(defined) else np.array([np.nan])
    return {**estimate(draws), "cases": len(defined), "left_out": len(values) - len(defined)}


def _cell(figure: Any, sign: str) -> str:
    text = f"{figure['value']:{sign}.3f}" if figure["cases"] == 1 else format_estimate(figure, sign)
    return text + f", {figure['left_out']} left out" * bool(figure["left_out"])
