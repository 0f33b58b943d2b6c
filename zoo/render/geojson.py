"""Tiles as GeoJSON in QuPath's dialect."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from zoo.core.files import write_text
from zoo.render.scales import COLOURS


def save_tiles(
    path: Path,
    corners: np.ndarray,
    side: float,
    levels: np.ndarray,
    measurements: Mapping[str, np.ndarray],
) -> None:
    """Write each tile as a square, with its measurements and its colour on the heatmap's scale."""
    square = side * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    colours = COLOURS(levels.astype(np.float64), bytes=True)[:, :3]
    features = [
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
    collection = {"type": "FeatureCollection", "features": features}
    write_text(path, json.dumps(collection, separators=(",", ":"), allow_nan=False))
