"""What a run shows of its held-out slides, each through the members that held it out."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from zoo.mil.cohort import Cohort, Subject
from zoo.mil.inputs import Features
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.runs.embedding_map import FEWEST_FOR_NEIGHBOURS, embedding_maps
from zoo.runs.results import Findings
from zoo.slides.features import read_bag


def explain_run(
    model: SlideModel, cohort: Cohort, is_search: bool, findings: Findings, out: Path
) -> None:
    """Add to the `findings` of the run in `out` what needs its finished `model`."""
    if len(subjects := cohort.with_role(0, "test")) >= FEWEST_FOR_NEIGHBOURS:
        member = model.member(0)
        vectors = np.stack([member.embed(subject.load()) for subject in subjects])
        colours = {"label": [cohort.target.stratum(subject.target) for subject in subjects]}
        about = f"the {len(subjects):,} {cohort.unit}s that fold 0 held out, by its own model"
        findings.blocks.append(embedding_maps(vectors, colours, about))


def held_out_predictions(
    model: SlideModel, cohort: Cohort, is_search: bool
) -> Iterator[tuple[int, Subject, list[Prediction]]]:
    """Each test subject with its fold, and a prediction for each of its slides, in their order.

    A search's folds share one test, so its whole model answers.
    """
    for fold in range(1 if is_search else len(cohort.folds)):
        member = model if is_search else model.member(fold)
        for subject in cohort.with_role(fold, "test"):
            yield fold, subject, member.answer(list(_features(subject)), subject.label.cells)


def _features(subject: Subject) -> Iterable[Features]:
    for slide in subject.slides:
        bag = read_bag(slide.path)
        yield Features(slide.label.slide_id, bag, bag.record.geometry if bag.record else None)
