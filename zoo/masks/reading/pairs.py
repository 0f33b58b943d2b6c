"""From a prediction, a reference and a region to the pairs of masks that evaluators take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zoo.contracts.masks import MaskPair
from zoo.core.errors import ZooError
from zoo.masks.classes import parse_value
from zoo.masks.reading.binary import foreground, region_of
from zoo.masks.reading.class_maps import pixels_of
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.grid import on_grid
from zoo.masks.reading.label_maps import LabelMaps, label_maps
from zoo.masks.reading.palettes import check_palettes
from zoo.masks.reading.raster import Raster
from zoo.masks.reading.score_maps import as_scores, cut, has_shades, scores_in
from zoo.masks.settings import ScoreSettings

_USUAL_THRESHOLD = 0.5
_IF_PALETTES_DISAGREE = (
    "To go by colour, give --per-class in place of --class. To go by index, give --reference-class "
    "too."
)


@dataclass(frozen=True)
class ReadPair:
    """A pair of masks, with the label maps that it came from if each class is to be scored."""

    pair: MaskPair
    cautions: list[str]
    labels: LabelMaps | None = None
    softmax: np.ndarray | None = None

    def class_pairs(self) -> Iterator[tuple[str, MaskPair]]:
        """Each class's name and masks, if either mask has it inside the region."""
        if (labels := self.labels) is None:
            return
        for code, name in labels.names.items():
            has_scores = self.softmax is not None and 0 < code < len(self.softmax)
            scores = self.softmax[code].astype(np.float32) if has_scores else None  # type: ignore[index]
            prediction, reference = labels.prediction == code, labels.reference == code
            pair = MaskPair.of(
                prediction, reference, self.pair.region, self.pair.spacing, scores=scores
            )
            if pair.if_empty != 1:
                yield name, pair


def read_pair(
    settings: ScoreSettings,
    prediction: Any,
    reference: Any,
    region: Any = None,
    scores: Any = None,
    *,
    needs_threshold: bool = True,
) -> ReadPair:
    """Read files, arrays or tensors as a pair of binary masks.

    Args:
        settings: What counts as foreground.
        prediction: A mask, a label map or a score map.
        reference: The true mask.
        region: The pixels to score, or None for all.
        scores: The score map that goes with a prediction which is a mask, if there is one.
        needs_threshold: False if no figure depends on where a score map is cut.
    """
    real, cautions = read_raster(reference, "reference"), list[str]()

    def laid_over(given: Any, role: str) -> Raster:
        raster, about_grid = on_grid(read_raster(given, role), real, role, settings.ignore_affines)
        cautions.extend(about_grid)
        return raster

    said = laid_over(prediction, "prediction")
    inside = None if region is None else region_of(laid_over(region, "region"))
    if settings.ignored_classes:
        counts = ~pixels_of(real, [*map(parse_value, settings.ignored_classes)])
        inside = counts if inside is None else inside & counts
        if not inside.any():
            raise ZooError(f"Every pixel of {real.name} is ignored, so there is nothing to score.")
    if settings.spacing and len(settings.spacing) != real.values.ndim:
        raise ZooError(f"{real.name} has {real.values.ndim} axes. Give a spacing for each.")
    spacing = settings.spacing or real.spacing
    beside = None if scores is None else laid_over(scores, "score map")
    if settings.per_class:
        read = _by_class(settings, said, real, beside, inside, spacing)
        return replace(read, cautions=cautions + read.cautions)
    threshold, classes = settings.threshold, settings.classes
    may_choose = threshold is None and beside is None and (settings.sweep or not needs_threshold)
    if may_choose and has_shades(said, classes):
        threshold = _USUAL_THRESHOLD
        if needs_threshold:
            cautions.append(f"no --threshold was given, so it is {threshold}")
    if classes and not settings.reference_classes:
        check_palettes([said, real], classes, _IF_PALETTES_DISAGREE)
    if beside is not None and threshold is not None:
        predicted, about_said = cut(beside, threshold)
    else:
        predicted, about_said = foreground(said, threshold, classes, "prediction")
    true_classes = settings.reference_classes or classes
    true, about_real = foreground(real, settings.reference_threshold, true_classes, "reference")
    score_map = scores_in(said, threshold, classes) if beside is None else as_scores(beside)
    pair = MaskPair.of(predicted, true, inside, spacing, scores=score_map)
    return ReadPair(pair, cautions + about_said + about_real)


def _by_class(
    settings: ScoreSettings,
    said: Raster,
    real: Raster,
    beside: Raster | None,
    inside: np.ndarray | None,
    spacing: tuple[float, ...] | None,
) -> ReadPair:
    """The pair's foreground is all the chosen classes together."""
    labels = label_maps(said, real, settings.classes)
    predicted, true = (
        np.isin(codes, list(labels.names)) for codes in (labels.prediction, labels.reference)
    )
    classes = settings.classes or ("any",)
    scores = scores_in(said, None, classes) if beside is None else as_scores(beside)
    pair = MaskPair.of(predicted, true, inside, spacing, scores=scores)
    return ReadPair(pair, labels.cautions, labels, said.softmax)
