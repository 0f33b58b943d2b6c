"""`zoo predict` for slides: a table of answers, and a heatmap and GeoJSON for each slide."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.files import make_folder
from zoo.core.output import merge_answers, merging, stored_rows
from zoo.core.results import Predictions, Rows
from zoo.core.tables import ResultTable, write_table
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.mil.regions import COLUMNS as REGION_COLUMNS
from zoo.slides.outcomes import Outcome, for_each_slide
from zoo.slides.records import TissueRule
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import HEATMAP_SUFFIX, INPUT_SUFFIXES, PREVIEW_SUFFIX, Source, find_sources


def predict_files(
    model: SlideModel,
    inputs: Any,
    out: Path,
    *,
    slide_mpp: float | None = None,
    tissue: TissueRule | None = None,
    assume_compatible: bool = False,
) -> Predictions:
    check_mpp(slide_mpp, "--slide-mpp")
    sources = find_sources(inputs, INPUT_SUFFIXES)
    for source in sources:
        file, heatmap = (out / f"{source.slide_id}{end}" for end in (".geojson", HEATMAP_SUFFIX))
        if file.exists() and not heatmap.exists():
            raise ZooError(f"{file} is not a result, and would be replaced. Use another --out.")
    make_folder(out)
    if not all(source.is_features for source in sources):
        _ = model.encoder  # a missing encoder is one error, not one for each slide

    def prepare(source: Source) -> Callable[[], Outcome]:
        preview = out / f"{source.slide_id}{PREVIEW_SUFFIX}"
        predict = model.prepare(source, slide_mpp, tissue, assume_compatible, preview)
        return lambda: save(source.slide_id, predict())

    def save(name: str, result: Prediction) -> Outcome:
        heatmap, message = None, ""
        if result.coords is not None:
            result.save_heatmap(heatmap := out / f"{name}{HEATMAP_SUFFIX}")
            if result.in_microns:
                message = "No GeoJSON: its coordinates are in microns. Give --slide-mpp."
            else:
                result.save_geojson(out / f"{name}.geojson")
        details[name], answer = dict(result.answer.details), (result.label, result.probabilities)
        regions.extend(
            {"slide_id": name, "region": number, **region.row()}
            for number, region in enumerate(result.regions, 1)
        )
        if result.unfamiliar is not None:
            details[name] |= {"unfamiliar": result.unfamiliar, "distance": result.distance}
        if result.unfamiliar:
            message = f"Unlike the training slides: do not trust the answer. {message}".strip()
        return Outcome(name, "done", len(result.scores), heatmap, message, *answer)

    details: dict[str, dict[str, Any]] = {}
    regions: list[dict[str, Any]] = []
    names, outcomes = model.config.target.detail_columns, []
    try:
        for outcome in for_each_slide(sources, prepare):
            outcomes.append(asdict(outcome))
    finally:
        # An interrupted run keeps its answers, and one that has none keeps the earlier table.
        columns = ["slide_id", "prediction", *names, "tiles", "status", "message"]
        columns += ["unfamiliar", "distance"] * bool(model.familiarity)
        rows = [outcome | details.get(outcome["slide_id"], {}) for outcome in outcomes]
        if any(row["status"] != "failed" for row in rows):
            has_regions = model.networks[0].score_kind == "evidence"
            _merge(out, columns, rows, regions if has_regions else None)
    answers = ["prediction", *names, *["unfamiliar"] * bool(model.familiarity)]
    shown = (
        [
            row["slide_id"],
            row["status"],
            f"{row['tiles']:,}",
            *map(_cell, map(row.get, answers)),
        ]
        for row in rows
    )
    titles = ["Slide", "Status", "Tiles", "Prediction", *answers[1:]]
    table = ResultTable.of("Answers", "", titles, shown)
    for ended, row in zip(outcomes, rows, strict=True):
        ended |= {key: row[key] for key in ("unfamiliar", "distance") if key in row}
    failed = [outcome["slide_id"] for outcome in outcomes if outcome["status"] != "done"]
    return Predictions(out, outcomes, table, failed, rows=Rows(columns, rows))


def _merge(out: Path, columns: list[str], rows: list[dict], regions: list[dict] | None) -> None:
    """Add to the answers that the same model gave earlier."""
    with merging(out):
        merge_answers(out / "predictions.csv", columns, rows)
        if regions is not None:
            redone = {row["slide_id"] for row in rows if row["status"] != "failed"}
            kept = [
                row for row in stored_rows(out / "regions.csv") if row["slide_id"] not in redone
            ]
            write_table(out / "regions.csv", REGION_COLUMNS, kept + regions)
    for row in rows:
        if row["status"] != "failed" and not row["path"]:  # this answer has no map
            for suffix in (HEATMAP_SUFFIX, ".geojson"):
                (out / f"{row['slide_id']}{suffix}").unlink(missing_ok=True)


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else value
