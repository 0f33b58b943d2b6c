"""How well the measures of predicted masks agree with those of their references."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from zoo.contracts.masks import MaskPair
from zoo.core.numbers.intervals import Estimate, PatientBootstrap, estimate
from zoo.core.results import Rows
from zoo.core.tables.table import ResultTable
from zoo.masks.measuring.formatting import format_interval, format_number
from zoo.masks.measuring.measurer import Measurer

_LIMITS = 1.96  # standard deviations, which hold 95% of normal differences
_LEAST_PATIENTS = 3  # for an interval
METHOD = (
    "The bias is the mean of the prediction's measure minus the reference's. 95% of the images' "
    "differences are expected within the limits of agreement. The intraclass correlation, "
    "ICC(A,1), is 1 if the two are equal, and falls with any bias too."
)


class PairedMeasures(NamedTuple):
    """The measures of one case's two masks, by column."""

    prediction: Mapping[str, float]
    reference: Mapping[str, float]


def measure_pair(
    measurer: Measurer, pair: MaskPair, classes: Mapping[str, MaskPair] | None = None
) -> PairedMeasures:
    """The measures of both masks of `pair`, and of its `classes`, in the unit of its spacing."""
    said = {name: own.prediction for name, own in (classes or {}).items()}
    real = {name: own.reference for name, own in (classes or {}).items()}
    return PairedMeasures(
        measurer.measure(pair.prediction, pair.region, min(pair.spacing), said),
        measurer.measure(pair.reference, pair.region, min(pair.spacing), real),
    )


def agreement(cases: Mapping[str, PairedMeasures], patients: Mapping[str, str]) -> dict[str, Any]:
    """Each column's agreement over the `cases`, with intervals from resampling their `patients`."""
    weights, found = PatientBootstrap(patients[case] for case in cases).weights(), {}
    for column in dict.fromkeys(name for pair in cases.values() for name in pair.reference):
        values = np.array([[side.get(column, np.nan) for side in pair] for pair in cases.values()])
        is_defined = np.isfinite(values).all(axis=1)
        count = len({patients[case] for case, own in zip(cases, is_defined, strict=True) if own})
        said, real = values[is_defined].T.astype(float)
        figures = agreement_figures(said, real, weights[:, is_defined])
        found[column] = {
            **{name: _estimate(own, count) for name, own in figures.items()},
            "cases": int(is_defined.sum()),
            "left_out": int((~is_defined).sum()),
            "patients": count,
        }
    return found


@np.errstate(invalid="ignore", divide="ignore")
def agreement_figures(
    said: np.ndarray, real: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Bland and Altman's figures and McGraw and Wong's ICC(A,1), for each row of `weights`.

    Args:
        said: Each case's measure, from its prediction.
        real: The same, from its reference.
        weights: How often each resample holds each case.
    """
    count = weights.sum(axis=1)

    def mean(values: np.ndarray) -> np.ndarray:
        return weights @ values / count

    def variance(values: np.ndarray) -> np.ndarray:
        deviations = values - values[:1]  # so that equal values have a variance of exactly 0
        return np.maximum(mean(deviations**2) - mean(deviations) ** 2, 0) * count / (count - 1)

    bias, spread = mean(said - real), variance(said - real)
    # With two raters, the mean squares of the two-way analysis of variance have these forms.
    of_cases, of_raters, of_error = variance(said + real) / 2, count * bias**2 / 2, spread / 2
    return {
        "reference_mean": mean(real),
        "bias": bias,
        "lower_limit": bias - _LIMITS * np.sqrt(spread),
        "upper_limit": bias + _LIMITS * np.sqrt(spread),
        "icc": (of_cases - of_error) / (of_cases + of_error + 2 * (of_raters - of_error) / count),
    }


def _estimate(values: np.ndarray, patients: int) -> Estimate:
    found = estimate(values)
    if patients < _LEAST_PATIENTS:
        return {"value": found["value"], "low": None, "high": None}
    return found


def agreement_cells(figures: Mapping[str, Any]) -> list[str]:
    """One column's bias, limits of agreement and intraclass correlation, for a table."""
    low, high = (figures[name]["value"] for name in ("lower_limit", "upper_limit"))
    limits = "undefined"
    if low is not None:
        limits = f"{format_number(low, '+')} to {format_number(high, '+')}"
    return [
        format_interval(figures["bias"], "+"),
        limits,
        format_interval(figures["icc"], places=2),
    ]


def agreement_table(methods: Mapping[str, Mapping[str, Any]], units: str) -> ResultTable:
    """The `agreement` of each of the `methods`, whose intervals resample these `units`."""
    columns = dict.fromkeys(column for figures in methods.values() for column in figures)
    rows = [
        [
            column,
            method,
            own["cases"],
            format_number(own["reference_mean"]["value"]),
            *agreement_cells(own),
        ]
        for column in columns
        for method, figures in methods.items()
        if (own := figures.get(column))
    ]
    about = (
        f"{METHOD} The 95% intervals are from resampling {units}. A case counts if both its masks "
        "have the measure. agreement.csv has each case's."
    )
    headings = ["Measure", "Method", "Cases", "Reference", "Bias", "Limits of agreement", "ICC"]
    return ResultTable.of("Agreement in the measures", about, headings, rows)


def agreement_rows(cases: Mapping[tuple[str, str], PairedMeasures]) -> Rows:
    """A row for each measure of each of the `cases`, whose keys are an id and a method."""
    rows = [
        {"id": name, "method": method, "measure": column}
        | {side: own[column] for side, own in pair._asdict().items() if np.isfinite(own[column])}
        for (name, method), pair in cases.items()
        for column in pair.reference
    ]
    return Rows(["id", "method", "measure", "prediction", "reference"], rows)
