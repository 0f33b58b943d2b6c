"""Predictions for many files, written to a folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from zoo.core.files import make_folder
from zoo.core.tables import write_table
from zoo.engine.run_folder import refuse_run_folder
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.slides.outcomes import Outcome, for_each_slide
from zoo.slides.records import TissueRule
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import HEATMAP_SUFFIX, PREVIEW_SUFFIX, Source


def predict_files(
    model: SlideModel,
    sources: Sequence[Source],
    out: Path,
    *,
    slide_mpp: float | None = None,
    tissue: TissueRule | None = None,
    assume_compatible: bool = False,
) -> list[Outcome]:
    check_mpp(slide_mpp, "--slide-mpp")
    refuse_run_folder(out)
    make_folder(out)
    if not all(source.is_features for source in sources):
        _ = model.encoder  # a missing encoder is one error, not one for each slide

    def prepare(source: Source) -> Callable[[], Outcome]:
        preview = out / f"{source.slide_id}{PREVIEW_SUFFIX}"
        predict = model.prepare(source, slide_mpp, tissue, assume_compatible, preview)
        return lambda: save(source, predict())

    def save(source: Source, result: Prediction) -> Outcome:
        heatmap, message = None, ""
        if result.coords is not None:
            heatmap = out / f"{source.slide_id}{HEATMAP_SUFFIX}"
            result.save_heatmap(heatmap)
            if result.in_microns:
                message = "No GeoJSON: its coordinates are in microns. Give --slide-mpp."
            else:
                result.save_geojson(out / f"{source.slide_id}.geojson")
        return Outcome(
            source.slide_id,
            "done",
            tiles=len(result.scores),
            path=heatmap,
            message=message,
            prediction=result.label,
            probabilities=result.probabilities,
        )

    columns = [
        "slide_id",
        "prediction",
        *(f"p_{name}" for name in model.classes),
        "tiles",
        "status",
        "message",
    ]
    outcomes, rows = [], []
    try:
        for outcome in for_each_slide(sources, prepare):
            outcomes.append(outcome)
            probabilities = outcome.probabilities or {}
            rows.append(vars(outcome) | {f"p_{name}": p for name, p in probabilities.items()})
    finally:
        # An interrupted run keeps its answers, and one that has none keeps the earlier table.
        if any(outcome.status != "failed" for outcome in outcomes):
            write_table(out / "predictions.csv", columns, rows)
    return outcomes
