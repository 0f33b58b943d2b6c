"""Scoring a segmenter on traced photographs, with intervals by patient."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from zoo.contracts.masks import MaskPair
from zoo.core.errors import ZooError
from zoo.core.intervals import estimate, format_estimate, resample
from zoo.core.progress import log, progress_bar
from zoo.core.results import Rows
from zoo.core.tables import ResultTable
from zoo.masks.scoring import Scorer
from zoo.runs.results import Findings, Resampled
from zoo.segmentation.files import Traced
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.recipe import TracedSet
from zoo.segmentation.saving import overlay_of, save_pictures

Figures = Mapping[Traced, Mapping[str, float]]
_UNGROUPED = "Each image counts as a patient. If a patient has several, give --groups."


def score_model(
    model: SegmentationModel,
    cohort: Mapping[Traced, Sequence[int]],
    settings: TracedSet,
    scorer: Scorer,
    out: Path,
) -> Findings:
    """Segment and score the `cohort`, each image by its own folds, and save its pictures."""
    figures, faults = {}, {}
    with progress_bar("Scoring", len(cohort)) as advance:
        for traced, folds in cohort.items():
            try:
                picture, reference, region = traced.read(settings)
            except ZooError as error:
                log.warning("%s", faults.setdefault(traced.id, error))
                continue
            result = model.segment(picture, region, folds)
            save_pictures(result, traced.id, out)
            pair = MaskPair.of(result.mask, reference, region, scores=result.probabilities)
            figures[traced] = scorer.score_pair(pair).figures
            advance(1)
    if not figures:
        if faults:
            raise ZooError(f"No image could be scored. The first: {next(iter(faults.values()))}")
        return Findings({"test": None}, cautions=["The run has no test images."])
    findings = _describe(figures, scorer.ideals, settings)
    findings.failed = list(faults)
    findings.view["files"] = {traced.id: overlay_of(traced.id, out) for traced in figures}
    return findings


def _describe(figures: Figures, ideals: Mapping[str, float], settings: TracedSet) -> Findings:
    columns = [name for name in ideals if any(name in image for image in figures.values())]
    test = {name: estimate(draws.values) for name, draws in _resampled(figures, columns).items()}
    patients = len({traced.patient for traced in figures})
    region = "inside the given field of view" if settings.region else "over the whole frame"
    method = (
        f"Means over {len(figures):,} images of {patients:,} patients, {region}. The 95% "
        "intervals are from resampling patients."
    )
    cells = ([name, f"{ideals[name]:g}", format_estimate(test[name])] for name in columns)
    table = ResultTable.of("Held-out images", method, ["Metric", "Ideal", "Mean"], cells)
    rows = [
        {"image": traced.id, "case_id": traced.patient}
        | {name: value for name, value in own.items() if np.isfinite(value)}
        for traced, own in figures.items()
    ]
    return Findings(
        {"test": test, "test_images": len(figures), "test_patients": patients},
        Rows(["image", "case_id", *columns], rows),
        [table],
        [table],
        cautions=[] if settings.groups else [_UNGROUPED],
        resample=partial(_resampled, figures, columns),
    )


def _resampled(figures: Figures, columns: Sequence[str]) -> dict[str, Resampled]:
    patients, of_image = np.unique([one.patient for one in figures], return_inverse=True)
    weights = resample(len(patients))[:, of_image]
    values = np.array([[own.get(name, np.nan) for name in columns] for own in figures.values()])
    with np.errstate(invalid="ignore"):
        means = weights @ np.nan_to_num(values, posinf=0) / (weights @ np.isfinite(values))
    return {name: Resampled(name, means[:, at]) for at, name in enumerate(columns)}
