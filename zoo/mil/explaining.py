"""What a run shows of its held-out slides, through the member that held them out."""

import numpy as np

from zoo.core.tables import ResultTable
from zoo.mil.cohort import Cohort
from zoo.mil.model import SlideModel
from zoo.runs.embedding_map import FEWEST_FOR_NEIGHBOURS, embedding_maps
from zoo.runs.results import Findings


def explain_run(model: SlideModel, cohort: Cohort, findings: Findings) -> None:
    """Add to a run's `findings` what needs its finished `model`."""
    if len(subjects := cohort.with_role(0, "test")) < FEWEST_FOR_NEIGHBOURS:
        return
    member, target = model.member(0), cohort.target
    vectors = np.stack([member.embed(subject.load()) for subject in subjects])
    colours = {"label": [target.colour(subject.target) for subject in subjects]}
    if cohort.site_column:
        sites = (cohort.sites[subject.slides[0].label.slide_id] for subject in subjects)
        colours[cohort.site_column] = list(sites)
    about = f"the {len(subjects):,} {cohort.unit}s that fold 0 held out, by its own model"
    if maps := embedding_maps(vectors, colours, about):
        method = "If the points cluster by site, the model can tell the sites apart."
        findings.blocks += [ResultTable.of("Embeddings", method * bool(cohort.sites), [], []), maps]
