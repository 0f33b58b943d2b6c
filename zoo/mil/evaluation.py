"""Scoring a saved model on another cohort."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from zoo.contracts.target import HeldOut
from zoo.core.errors import ZooError, listing
from zoo.core.files import make_folder
from zoo.mil.labels import match_labels
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.mil.recipe import CohortSettings
from zoo.runs.draft import Draft
from zoo.runs.held_out import describe_test
from zoo.runs.results import Findings
from zoo.runs.splits.roles import seen_in_training
from zoo.slides.features import read_bag
from zoo.slides.outcomes import Outcome, for_each_slide
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source, find_sources


def evaluate(model: SlideModel, draft: Draft, out: Path, assume_compatible: bool) -> Findings:
    if draft.file:
        raise ZooError("A slide model is evaluated with no recipe. Give --labels and the slides.")
    settings = CohortSettings.parse(draft.values, "The cohort")
    check_mpp(settings.slide_mpp, "--slide-mpp")
    if not (inputs := settings.slides or settings.features) or (
        settings.slides and settings.features
    ):
        raise ZooError("Give either --slides or --features.")
    sources = find_sources(inputs, SLIDE_SUFFIXES if settings.slides else FEATURE_SUFFIXES)
    if settings.features:
        model = _model_for(model, sources)
    target = model.config.target
    labels = match_labels(settings, sources, target)
    encoded = target.encode([label.values for label in labels.values()])
    truths, cases = dict(zip(labels, encoded, strict=True)), []
    examples = ((label.slide_id, label.case_id) for label in labels.values())
    seen, overlap_note = seen_in_training(model.folder, examples)
    unfamiliar = list[str]()
    make_folder(out)
    if settings.slides:
        _ = model.encoder  # a missing encoder is one error, not one for each slide

    def prepare(source: Source) -> Callable[[], Outcome]:
        predict = model.prepare(source, settings.slide_mpp, assume_compatible=assume_compatible)
        return lambda: keep(source, predict())

    def keep(source: Source, result: Prediction) -> Outcome:
        if result.caveat != model.config.card.caveat:
            raise ZooError(f"{source.path} was made by another encoder than the first file.")
        if result.unfamiliar:
            unfamiliar.append(source.slide_id)
        cases.append(labels[source].case(0, truths[source], result.estimate))
        return Outcome(source.slide_id, "done", tiles=len(result.scores))

    failed = [ended for ended in for_each_slide(list(labels), prepare) if ended.status != "done"]
    if not cases:
        raise ZooError(f"No slide could be scored. The first: {failed[0].message}")
    findings = describe_test(target, HeldOut(cases, {0: target}), settings.report_by)
    findings.metrics["patients_seen_in_training"] = seen
    findings.notes, findings.subject = [overlap_note, *findings.cautions], f" on {settings.target}"
    if model.familiarity:
        findings.metrics["unfamiliar"] = unfamiliar
    if unfamiliar:
        findings.notes.append(
            f"Unlike the model's training slides ({len(unfamiliar)} of {len(cases)}, where 5% is "
            f"usual): {listing(unfamiliar)}."
        )
    findings.failed = [outcome.slide_id for outcome in failed]
    return findings


def _model_for(model: SlideModel, sources: list[Source]) -> SlideModel:
    """One model scores the whole cohort, by its own target. The first readable file says which."""
    for source in sources:
        with suppress(ZooError):
            if len((bag := read_bag(source.path)).features):
                return model.model_for(bag)
    return model
