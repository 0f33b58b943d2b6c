"""How a calibrated model's thresholds and probabilities fare on the test images."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zoo.core.intervals import estimate, format_estimate
from zoo.core.tables import ResultTable
from zoo.imagetext.data.truth import Truth

_TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "mean_probability": "Mean probability",
    "share": "Share with it",
}


def judge_decisions(truth: Truth, chances: np.ndarray, found: np.ndarray) -> dict[str, Any]:
    """Each finding's figures, from (N, findings) probabilities and decisions."""
    figures = {}
    for name, labels, own, said in zip(
        truth.names, truth.labels.T, chances.T, found.T, strict=True
    ):
        is_present, is_known = labels == 1, labels >= 0
        values = {
            "sensitivity": truth.mean(said, is_present),
            "specificity": truth.mean(~said, labels == 0),
            "brier": truth.mean((own - is_present) ** 2, is_known),
            "mean_probability": truth.mean(own, is_known),
            "share": truth.mean(is_present, is_known),
        }
        figures[name] = {key: estimate(resampled) for key, resampled in values.items()}
    return figures


def decisions_table(figures: Mapping[str, Any]) -> ResultTable:
    method = (
        "With the model's stored calibration, which flatters any patients that it was fitted on. "
        "If it holds here, a finding's mean probability is near the share of images that have it."
    )
    rows = (
        [name, *(format_estimate(own[key]) for key in _TITLES)] for name, own in figures.items()
    )
    return ResultTable.of("At the thresholds", method, ["Finding", *_TITLES.values()], rows)
