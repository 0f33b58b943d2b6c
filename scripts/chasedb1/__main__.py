"""Rebuild `unet-chasedb1`: `python -m scripts.chasedb1 RETINA --work FOLDER`.

RETINA holds chase/ with images/, first/ and second/, stare/ with images/, ah/ and vk/, and hrf/
with images/ and vessels/. Only CHASE is trained and chosen on. STARE and HRF are read for the card
alone. The same command resumes. It continues v1, which `zoo train chasedb1` made.
"""

import argparse
from pathlib import Path

import zoo
from scripts import shipping
from scripts.chasedb1.agreement import measures_table
from scripts.chasedb1.card import SUMMARY, named_card, results_table, withheld_table
from scripts.chasedb1.photographs import collections
from scripts.chasedb1.rim_marks import drawn_cases, real_cases, rim_table
from scripts.chasedb1.training import (
    FIRST_TAG,
    continue_training,
    validation_photographs,
)
from zoo.cli.output import messages_on_stderr, print_table
from zoo.segmentation.model import SegmentationModel


def rebuilt(retina: Path, work: Path) -> SegmentationModel:
    """The trained model, with its card."""
    run = continue_training(retina, work / "run")
    first, model = zoo.load(FIRST_TAG), run.model
    assert isinstance(first, SegmentationModel) and isinstance(model, SegmentationModel)
    model.config = model.config.model_copy(update={"card": named_card(model.config.card)})
    chase, stare, _ = tested = collections(retina)
    validation = chase._replace(photographs=validation_photographs(retina, run.path))
    near_rims = {"Drawn rims, on the validation children": drawn_cases(validation, [first, model])}
    for collection in tested:
        answers = [collection.answers(one, work) for one in (first, model)]
        near_rims[collection.title] = real_cases(collection, answers)
    tables = [
        results_table(model, [chase, stare], work),
        *(measures_table(model, collection, work) for collection in (chase, stare)),
        rim_table(near_rims.items()),
        withheld_table(model, tested, work),
    ]
    card = model.config.card.model_copy(update={"results": tables})
    model.config = model.config.model_copy(update={"card": card})
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retina", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--ship", action="store_true", help="Put the model into the package.")
    options = parser.parse_args()
    with messages_on_stderr():
        model = rebuilt(options.retina, options.work)
    for table in model.config.card.results:
        print_table(table.columns, table.rows)
    if options.ship:
        shipping.ship(model, SUMMARY)


if __name__ == "__main__":
    main()
