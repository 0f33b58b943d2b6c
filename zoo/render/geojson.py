"""Tiles and regions as GeoJSON in QuPath's dialect."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry import mapping

from zoo.core.files import write_text
from zoo.render.scales import COLOURS


def save_tiles(
    path: Path,
    corners: np.ndarray,
    side: float,
    levels: np.ndarray,
    measurements: Mapping[str, np.ndarray],
    regions: Sequence[tuple[Any, str, Mapping[str, float]]] = (),
) -> None:
    """Write each tile as a square, with its measurements and its colour on the heatmap's scale.

    `regions` follow as annotations. Each is a shapely outline, a class's name and measurements.
    """
    square = side * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    colours = COLOURS(levels.astype(np.float64), bytes=True)[:, :3]
    features: list[dict[str, Any]] = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [(corner + square).tolist()]},
            "properties": {
                "objectType": "tile",
                "color": colours[at].tolist(),
                "measurements": {name: float(values[at]) for name, values in measurements.items()},
            },
        }
        for at, corner in enumerate(corners)
    ]
    features += [
        {
            "type": "Feature",
            "geometry": mapping(outline),
            "properties": {
                "objectType": "annotation",
                "name": f"Region {number}",
                "classification": {"name": name, "color": [200, 0, 0]},
                "measurements": dict(measured),
            },
        }
        for number, (outline, name, measured) in enumerate(regions, 1)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    write_text(path, json.dumps(collection, separators=(",", ":"), allow_nan=False))
