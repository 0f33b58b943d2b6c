"""`zoo calibrate`: a copy of a model whose answers can be acted on."""

import copy

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.tables import ResultTable
from zoo.imagetext.calibration import Calibration
from zoo.imagetext.evaluation import read_labelled
from zoo.imagetext.model import ImageTextModel
from zoo.runs.draft import Draft

_TITLE = "Thresholds"
_LIMIT = "The probabilities and thresholds hold only where findings are as common as in validation."


def calibrate(model: ImageTextModel, draft: Draft) -> ImageTextModel:
    """A model that has no summary of its training images gets one of these."""
    _, data, _ = read_labelled(model, draft)
    images, prompts = data.parts["test"].images, data.scorable("test")
    if not prompts.names:
        raise ZooError("No finding with prompts is both present and absent among these images.")
    features = model.tower("image").encode(images.items, show=True)
    odds, _ = prompts.logits(model.project(features), model.embed_texts, model.heads.objective)
    calibration = Calibration.fit(prompts, data.truth(images, prompts).labels, odds.numpy())
    table = ResultTable.of(
        _TITLE,
        f"Fitted on {len(images):,} images of {len(np.unique(images.patients)):,} patients, by "
        "Platt's method. Each threshold has the best balanced accuracy there.",
        ["Finding", "Images", "Threshold"],
        ([name, cut.present, f"{cut.threshold:.3f}"] for name, cut in calibration.cuts.items()),
    )
    card, result = model.config.card, copy.copy(model)
    changes = {
        "results": [*(one for one in card.results if one.title != _TITLE), table],
        "limits": [
            *(one for one in card.limits if "not calibrated" not in one and one != _LIMIT),
            _LIMIT,
        ],
    }
    update = {"calibration": calibration, "card": card.model_copy(update=changes)}
    result.config = model.config.model_copy(update=update)
    if not result.familiarity:
        result.learn_familiarity(features, images.patients)
    return result
