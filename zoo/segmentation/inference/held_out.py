"""Scoring a segmenter on traced photographs, with intervals by patient."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.contracts.masks import MaskPair
from zoo.core.errors import ZooError, counted, listing
from zoo.core.results import Block, Rows
from zoo.core.tables.table import ResultTable
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.evaluate import answer_cohort, count_failures
from zoo.inference.examiner import Examiner
from zoo.inference.members import Members
from zoo.masks.reading.class_maps import class_labels, stored_classes
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.segmenter_folder import MASKS
from zoo.masks.report.pictures import pair_plot, worst_first
from zoo.masks.report.summary_tables import format_mean
from zoo.masks.scoring.scorer import Scorer
from zoo.masks.scoring.summary import Figures, means, resampled_mean
from zoo.masks.scoring.worst import score_missing
from zoo.runs.results import Findings, Resampled
from zoo.segmentation.answering.judge import DICE, class_column
from zoo.segmentation.files import Traced
from zoo.segmentation.inference.answerer import SegmentationAnswerer
from zoo.segmentation.inference.class_figures import (
    ByClass,
    as_columns,
    reference_pairs,
    score_classes,
)
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.settings import TracedSet

_WORST = 2  # images that the report draws


class MaskExaminer(Examiner):
    """Scores a segmenter's masks against those of a `cohort`, and saves its pictures."""

    def __init__(
        self,
        model: SegmentationModel,
        cohort: Iterable[Traced],
        settings: TracedSet,
        scorer: Scorer,
    ) -> None:
        self.answerer, self._settings, self._scorer = SegmentationAnswerer(model), settings, scorer
        self.truths = {
            InputCase(one.id, [one.image], one.patient, source=one.region): one for one in cohort
        }
        self.kept: dict[str, ByClass] = {}  # empty for an image whose reference cannot be used

    def truth_files(self, case: InputCase) -> list[Path]:
        return [self.truths[case].mask]

    def keep(self, outcome: CaseOutcome, out: Path) -> Path | None:
        assert outcome.answer
        traced, result = self.truths[outcome.case], outcome.answer.result
        self.kept[traced.id] = {}
        reference = traced.reference(self._settings, result.image)
        figures = score_classes(self._scorer, result, reference, self._settings.class_names)
        overlay = self.answerer.save(outcome, out)
        self.kept[traced.id] = figures
        return overlay

    def describe(self, outcomes: Sequence[CaseOutcome], out: Path) -> Findings:
        """An image that got no mask counts as the worst, unless its reference is bad too."""
        cohort = {outcome.case.id: self.truths[outcome.case] for outcome in outcomes}
        answered = {name: as_columns(own) for name, own in self.kept.items() if own}
        figures, ideals = dict(answered), self._scorer.ideals
        for name in cohort.keys() - self.kept.keys():
            with suppress(ZooError):
                figures[name] = as_columns(self._score_missing(cohort[name]))
        scored = {name: traced for name, traced in cohort.items() if name in figures}
        findings = _describe(
            {name: figures[name] for name in scored}, scored, ideals, self._settings
        )
        findings.meanings = self._scorer.meanings(findings.metrics["test"])
        findings.details += _worst(answered, scored, ideals, self._settings, out)
        findings.view = self.answerer.view([one for one in outcomes if one.answer], out)
        return findings

    def _score_missing(self, traced: Traced) -> ByClass:
        """The figures of an image that cannot be read, whose size only its mask can give."""
        height, width = read_raster(traced.mask, "reference").values.shape[:2]
        reference = traced.reference(self._settings, Image.new("1", (width, height)))
        figures = {}
        for name, pair in reference_pairs(reference, self._settings.class_names).items():
            others = [own[name] for own in self.kept.values() if name in own]
            figures[name] = score_missing(self._scorer, pair, others).figures
        return figures


def score_model(
    model: SegmentationModel,
    cohort: Mapping[Traced, Sequence[int]],
    settings: TracedSet,
    scorer: Scorer,
    out: Path,
) -> Findings:
    """Test a run's `model`: each image of the `cohort` is segmented by its own folds."""
    if not cohort:
        return Findings({"test": None}, cautions=["The run has no test images."])
    examiner = MaskExaminer(model, cohort, settings, scorer)
    members = {case: Members(tuple(cohort[traced])) for case, traced in examiner.truths.items()}
    outcomes = answer_cohort(examiner, members, out)
    findings = examiner.describe(outcomes, out)
    count_failures(findings, examiner, outcomes)
    return findings


