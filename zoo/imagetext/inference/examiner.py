"""Labelled images and reports, for `zoo evaluate` and `zoo calibrate`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.core.errors import ZooError, listing
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.assessment.assess import assess
from zoo.imagetext.assessment.presentation import describe_test, tuned_card
from zoo.imagetext.data.corpus import make_part
from zoo.imagetext.data.dataset import ImageTextData, read_data
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.inference.answerer import ImageEmbedder
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network.projections import Network
from zoo.imagetext.recipe import ImageTextRecipe
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.inference.examiner import Examiner
from zoo.runs.draft import SEARCH_SECTIONS
from zoo.runs.results import Findings


class _ImageFeatures(ImageEmbedder):
    """An answer's `embedding` holds the image tower's features, which a probe needs too."""

    def __init__(self, model: ImageTextModel) -> None:
        super().__init__(model)
        self.batch_size = model.tower("image").batch_size

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[None], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        answers = []
        for features in self._features(cases).numpy():
            unfamiliar, distance = self.model.judge_familiarity(features)
            answers.append(CaseAnswer(unfamiliar=unfamiliar, distance=distance, embedding=features))
        return answers


class ImageExaminer(Examiner):
    """Each image is answered by its features, from which all figures follow.

    A training recipe serves as the settings too: what it says of training is passed over.
    """

    def __init__(self, model: ImageTextModel, settings: Mapping[str, Any]) -> None:
        unused = {*ImageTextRecipe.model_fields, *SEARCH_SECTIONS} - {*DataSettings.model_fields}
        values = {key: value for key, value in settings.items() if key not in unused}
        vocabulary, calibration = model.config.vocabulary, model.config.calibration
        if calibration and not calibration.holds_for(Prompts.built_in(vocabulary)):
            values["prompts"] = values.get("prompts") or calibration.prompts
        self._model, self._cohort = model, DataSettings.parse(values, "The cohort")
        is_split = self._cohort.probe or self._cohort.fine_tune
        self._data, studies, self.unreadable = read_data(self._cohort, vocabulary, split=is_split)
        _check_scorable(self._data)
        self._tested = [study for study in studies if study.role == "test"]
        self.answerer = _ImageFeatures(model)
        self.truths = {
            InputCase(study.name, [study.image], study.patient): study.labels
            for study in self._tested
            if study.image
        }

    def answered(self, outcomes: Sequence[CaseOutcome]) -> tuple[ImageTextData, Tensor]:
        """The data whose test images are those with an answer, and those images' features."""
        features = {one.case.files[0]: one.answer.embedding for one in outcomes if one.answer}
        studies = [one for one in self._tested if one.image is None or one.image in features]
        test = make_part(studies, self._cohort.all_sources(), len(self._data.vocabulary.names))
        data = replace(self._data, parts=self._data.parts | {"test": test})
        if not features:
            raise ZooError("No image could be read.")
        return data, torch.stack([torch.as_tensor(features[file]) for file in test.images.items])

    def describe(self, outcomes: Sequence[CaseOutcome], out: Path) -> Findings:
        (data, features), model = self.answered(outcomes), self._model
        _check_scorable(data)
        network = Network(model.tower("image"), model.tower("text"), model.heads)
        result = assess(model, network, data, self._cohort, out, features)
        if result.tuned:
            self.tuned = result.tuned, tuned_card(result, model.config.card)
        # `evaluate` counts the unfamiliar cases itself, in the same way for every family.
        findings = describe_test(replace(result, unfamiliar=None), out)
        findings.cautions += result.notes
        return findings


def _check_scorable(data: ImageTextData) -> None:
    test = data.parts["test"]
    if not (data.scorable("test").names or len(test.pairs)):
        raise ZooError(
            f"There is nothing to score. Of the {len(test.images)} test images none has a report, "
            f"and none of these is both present and absent: {listing(data.prompts.names, 20)}."
        )
