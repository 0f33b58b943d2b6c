"""`zoo evaluate --annotations`: whether the heatmaps lie where the pathologist drew."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from zoo.core.errors import ZooError, listing
from zoo.core.numbers.intervals import (
    RESAMPLES,
    Estimate,
    estimate,
    format_estimate,
)
from zoo.core.numbers.meanings import explain
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.core.tables.table import ResultTable
from zoo.mil.inference import localisation_figures as figures
from zoo.mil.inference.localisation_figures import HeatmapOverlap
from zoo.render.plots import froc_plot
from zoo.runs.results import Findings
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.annotations.lesions import FALSE_ALARM_RATES, detect
from zoo.slides.annotations.overlaps import is_frame, is_ignored
from zoo.slides.annotations.reading import Drawing, read_annotations
from zoo.slides.annotations.shapes import class_key, covered_shares, joined, of_classes
from zoo.slides.reading.slide import Slide
from zoo.slides.sources import Source
from zoo.slides.tile_scores import TileScores
from zoo.targets.scoring import independent_unit

TITLES = {"tile_auc": "Tile AUC", "dice": "Dice", "froc": "FROC score"}
_HEALTHY = {"normal", "negative", "benign"}  # as a label or a class, none of these is a lesion


@dataclass(frozen=True)
class JudgedSlide:
    source: Source
    patient: str
    is_negative: bool  # by its label. To a model with no positive class, every slide is.
    label: str


def add_localisation(
    findings: Findings,
    out: Path,
    slides: Sequence[JudgedSlide],
    folder: AnnotationFolder,
    classes: Sequence[str],
) -> None:
    """Compare the tile scores in `out` with the annotations of `classes`, and add the figures."""
    knows_positives = not all(slide.is_negative for slide in slides)
    healthy = {
        slide
        for slide in slides
        if (slide.is_negative if knows_positives else class_key(slide.label) in _HEALTHY)
    }
    drawn, left_out, notes = {}, {}, []
    for slide in slides:
        try:
            drawn[slide] = _drawing(slide, _tiles(out, slide), folder, slide in healthy)
        except ZooError as error:
            left_out[slide.source.slide_id] = str(error)
    spellings = sorted({area.name for drawing in drawn.values() for area in drawing.areas})
    names = list({class_key(name): name for name in spellings}.values())
    if not classes:
        # Of more than two classes, a heatmap shows the one that prevails, which may be no lesion.
        maps = (_tiles(out, slide) for slide in drawn)
        shown = {class_key(tiles.shown) for tiles in maps if len(tiles.scores) <= 2}
        classes = _lesion_class(names, shown)
    if classes and any(of_classes(drawing.areas, classes) for drawing in drawn.values()):
        compared = []
        for slide, drawing in drawn.items():
            if slide.is_negative or of_classes(drawing.areas, classes):
                compared.append(_compare(slide, _tiles(out, slide), drawing, classes))
            else:
                left_out[slide.source.slide_id] = (
                    "Its label says that it has the finding, and its annotations mark no area as "
                    f"{listing(classes)}."
                )
        _describe(findings, compared, classes, _tiles(out, next(iter(drawn))).kind)
        findings.metrics["localisation"]["left_out"] = left_out
    else:
        notes.append(
            "The heatmaps were not scored. Name the classes that mark the finding with "
            f"--annotation-classes. The annotations have: {listing(names)}."
        )
    if left_out:
        notes.append(
            f"Not compared with annotations ({len(left_out)}): {listing(left_out)}. The first: "
            + next(iter(left_out.values()))
        )
    for note in notes:
        log.warning("%s", note)
    findings.notes += notes


def _lesion_class(names: Sequence[str], shown: set[str]) -> list[str]:
    """The one of `names` that marks the finding that the heatmaps show, or none if in doubt."""
    if same := [name for name in names if {class_key(name)} == shown]:
        return same
    possible = [name for name in names if class_key(name) not in _HEALTHY]
    possible = [name for name in possible if not is_frame(name)] or possible
    return possible if len(possible) == 1 else []


def _tiles(out: Path, slide: JudgedSlide) -> TileScores:
    tiles = TileScores.load(out, slide.source.slide_id)
    if not tiles or tiles.coords is None:
        raise ZooError("Its tiles have no coordinates.")
    if tiles.in_microns:
        raise ZooError("Its coordinates are in microns. Give --slides or --slide-mpp.")
    return tiles


def _drawing(
    slide: JudgedSlide, tiles: TileScores, folder: AnnotationFolder, is_healthy: bool
) -> Drawing:
    path, size = slide.source.pixels, None
    if not (file := folder.file_of(slide.source.slide_id, path)):
        if is_healthy:
            return Drawing()
        raise ZooError(
            "It has no annotation file, and its label does not say that it lacks the finding. If "
            "it does lack it, give it a GeoJSON file that holds only []."
        )
    if path:
        with suppress(ZooError), Slide(path) as opened:
            size = opened.dimensions
    return read_annotations(file, tiles.bounds, size)


def _compare(
    slide: JudgedSlide, tiles: TileScores, drawing: Drawing, classes: Sequence[str]
) -> HeatmapOverlap:
    # If the annotations are of one of the model's classes, that class's own scores are judged.
    own = [name for name in tiles.scores if {class_key(name)} == set(map(class_key, classes))]
    heat, (corners, side) = tiles.heat(own[0] if own else None), tiles.squares()
    area = joined(one.shape for one in of_classes(drawing.areas, classes))
    if tiles.bounds:
        left, top, width, height = tiles.bounds
        area = area.intersection(shapely.box(left, top, left + width, top + height))
    shares, is_coloured = covered_shares(area, corners, side), heat.levels > 0
    excluded = covered_shares(joined(one.shape for one in drawing.exclusions), corners, side)
    # The challenge's script takes a cut-out for healthy tissue, so FROC passes over only these.
    ignored = joined(one.shape for one in drawing.exclusions if is_ignored(one.name))
    mpp = tiles.mpp
    return HeatmapOverlap(
        patient=slide.patient,
        inside=heat.values[shares >= 0.5].astype(np.float32),
        outside=heat.values[shares + excluded < 0.5].astype(np.float32),
        coloured=(1 - excluded)[is_coloured].sum(),
        marked=max(area.area / side**2, shares.sum()),  # tiles that overlap count an area twice
        both=shares[is_coloured].sum(),
        detections=detect(heat.values, corners, side, area, mpp, ignored) if mpp else None,
    )


def _describe(
    findings: Findings, slides: Sequence[HeatmapOverlap], classes: Sequence[str], kind: str
) -> None:
    values, draws = figures.resample_overlap(slides)
    coloured = describe_coloured(kind)
    method = (
        f"On {len(slides):,} slides, against the class {listing(map(repr, classes))}. A tile is "
        f"positive if at least half of it is marked. Dice is of the area with {coloured}. "
    )
    titles, plots = dict(TITLES), []
    found = [slide.detections for slide in slides if slide.detections]
    lesions = sum(len(one.lesions) for one in found) if len(found) == len(slides) else None
    if lesions:
        at_rates = figures.sensitivities(found, draws)
        values["froc"] = at_rates.mean(axis=1)
        for rate, shares in zip(FALSE_ALARM_RATES, at_rates.T, strict=True):
            values[name := f"sensitivity/{rate:g}"] = shares
            titles[name] = f"Lesions found, with false alarms at {rate:g} a slide"
        method += f"The FROC score is CAMELYON16's, over {lesions:,} lesions. "
        curve = froc_plot(*figures.froc_curve(found, draws[0]), FALSE_ALARM_RATES)
        plots.append(Plot("froc", curve, "Lesions found, against false alarms."))
    elif lesions is None:
        method += "FROC needs the slides' resolution: give --slides. "
    else:
        method += "There is no FROC, as every lesion is as small as isolated tumour cells. "
    method += describe_intervals(findings)

    estimates = {name: estimate(resampled) for name, resampled in values.items()}
    about = {"slides": len(slides), "lesions": lesions, "classes": list(classes)}
    findings.metrics["localisation"] = about | estimates
    table = add_table(findings, method, titles, estimates)
    meanings = explain({name: titles[name] for name in estimates})
    about_figures = "".join(f" {title}: {meaning}" for title, meaning in meanings.items())
    findings.blocks += [table.model_copy(update={"method": method + about_figures}), plots]


def add_table(
    findings: Findings, method: str, titles: Mapping[str, str], estimates: Mapping[str, Estimate]
) -> ResultTable:
    """Add the table of these `estimates` to the `findings`' main tables, and return it."""
    rows = ([titles[name], format_estimate(figure)] for name, figure in estimates.items())
    table = ResultTable.of("Where the model looked", method, ["Figure", "Value"], rows)
    findings.tables = [*findings.tables, table]
    return table


def describe_intervals(findings: Findings) -> str:
    drawn = independent_unit(findings.held_out) if findings.held_out else "slide"
    return f"Brackets are 95% intervals from {RESAMPLES:,} resamples of the {drawn}s."


def describe_coloured(kind: str) -> str:
    """What a tile has if a heatmap of this `kind` of score colours it."""
    return "evidence above 0.5" if kind == "evidence" else "more than an even share of attention"
