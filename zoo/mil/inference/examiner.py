"""Labelled slides for `zoo evaluate`, with their top tiles and the scores of their heatmaps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.cohort.labels import match_labels
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.folders.view_record import ViewRecord
from zoo.core.results import Rows
from zoo.core.settings.schema import comma_list
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.examiner import Examiner
from zoo.inference.trained_column import trained_column
from zoo.mil.inference.answerer import SlideAnswerer, bag_case
from zoo.mil.inference.file_bags import file_bags
from zoo.mil.inference.localisation import JudgedSlide, add_localisation
from zoo.mil.inference.reporting import cohort_record
from zoo.mil.inference.tile_labels import AnsweredBag, score_tile_labels
from zoo.mil.inference.top_tiles import top_tile_plots
from zoo.mil.model import SlideModel
from zoo.mil.settings import CohortSettings
from zoo.runs.results import Findings
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.match_slides import with_slides
from zoo.slides.quality_table import check_quality_table
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source, find_sources


class SlideExaminer(Examiner):
    """Its cases are those of `SlideAnswerer`."""

    def __init__(self, model: SlideModel, settings: Mapping[str, Any]) -> None:
        values, config = dict(settings), model.config
        annotations = values.pop("annotations", None)
        self._classes = comma_list(values.pop("annotation_classes", ()))
        if self._classes and not annotations:
            raise ZooError("--annotation-classes needs --annotations.")
        is_compatible = values.pop("assume_compatible", False)
        self._model, self._cohort = model, CohortSettings.parse(values, "The cohort")
        if "target" not in values:
            trained_on = trained_column(model, self._cohort.tables)
            self._cohort = self._cohort.model_copy(update={"target": trained_on})
        cohort = self._cohort
        self.answerer = SlideAnswerer(
            model,
            slide_mpp=cohort.slide_mpp,
            annotations=annotations,
            assume_compatible=is_compatible,
        )
        column = cohort.target if "target" in values else None
        self.target = config.target.reading(column, **cohort.outcome_columns())
        self.report_by, covariates = cohort.report_by, config.covariate_names
        # Annotations need no labels, and the classes of tiles may not be those of whole slides.
        self._is_labelled = bool(cohort.labels or not annotations)
        target = self.target if self._is_labelled else None
        self._labels = match_labels(cohort, _sources(cohort), target, covariates=covariates)
        labelled = [label.values for label in self._labels.values()]
        encoded = target.encode(labelled) if target else [0] * len(labelled)
        by_slide = dict(zip(self._labels, encoded, strict=True))
        bags = file_bags(self._labels, config.bag, covariates, encoded)
        self.truths = {bag_case(bag): by_slide[bag.sources[0]] for bag in bags}
        self._annotations = AnnotationFolder(annotations) if annotations else None
        if self._annotations:
            self._annotations.check_has_any([source.slide_id for source in self._labels])
            self._annotations.check_classes(list(self._labels), self._classes)

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        check_quality_table(out)
        self._model.write_settings(out)

    def target_of(self, folds: Sequence[int]) -> Target:
        return self._model.member(*folds).config.target

    def keep(self, outcome: CaseOutcome, out: Path) -> None:
        assert outcome.answer
        for result in outcome.answer.result:
            result.tile_scores.save(out, result.slide_id)

    def describe(self, outcomes: Sequence[CaseOutcome], out: Path) -> Findings:
        if self._is_labelled:
            findings = super().describe(outcomes, out)
            assert findings.held_out
            findings.subject = f" on {self.target.subject(self._cohort.target)}"
            findings.cohort = cohort_record(self._cohort, list(self._labels.values()))
            view = ViewRecord(**findings.view)
            findings.details[:0] = top_tile_plots(out, findings.held_out, view)
        else:
            findings = self._answers_alone([one for one in outcomes if one.answer], out)
        if self._annotations:
            cases = [outcome.case for outcome in outcomes if outcome.answer]
            slides = [
                JudgedSlide(
                    source,
                    case.patient or case.id,
                    not self._is_labelled or self.target.is_negative(self.truths[case]),
                    " ".join(self._labels[source].values),
                )
                for case in cases
                for source in case.source.sources
            ]
            add_localisation(findings, out, slides, self._annotations, self._classes)
        else:
            bags = [
                AnsweredBag(
                    source.slide_id,
                    source.path,
                    case.patient or case.id,
                    self.target.is_negative(self.truths[case]),
                )
                for case in (outcome.case for outcome in outcomes if outcome.answer)
                for source in case.source.sources
            ]
            score_tile_labels(findings, out, bags)
        return findings

    def _answers_alone(self, answered: Sequence[CaseOutcome], out: Path) -> Findings:
        """The findings on slides that have no labels, to which those on annotations are added."""
        rows = [
            {self.answerer.key: one.case.id, "case_id": one.case.patient or one.case.id}
            | {**one.answer.decisions, **one.answer.scores}
            for one in answered
            if one.answer
        ]
        return Findings({}, Rows(list(rows[0]), rows), view=self.answerer.view(answered, out))


def _sources(cohort: CohortSettings) -> list[Source]:
    if cohort.features:
        return with_slides(find_sources(cohort.features, FEATURE_SUFFIXES), cohort.slides)
    if cohort.slides:
        return find_sources(cohort.slides, SLIDE_SUFFIXES)
    raise ZooError("Give --slides or --features.")
