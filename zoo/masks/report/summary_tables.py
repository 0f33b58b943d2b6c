"""The contents of `summary.json`, as tables that a person reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from zoo.core.numbers.intervals import format_estimate
from zoo.core.tables.table import ResultTable
from zoo.masks.measuring.agreement import agreement_table

# Where there is room for only a few columns, the first of these that were computed are shown.
_MAIN_COLUMNS = ("dice", "cldice", "betti0_error", "hd95", "zoo_structure")
_MOST_COLUMNS = 4


def summary_tables(summary: Mapping[str, Any]) -> list[ResultTable]:
    """The means and differences in `summary`, and any classes, sweep and agreement."""
    ideals, methods = summary["ideals"], summary["methods"]
    counts = ", ".join(f"{method['cases']:,} of {name}" for name, method in methods.items())
    ours = " zoo_structure is this project's own score, not a published one; its parts follow it."
    units = (
        f"patients, of whom there are {summary['patients']:,}" if "patients" in summary else "cases"
    )

    def table(title: str, method: str, columns: Mapping[str, Any], sign: str) -> ResultTable:
        rows = [
            [name, f"{ideal:g}", *(format_mean(column[name], sign) for column in columns.values())]
            for name, ideal in ideals.items()
        ]
        return ResultTable.of(title, method, ["Metric", "Ideal", *columns], rows)

    about = (
        f"Cases: {counts}. Region: {summary['settings']['region']}. The 95% intervals are from "
        f"resampling {units}."
    )
    if "zoo_structure" in ideals:
        about += ours
    for name, ids in summary["unanswered"].items():
        if ids["worst"]:
            about += f" {name} has no usable mask for {len(ids['worst']):,}, counted as the worst."
        if ids["left_out"]:
            about += f" {name} has {len(ids['left_out']):,} more with no answer, in no mean."
    tables = [table("Means", about, {name: methods[name]["means"] for name in methods}, "")]
    pairs = {
        f"{first} - {second}": figures
        for first, others in summary["differences"].items()
        for second, figures in others.items()
    }
    if pairs:
        about = "On the cases that both have. An interval that holds 0 does not tell the two apart."
        tables.append(table("Paired differences", about, pairs, "+"))
    if "classes" in summary:
        tables.append(_class_table(summary))
    if "sweep" in summary:
        tables.append(_sweep_table(summary["sweep"]["thresholds"], summary))
    if "agreement" in summary:
        tables.append(agreement_table(summary["agreement"], units))
    return tables


def main_columns(columns: Iterable[str]) -> list[str]:
    """The few of `columns` that tell the most, or else the first few."""
    names = list(dict.fromkeys(columns))
    return ([name for name in _MAIN_COLUMNS if name in names] or names)[:_MOST_COLUMNS]


def _class_table(summary: Mapping[str, Any]) -> ResultTable:
    columns = main_columns(summary["ideals"])
    compared = [*summary["classes"].items(), ("Average", summary["class_average"])]
    rows = [
        [name, method, own["cases"], *(format_mean(own["means"][column], "") for column in columns)]
        for name, comparison in compared
        for method, own in comparison["methods"].items()
    ]
    about = (
        "A class counts in a case if either mask has it. The average is over each case's classes, "
        "and then over the cases. scores_by_class.csv and summary.json have every column."
    )
    return ResultTable.of("Means by class", about, ["Class", "Method", "Cases", *columns], rows)


def _sweep_table(thresholds: list[float], summary: Mapping[str, Any]) -> ResultTable:
    methods = summary["sweep"]["methods"]

    def best(swept: Mapping[str, Any], column: str) -> str:
        points = [
            (abs(mean - summary["ideals"][column]), threshold, mean)
            for threshold, mean in zip(thresholds, swept["means"].get(column, ()), strict=False)
            if mean is not None
        ]
        if not points:
            return "undefined"
        _, threshold, mean = min(points)
        return f"{mean:.3f} at {threshold:g}"

    def area(value: float | None) -> str:
        return "undefined" if value is None else f"{value:.4f}"

    rows = [
        [f"Pooled {name}", *(area(swept[f"pooled_{name}"]) for swept in methods.values())]
        for name in ("roc_auc", "pr_auc")
    ]
    for column in main_columns(name for swept in methods.values() for name in swept["means"]):
        rows.append([f"Best {column}", *(best(swept, column) for swept in methods.values())])
    about = (
        "The pooled areas are of the pixels of all cases together. A best threshold is chosen on "
        "these same cases, so its figure is optimistic. sweep.csv has every threshold and column."
    )
    return ResultTable.of("Threshold sweep", about, ["Figure", *methods], rows)


def format_mean(figure: Any, sign: str) -> str:
    has_no_interval = figure.get("patients", figure["cases"]) == 1
    text = f"{figure['value']:{sign}.3f}" if has_no_interval else format_estimate(figure, sign)
    return f"{text}, {figure['left_out']} left out" if figure["left_out"] else text
