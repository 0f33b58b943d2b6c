"""The vessel model's card: its results on each collection, its limits and its credits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import zoo
from scripts.chasedb1.photographs import Collection
from scripts.chasedb1.training import FIRST_TAG
from zoo.core.numbers.intervals import format_estimate
from zoo.core.tables.table import ResultTable
from zoo.store.card import Card

NAME = "unet-chasedb1.v2"
SUMMARY = "Vessels in photographs of the retina. Trained on CHASE_DB1 alone."
COLUMNS = ("dice", "cldice", "sensitivity", "precision", "roc_auc", "betti0_error", "hd95")
METHOD = (
    "Means over images against the first observer, over the whole frame, with 95% intervals from "
    "resampling patients. The CHASE_DB1 images are the eight of children 11 to 14. STARE's 20 are "
    "from another camera, and half show disease. Neither chose the weights or the threshold."
)
LIMITS = [
    "It expects a colour photograph of the whole retina, with an angle of view of about 30 to 45 "
    "degrees. It withholds the mask of other pictures, but its check is coarse: a poor "
    "photograph of a retina is usually answered.",
    "It learnt from children's eyes. Haemorrhages can pass for vessels, and the finest vessels are "
    "often missed.",
    "It removes small loose pieces, so a low betti0_error does not mean that no vessel is broken. "
    "It does not tell arteries from veins.",
    "Where a camera cuts off the top and the bottom of its field, a thin strip of surround beyond "
    "the cut can pass for field.",
    "Its check can pass a picture of thin dark lines, such as handwriting, for a retina.",
    "The first tag and the six networks of the segmentation benchmark were scored on the same test "
    "images.",
]
CREDITS = [
    "Fraz et al. An Ensemble Classification-Based Approach Applied to Retinal Blood Vessel "
    "Segmentation. IEEE TBME 2012. CHASE_DB1 is licensed CC BY 4.0.",
    "Hoover et al. Locating Blood Vessels in Retinal Images by Piecewise Threshold Probing of a "
    "Matched Filter Response. IEEE TMI 2000. STARE was used for testing only.",
    "Budai et al. 2013, with the labels of Hemelings et al. 2019. HRF was used for testing only.",
]


def named_card(card: Card) -> Card:
    """The run's `card`, with what the run cannot know."""
    return card.model_copy(
        update={
            "name": NAME,
            "summary": SUMMARY,
            "license": "cc-by-4.0",
            "base_models": [FIRST_TAG],
            "training": f"It continues {FIRST_TAG}, with drawn rims. {card.training}",
            "limits": LIMITS,
            "citations": [*card.citations, *CREDITS],
        }
    )


def results_table(model: zoo.Model, traced_twice: Sequence[Collection], work: Path) -> ResultTable:
    """The model's figures on each collection, beside those of its second observer."""
    columns = {}
    for collection in traced_twice:
        title, second = collection.title, work / "observers" / collection.title
        collection.copy_tracings(collection.observers[1], second)
        columns[title] = _means(collection.answers(model, work), collection, COLUMNS, work)
        of_masks = [name for name in COLUMNS if name != "roc_auc"]
        columns[f"{title}'s second observer"] = _means(second, collection, of_masks, work)
    rows = (
        [name, *(format_estimate(own[name]) if name in own else "" for own in columns.values())]
        for name in COLUMNS
    )
    return ResultTable.of("Results", METHOD, ["Metric", *columns], rows)


def withheld_table(model: zoo.Model, collections: Sequence[Collection], work: Path) -> ResultTable:
    """How many photographs that the check did not learn from have their mask withheld."""
    rows = []
    for collection in collections:
        verdicts = pd.read_csv(collection.answers(model, work) / "predictions.csv")["unfamiliar"]
        rows.append([collection.title, len(verdicts), int(verdicts.sum())])
    method = (
        "The check learnt from views of the photographs of children 1 to 10 alone. Its "
        "least spreads, and its cap on the lack of blue, were set after STARE had been scored."
    )
    return ResultTable.of("Retinas withheld", method, ["Collection", "Images", "Withheld"], rows)


def _means(masks: Path, collection: Collection, metrics: Sequence[str], work: Path) -> Any:
    out = work / "scores" / masks.relative_to(work)
    # CHASE_DB1's folder of references also has the children that were trained on.
    settings: dict[str, Any] = {"metrics": metrics, "groups": collection.groups, "missing": "skip"}
    scored = zoo.score_files(masks, collection.observers[0], out=out, **settings)
    return scored.metrics["methods"][masks.name]["means"]
