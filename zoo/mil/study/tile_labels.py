"""A run's figures on the tile labels of its held-out slides."""

from pathlib import Path

from zoo.mil.inference.tile_labels import AnsweredBag, score_tile_labels
from zoo.mil.model import SlideModel
from zoo.mil.training.cohort import Cohort
from zoo.runs.results import Findings


def add_tile_figures(model: SlideModel, cohort: Cohort, findings: Findings, out: Path) -> None:
    """Add them to the `findings` and to the `model`'s card. The tile scores must be in `out`."""
    tested = {name for fold in cohort.folds for name in fold if fold[name] == "test"}
    bags = [
        AnsweredBag(name, bag.path, bag.label.case_id, cohort.target.is_negative(bag.target))
        for bag in cohort.bags
        if (name := bag.label.slide_id) in tested
    ]
    if table := score_tile_labels(findings, out, bags):
        card = model.config.card
        card = card.model_copy(update={"results": [*card.results, table]})
        model.config = model.config.model_copy(update={"card": card})
