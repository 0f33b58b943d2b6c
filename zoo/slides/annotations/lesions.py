"""Matching a heatmap's peaks to annotated lesions, by the rules of CAMELYON16's FROC."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from zoo.slides.annotations.shapes import joined

FALSE_ALARM_RATES = (0.25, 0.5, 1, 2, 4, 8)  # a slide; the FROC score is the mean over these
_MARGIN_UM = 37.5  # so outlines within 75 µm, about five cells, are one lesion
_ISOLATED_CELLS_UM = 275  # 200 µm, and the margin on both sides


@dataclass(frozen=True)
class Detections:
    """What a heatmap found on one slide."""

    lesions: np.ndarray  # the highest peak in each, or minus infinity if it has none
    false_alarms: np.ndarray  # the peaks in no lesion


def detect(
    values: np.ndarray, corners: np.ndarray, side: float, area: Any, mpp: float
) -> Detections:
    """Match peaks among the tiles' `values` to the lesions that make up `area`.

    Isolated tumour cells count neither as lesions nor, if they are found, as false alarms.
    """
    peaks = _peaks(values, corners, side)
    grown = shapely.get_parts(shapely.buffer(area, _MARGIN_UM / mpp))
    filled = joined(shapely.polygons(shapely.get_exterior_ring(grown[~shapely.is_empty(grown)])))
    lesions = shapely.get_parts(filled)
    centres = shapely.STRtree(shapely.points(corners[peaks] + side / 2))
    of_lesion, of_peak = centres.query(lesions, "intersects")
    best = np.full(len(lesions), -np.inf)
    np.maximum.at(best, of_lesion, values[peaks[of_peak]])
    counts = np.array([_major_axis(one) * mpp >= _ISOLATED_CELLS_UM for one in lesions], bool)
    return Detections(best[counts], np.delete(values[peaks], of_peak))


def _peaks(values: np.ndarray, corners: np.ndarray, side: float) -> np.ndarray:
    """The tiles that no touching tile beats. Of two that are equal, the earlier one wins."""
    first, second = KDTree(corners).query_pairs(1.02 * side, p=np.inf, output_type="ndarray").T
    beaten = np.where(values[first] >= values[second], second, first)
    return np.setdiff1d(np.arange(len(values)), beaten)


def _major_axis(polygon: Any) -> float:
    """That of the ellipse with the same second moments as the `polygon`, which has no holes."""
    points = shapely.get_coordinates(polygon) - shapely.get_coordinates(polygon.centroid)
    start, end = points[:-1], points[1:]
    # Each edge makes a triangle with the centroid, whose moments have a closed form.
    areas = start[:, 0] * end[:, 1] - end[:, 0] * start[:, 1]
    moments = sum((areas * part.T) @ part for part in (start, end, start + end)) / (
        12 * areas.sum()
    )
    return float(4 * np.sqrt(np.linalg.eigvalsh(moments)[-1]))
