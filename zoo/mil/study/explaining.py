"""What a run shows of its held-out slides, through the member that held them out."""

from pathlib import Path

import numpy as np

from zoo.core.folders.view_record import ViewRecord
from zoo.core.progress import quietly
from zoo.core.tables.table import ResultTable
from zoo.mil.answering.bag_answer import answer_bag
from zoo.mil.answering.inputs import Features
from zoo.mil.inference.top_tiles import top_tile_plots
from zoo.mil.model import SlideModel
from zoo.mil.training.cohort import Cohort
from zoo.runs.report.embedding_map import FEWEST_FOR_NEIGHBOURS, embedding_maps
from zoo.runs.results import Findings


def keep_tile_scores(
    model: SlideModel, cohort: Cohort, findings: Findings, out: Path, share_a_test: bool
) -> None:
    """Write the held-out slides' tile scores into `out`, and add top tiles to the `findings`.

    If the folds `share_a_test`, the whole `model` held each slide out.
    """
    bags, unfamiliar = dict[str, list[str]](), []
    for fold in range(len(cohort.folds)):
        member = model if share_a_test else model.member(fold)
        for subject in cohort.with_role(fold, "test"):
            if (name := subject.label.slide_id) in bags:  # a supplied split may test it again
                continue
            bags[name], stored = [slide.label.slide_id for slide in subject.slides], []
            for slide in subject.slides:
                bag = slide.file.read()
                geometry = bag.record.geometry if bag.record else None
                quality = bag.record.quality if bag.record else None
                stored.append(Features(slide.label.slide_id, bag, geometry, quality=quality))
            cells = {key: subject.label.cells[key] for key in model.config.covariate_names}
            with quietly():
                results = answer_bag(
                    member.config, member.networks, model.familiarity, stored, cells
                )
            for result in results:
                result.tile_scores.save(out, result.slide_id)
            if any(result.unfamiliar for result in results):
                unfamiliar.append(name)
    findings.view = {"files": cohort.slides, "bags": bags if cohort.unit == "patient" else {}}
    findings.view["slide_mpp"] = cohort.slide_mpp
    # After a cross-validation, the summary of the training slides holds the tested ones too.
    if model.familiarity and (share_a_test or len(cohort.folds) == 1):
        findings.view["unfamiliar"] = unfamiliar
    if findings.held_out:
        findings.details[:0] = top_tile_plots(out, findings.held_out, ViewRecord(**findings.view))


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
        method = ""
        if cohort.sites:
            method = "If the points cluster by site, the model can tell the sites apart."
        findings.blocks += [ResultTable.of("Embeddings", method, [], []), maps]
