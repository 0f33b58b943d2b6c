"""Scoring a saved model on another cohort."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.files import make_folder, write_json
from zoo.core.progress import log
from zoo.core.tables import read_table
from zoo.engine.results import Evaluation
from zoo.engine.run_folder import refuse_run_folder
from zoo.mil.held_out import Answer, HeldOut
from zoo.mil.labels import Label, class_key, match_labels
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.mil.recipe import CohortSettings
from zoo.mil.report import write_report
from zoo.mil.results import METRICS_VERSION, breakdown_tables, cautions, results_table
from zoo.slides.outcomes import Outcome, for_each_slide
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, Source, find_sources


def evaluate_model(
    model: SlideModel, settings: CohortSettings, out: Path, *, assume_compatible: bool = False
) -> Evaluation:
    refuse_run_folder(out)
    check_mpp(settings.slide_mpp, "--slide-mpp")
    labels = match_labels(settings, _sources(settings))
    truths = _truths(list(labels.values()), model.classes)
    seen = _seen_in_training(model, list(labels.values()))
    make_folder(out)
    if settings.slides:
        _ = model.encoder  # a missing encoder is one error, not one for each slide
    rows = []

    def prepare(source: Source) -> Callable[[], Outcome]:
        predict = model.prepare(source, settings.slide_mpp, assume_compatible=assume_compatible)
        return lambda: keep(source, predict())

    def keep(source: Source, result: Prediction) -> Outcome:
        label, probabilities = labels[source], np.array(list(result.probabilities.values()))
        rows.append(Answer(label, 0, truths[label.label], probabilities))
        return Outcome(source.slide_id, "done", tiles=len(result.scores))

    failed = [each for each in for_each_slide(list(labels), prepare) if each.status != "done"]
    if not rows:
        raise ZooError(f"No slide could be scored. The first: {failed[0].message}")
    held_out, card = HeldOut(rows, {0: model.config.target}), model.config.card
    test = held_out.summary(settings.report_by)
    metrics = {
        "format_version": METRICS_VERSION,
        **model.config.target.model_dump(mode="json", exclude={"kind"}),
        "patients_seen_in_training": seen,
        "failed": [each.slide_id for each in failed],
        "test": test,
    }
    notes = [card.caveat, *_overlap_note(seen), *cautions(held_out, test)]
    if failed:
        notes.append(f"Left out, with no answer ({len(failed)}): {listing(metrics['failed'])}.")
    held_out.write(out / "predictions.csv")
    write_json(out / "metrics.json", metrics)
    write_report(out, f"{card.name} on {settings.target}", notes, held_out, metrics)
    tables = [results_table(test), *breakdown_tables(test)]
    return Evaluation(out, metrics, tables, [each.slide_id for each in failed])


def _sources(settings: CohortSettings) -> list[Source]:
    if settings.slides and not settings.features:
        return find_sources(settings.slides, SLIDE_SUFFIXES)
    if settings.features and not settings.slides:
        return find_sources(settings.features, FEATURE_SUFFIXES)
    raise ZooError("Give either --slides or --features.")


def _truths(labels: Sequence[Label], classes: Sequence[str]) -> dict[str, int]:
    index = {class_key(name): position for position, name in enumerate(classes)}
    names = sorted({each.label for each in labels})
    if unknown := [name for name in names if class_key(name) not in index]:
        raise ZooError(
            f"The labels hold {listing(unknown)}, and the model's classes are {listing(classes)}. "
            "Rename them or leave those rows blank, or name another column with --target."
        )
    return {name: index[class_key(name)] for name in names}


def _seen_in_training(model: SlideModel, labels: Sequence[Label]) -> list[str] | None:
    """None if it cannot be known: a model folder names no patient, only the run around it does."""
    folder = model.folder.resolve() if model.folder else None
    seen = None
    if folder and folder.name == "model" and (folder.parent / "splits.csv").is_file():
        table = read_table(folder.parent / "splits.csv")
        slide, case, role = (table.require(x, remedy="") for x in ("slide_id", "case_id", "role"))
        used = [row for row in table.rows.values() if row[role] != "test"]
        slides, patients = {row[slide] for row in used}, {row[case] for row in used}
        seen = sorted({x.case_id for x in labels if x.case_id in patients or x.slide_id in slides})
    for note in _overlap_note(seen):
        log.warning("%s", note)
    return seen


def _overlap_note(seen: Sequence[str] | None) -> list[str]:
    if seen is None:
        return ["The model is not in its run's folder, so overlap with its training is unchecked."]
    fault = "The model's run trained or validated on these patients, which flatters the results"
    return [f"{fault} ({len(seen)}): {listing(seen)}."] if seen else []
