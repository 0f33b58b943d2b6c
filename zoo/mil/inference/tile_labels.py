"""Scoring the heatmaps against the tile labels that come with torchmil's features."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zoo.core.errors import ZooError, first_line, listing
from zoo.core.folders.torchmil import TILE_LABELS, beside_features
from zoo.core.numbers.intervals import estimate
from zoo.core.progress import log
from zoo.core.tables.table import ResultTable
from zoo.mil.inference import localisation_figures as figures
from zoo.mil.inference.localisation import TITLES, add_table, describe_coloured, describe_intervals
from zoo.mil.inference.localisation_figures import HeatmapOverlap
from zoo.runs.results import Findings
from zoo.slides.tile_scores import TileScores


class AnsweredBag(NamedTuple):
    slide_id: str
    features: Path
    patient: str
    is_negative: bool  # by its label. To a model with no positive class, every slide is.


def score_tile_labels(
    findings: Findings, out: Path, bags: Iterable[AnsweredBag]
) -> ResultTable | None:
    """Compare the tile scores in `out` with the `bags`' tile labels, if they have any.

    The figures are added to the `findings`, and their table is returned.
    """
    labelled = {bag: file for bag in bags if (file := beside_features(bag.features, TILE_LABELS))}
    if all(bag.is_negative for bag in labelled):  # the heatmaps then show no one finding
        return None
    compared, left_out, kind = [], {}, ""
    for bag, file in labelled.items():
        if tiles := TileScores.load(out, bag.slide_id):
            try:
                compared.append(_compare(bag, tiles, file))
                kind = tiles.kind
            except ZooError as error:
                left_out[bag.slide_id] = str(error)
    if left_out:
        first = next(iter(left_out.values()))
        note = f"Not compared with tile labels ({len(left_out)}): {listing(left_out)}. {first}"
        log.warning("%s", note)
        findings.notes.append(note)
    if not any(len(one.inside) for one in compared):
        return None
    values, _ = figures.resample_overlap(compared)
    estimates = {name: estimate(resampled) for name, resampled in values.items()}
    findings.metrics["localisation"] = {"slides": len(compared), **estimates, "left_out": left_out}
    method = (
        f"On the tiles of {len(compared):,} slides together, against the labels that come with "
        f"their features. Dice is of the tiles with {describe_coloured(kind)}. "
        f"{describe_intervals(findings)}"
    )
    if left_out:
        method += f" Slides left out, as their tile labels do not fit them: {len(left_out):,}."
    table = add_table(findings, method, TITLES, estimates)
    findings.blocks.append(table)
    return table


def _compare(bag: AnsweredBag, tiles: TileScores, file: Path) -> HeatmapOverlap:
    heat = tiles.heat()
    try:
        labels = np.ravel(np.load(file, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise ZooError(f"{file} cannot be read: {first_line(error)}.") from error
    if len(labels) != len(heat.values) or not np.isin(labels, (0, 1)).all():
        raise ZooError(f"{file} does not hold a 0 or a 1 for each of {len(heat.values):,} tiles.")
    is_marked, is_coloured = labels == 1, heat.levels > 0
    # A small lesion may fill no tile by half. torchmil then takes the tiles' labels as unknown.
    if is_marked.any() == bag.is_negative:
        raise ZooError(f"The tile labels of {bag.slide_id} disagree with its own label.")
    return HeatmapOverlap(
        patient=bag.patient,
        inside=heat.values[is_marked].astype(np.float32),
        outside=heat.values[~is_marked].astype(np.float32),
        coloured=is_coloured.sum(),
        marked=is_marked.sum(),
        both=(is_coloured & is_marked).sum(),
        detections=None,
    )
