"""`zoo calibrate`: a copy of a model whose answers can be acted on."""

import copy

from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.data.truth import independent_unit
from zoo.imagetext.inference.examiner import ImageExaminer
from zoo.imagetext.model import ImageTextModel
from zoo.inference.answering import answer_cases
from zoo.inference.members import TrainingPatients, read_fold
from zoo.inference.overlap import Overlap
from zoo.runs.draft import Draft
from zoo.runs.parent import ListedData


def calibrate(model: ImageTextModel, draft: Draft) -> ImageTextModel:
    """A model that has no summary of its training images gets one of these."""
    cohort = dict(draft.values)
    fold, examiner = read_fold(cohort.pop("fold", None)), ImageExaminer(model, cohort)
    # The run's validation patients stay. No weight was fitted to them, and this is their use.
    # A registry does not tell them from the training patients, so its list cannot serve.
    known = TrainingPatients.of(model, roles=("train",))
    overlap = Overlap.find(known, examiner.answerer, list(examiner.truths), fold, ListedData())
    if overlap.seen:
        log.warning("%s", overlap.note)
    answering = answer_cases(
        examiner.answerer, overlap.unseen, lambda case, _: overlap.members[case]
    )
    data, features = examiner.answered(list(answering))
    images, prompts = data.parts["test"].images, data.scorable("test")
    if not prompts.names:
        raise ZooError("No finding with prompts is both present and absent among these images.")
    odds, _ = prompts.logits(model.project(features), model.embed_texts, model.heads.objective)
    calibration = Calibration.fit(prompts, data.truth(images, prompts).labels, odds.numpy())
    unit = independent_unit(images.names, images.patients)
    table = calibration.table(images.patients, unit).with_sentence(overlap.headline)
    if failed := len(examiner.unreadable) + len(overlap.unseen) - len(images):
        table = table.with_sentence(f"Left out, as they cannot be read: {failed:,} images.")
    card, result = model.config.card, copy.copy(model)
    earlier = model.config.calibration.limits() if model.config.calibration else []
    changes = {
        "results": [*(one for one in card.results if one.title != table.title), table],
        "limits": [
            *(one for one in card.limits if "not calibrated" not in one and one not in earlier),
            *calibration.limits(),
        ],
    }
    update = {"calibration": calibration, "card": card.model_copy(update=changes)}
    result.config = model.config.model_copy(update=update)
    if not result.familiarity:
        result.learn_familiarity(features, images.patients)
    return result
