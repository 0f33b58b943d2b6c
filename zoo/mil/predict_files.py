"""`zoo predict` for slides: a table of answers, and a heatmap and GeoJSON for each slide."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.files import make_folder
from zoo.core.output import merge_answers, merging, stored_rows
from zoo.core.results import Predictions, Rows
from zoo.core.tables import ResultTable, write_table
from zoo.core.view_record import add_to_view
from zoo.mil.file_bags import FileBag, for_each_bag, unlabelled_bags, whereabouts
from zoo.mil.inputs import Features, TiledSlide, with_tissue
from zoo.mil.model import SlideModel
from zoo.mil.prediction import Prediction
from zoo.mil.recipe import CohortSettings
from zoo.mil.regions import COLUMNS as REGION_COLUMNS
from zoo.mil.seen import SEEN_WARNING, read_fold
from zoo.slides.annotations.marking import with_markings
from zoo.slides.beside import with_slides
from zoo.slides.outcomes import Outcome
from zoo.slides.records import TissueRule
from zoo.slides.resolution import check_mpp
from zoo.slides.sources import HEATMAP_SUFFIX, INPUT_SUFFIXES, PREVIEW_SUFFIX, Source, find_sources
from zoo.slides.tile_scores import scores_file


def predict_files(
    model: SlideModel,
    inputs: Any,
    out: Path,
    *,
    slide_mpp: float | None = None,
    tissue: TissueRule | None = None,
    slides: Any = None,
    annotations: Any = None,
    annotation_classes: Sequence[str] | str | None = None,
    as_tissue: bool = False,
    assume_compatible: bool = False,
    labels: Any = None,
    slide_column: str | None = None,
    case_column: str | None = None,
    fold: int | str | None = None,
) -> Predictions:
    check_mpp(slide_mpp, "--slide-mpp")
    sources, config, choice = find_sources(inputs, INPUT_SUFFIXES), model.config, read_fold(fold)
    model.check_fold(choice)
    sources = with_slides(
        with_markings(sources, annotations, annotation_classes, as_tissue), slides
    )
    named = {"labels": labels, "slide_column": slide_column, "case_column": case_column}
    described = CohortSettings.parse(named, "The labels")
    bags = unlabelled_bags(sources, described, config.bag, config.covariate_names)
    for source in sources:
        file, heatmap = (out / f"{source.slide_id}{end}" for end in (".geojson", HEATMAP_SUFFIX))
        if file.exists() and not heatmap.exists():
            raise ZooError(f"{file} is not a result, and would be replaced. Use another --out.")
    make_folder(out)
    model.write_settings(out)
    if not all(source.is_features for source in sources):
        _ = model.encoder  # a missing encoder is one error, not one for each slide

    def prepare(bag: FileBag) -> Callable[[], Outcome]:
        def open_slide(source: Source) -> Features | TiledSlide:
            preview = out / f"{source.slide_id}{PREVIEW_SUFFIX}"
            return model.open(source, slide_mpp, tissue, assume_compatible, preview)

        label, opened = bag.described(), with_tissue(open_slide, bag.sources)
        return lambda: save(bag.name, model.answer(opened, label.cells, choice, label.case_id))

    def save(name: str, results: Sequence[Prediction]) -> Outcome:
        first, heatmaps = results[0], [_save_maps(result, out) for result in results]
        for result in results if model.draws_each_class else ():
            _save_class_maps(result, out)
        details[name] = dict(first.answer.details)
        details[name]["slides"] = "; ".join(result.slide_id for result in results)
        for result in results:
            numbered = enumerate(result.regions, 1)
            regions[result.slide_id] = [
                {"slide_id": result.slide_id, "region": number, **region.row()}
                for number, region in numbered
            ]
        if first.distance is not None:
            oddest = max(results, key=lambda result: result.distance or 0)
            details[name] |= {"unfamiliar": oddest.unfamiliar, "distance": oddest.distance}
        tiles, answer = sum(len(one.scores) for one in results), (first.label, first.probabilities)
        return Outcome(name, "done", tiles, heatmaps[0], _warnings(results), *answer)

    details: dict[str, dict[str, Any]] = {}
    regions: dict[str, list[dict[str, Any]]] = {}
    names, outcomes = config.target.detail_columns, []
    key, more = ("case_id", ["slides"]) if config.bag == "patient" else ("slide_id", [])
    try:
        for outcome in for_each_bag(bags, prepare):
            outcomes.append({key: outcome.slide_id} | asdict(outcome))
    finally:
        # An interrupted run keeps its answers, and one that has none keeps the earlier table.
        columns = [key, "prediction", *names, *more, "tiles", "status", "message"]
        columns += ["unfamiliar", "distance"] * bool(model.familiarity)
        rows = [outcome | details.get(outcome[key], {}) for outcome in outcomes]
        if any(row["status"] != "failed" for row in rows):
            for bag, row in zip(bags, rows, strict=False):
                for source in bag.sources if row["status"] == "no tissue" else ():
                    regions[source.slide_id] = []
                    _remove_maps(source.slide_id, out)
            has_regions = model.networks[0].score_kind == "evidence"
            _merge(out, columns, rows, regions if has_regions else None)
            with merging(out):
                given = {"annotations": annotations, "slide_mpp": slide_mpp}
                add_to_view(out, **whereabouts(bags, config.bag), **given)
    answers = ["prediction", *names, *["unfamiliar"] * bool(model.familiarity)]
    shown = (
        [row[key], row["status"], f"{row['tiles']:,}", *map(_cell, map(row.get, answers))]
        for row in rows
    )
    titles = [config.bag.capitalize(), "Status", "Tiles", "Prediction", *answers[1:]]
    table = ResultTable.of("Answers", "", titles, shown)
    for ended, row in zip(outcomes, rows, strict=True):
        ended |= {name: row[name] for name in ("unfamiliar", "distance") if name in row}
    failed = [outcome[key] for outcome in outcomes if outcome["status"] != "done"]
    return Predictions(out, outcomes, table, failed, rows=Rows(columns, rows))


def _save_maps(result: Prediction, out: Path) -> Path | None:
    """Write a slide's heatmap and GeoJSON, and return the heatmap's file if it has one."""
    if result.coords is None:
        _remove_maps(result.slide_id, out)
        return None
    result.tile_scores.save(out, result.slide_id)
    result.save_heatmap(heatmap := out / f"{result.slide_id}{HEATMAP_SUFFIX}")
    if not result.in_microns:
        result.save_geojson(out / f"{result.slide_id}.geojson")
    return heatmap


def _save_class_maps(result: Prediction, out: Path) -> None:
    for number, name in enumerate(result.class_scores if result.coords is not None else (), 1):
        safe = name if re.fullmatch(r"[\w -]{1,60}", name) else f"class-{number}"
        result.save_heatmap(out / f"{result.slide_id}.{safe}{HEATMAP_SUFFIX}", name)


def _remove_maps(slide_id: str, out: Path) -> None:
    """An earlier answer's map must not stand beside an answer that has none."""
    for suffix in (HEATMAP_SUFFIX, ".geojson"):
        (out / f"{slide_id}{suffix}").unlink(missing_ok=True)
    scores_file(out, slide_id).unlink(missing_ok=True)


def _warnings(results: Sequence[Prediction]) -> str:
    """What the user must know of one bag's answer."""
    sentences = []
    if any(result.unfamiliar for result in results):
        sentences.append("Unlike the training slides: do not trust the answer.")
    if results[0].seen_in_training:
        sentences.append(SEEN_WARNING)
    if any(result.coords is not None and result.in_microns for result in results):
        sentences.append("No GeoJSON: its coordinates are in microns. Give --slide-mpp.")
    return " ".join(sentences)


def _merge(
    out: Path, columns: list[str], rows: list[dict], regions: Mapping[str, list[dict]] | None
) -> None:
    """Add to the answers that the same model gave earlier. `regions` are by slide."""
    with merging(out):
        merge_answers(out / "predictions.csv", columns, rows)
        if regions is not None:
            earlier = stored_rows(out / "regions.csv")
            kept = [row for row in earlier if row["slide_id"] not in regions]
            write_table(out / "regions.csv", REGION_COLUMNS, chain(kept, *regions.values()))


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else value