def possible_columns(ideals: Mapping[str, float], classes: Sequence[str]) -> list[str]:
    """Each evaluator's figures over all the `classes`, and then for each."""
    return [*ideals, *(class_column(column, name) for name in classes for column in ideals)]


def _describe(
    figures: Figures, scored: Mapping[str, Traced], ideals: Mapping[str, float], settings: TracedSet
) -> Findings:
    classes = settings.class_names
    possible = possible_columns(ideals, classes)
    columns = [name for name in possible if any(name in image for image in figures.values())]
    patients = {name: traced.patient for name, traced in scored.items()}
    test, count = means(figures, columns, patients), len(set(patients.values()))
    region = "inside the given field of view" if settings.region else "over the whole frame"
    if settings.ignored_classes:
        region += f" less the pixels marked {listing(settings.ignored_classes)}"
    images = counted(len(figures), "image")
    if any(patient != name for name, patient in patients.items()):
        unit = "patient"
        method = (
            f"Means over {images} of {counted(count, 'patient')}, {region}. The 95% intervals are "
            "from resampling patients."
        )
    else:
        unit = "image"
        method = (
            f"Means over {images}, {region}. Patients are not known, so the 95% intervals are "
            "from resampling images."
        )
    if classes:
        method += " An image's mean is over the classes that it or its reference has."
    tabulate = partial(_tables, method, ideals, classes)
    rows = [
        {"image": image, "case_id": patients[image]}
        | {name: value for name, value in own.items() if np.isfinite(value)}
        for image, own in figures.items()
    ]
    return Findings(
        {"test": test},
        Rows(["image", "case_id", *columns], rows),
        tabulate(test),
        [*tabulate(test)],
        resample=partial(_resampled, figures, columns, patients),
        tabulate=tabulate,
        independent_unit=unit,
    )


def _tables(
    method: str, ideals: Mapping[str, float], classes: Sequence[str], test: Mapping[str, Any]
) -> list[ResultTable]:
    def row(column: str) -> list[str]:
        keys = [column, *(class_column(column, name) for name in classes)]
        cells = (format_mean(test[key], "") if key in test else "" for key in keys)
        return [column, f"{ideals[column]:g}", *cells]

    rows = (row(column) for column in test if column in ideals)
    return [ResultTable.of("Test images", method, ["Metric", "Ideal", "Mean", *classes], rows)]


def _resampled(
    figures: Figures, columns: Sequence[str], patients: Mapping[str, str]
) -> dict[str, Resampled]:
    by_column = {
        name: {image: own.get(name, np.nan) for image, own in figures.items()} for name in columns
    }
    return {name: Resampled(name, resampled_mean(by_column[name], patients)) for name in columns}


def _worst(
    figures: Figures,
    scored: Mapping[str, Traced],
    ideals: Mapping[str, float],
    settings: TracedSet,
    out: Path,
) -> list[Block]:
    """The images that are furthest from the ideal, drawn from the masks that were saved."""
    column = DICE if DICE in ideals else next(iter(ideals))
    values = {image: own.get(column, np.nan) for image, own in figures.items()}
    plots = []
    for rank, image in enumerate(worst_first(values, ideals[column])[:_WORST], 1):
        picture, reference = scored[image].read(settings)
        file, title = out / MASKS / f"{image}.png", image
        raster = read_raster(file, "prediction")
        said, real = raster.classes > 0, reference.foreground
        if names := settings.class_names:
            by_class = {
                label: figures[image].get(class_column(column, name), np.nan)
                for label, name in enumerate(names, 1)
            }
            label = next(iter(worst_first(by_class, ideals[column])), 1)
            said, real = (
                class_labels(raster, stored_classes(file)) == label,
                reference.labels == label,
            )
            title += f", its worst class: {names[label - 1]}"
        plot = pair_plot(f"worst-{rank}", MaskPair.of(said, real, reference.scored), picture)
        plots.append(plot._replace(caption=f"{title}. {plot.caption}"))
    about = f"By {column}. To draw any other, give this folder to zoo score, with --draw."
    return [ResultTable.of("The worst images", about, [], []), plots]
