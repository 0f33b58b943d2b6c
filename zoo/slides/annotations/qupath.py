"""GeoJSON, as QuPath and other tools write it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely

from zoo.core.files import read_text
from zoo.slides.annotations.shapes import UNNAMED, Annotation, enclosed, joined

# A program finds these, in their thousands. Nobody drew them.
_DETECTIONS = {"detection", "cell", "tile", "tmacore"}
_SHAPES_WITHOUT_AREA = {"Point", "MultiPoint", "MultiLineString"}


def read_geojson(path: Path) -> list[Annotation]:
    """The annotations in the file at `path`, in its own coordinates."""
    annotations = []
    for feature in _features(json.loads(read_text(path))):
        properties = feature.get("properties") or {}
        if feature["geometry"] and _object_type(feature, properties) not in _DETECTIONS:
            annotations.append(Annotation(_class_name(properties), _area(feature["geometry"])))
    return annotations


def _features(content: Any) -> Iterator[dict[str, Any]]:
    """QuPath exports a collection, a list of features, or one alone."""
    if isinstance(content, list):
        for part in content:
            yield from _features(part)
    elif not isinstance(content, dict) or not {"type", "geometry"} & content.keys():
        raise ValueError("it is JSON, but not GeoJSON")
    elif content.get("type") == "FeatureCollection":
        yield from _features(content["features"])
    else:
        yield content if "geometry" in content else {"geometry": content}


def _object_type(feature: dict[str, Any], properties: dict[str, Any]) -> str:
    """QuPath 0.2 gives it as an id, such as PathCellObject, and 0.3 as object_type."""
    stated = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return str(stated).lower().removeprefix("path").removesuffix("object").replace("_", "")


def _class_name(properties: dict[str, Any]) -> str:
    classification = properties.get("classification")
    if isinstance(classification, dict):  # a derived class, such as "Tumor: Positive", has names
        classification = classification.get("name") or ": ".join(classification.get("names", ()))
    return str(classification or properties.get("name") or "").strip() or UNNAMED


def _area(geometry: dict[str, Any]) -> Any:
    match geometry["type"]:
        case "Polygon":
            return _with_holes(geometry["coordinates"])
        case "MultiPolygon":
            return joined(map(_with_holes, geometry["coordinates"]))
        case "GeometryCollection":
            return joined(map(_area, geometry["geometries"]))
        case "LineString":
            points = geometry["coordinates"]
            return enclosed(points if points[:1] == points[-1:] else [])
        case kind if kind in _SHAPES_WITHOUT_AREA:
            return shapely.Polygon()
        case kind:
            raise ValueError(f"GeoJSON has no geometry '{kind}'")


def _with_holes(rings: list[Any]) -> Any:
    return joined(map(enclosed, rings[:1])).difference(joined(map(enclosed, rings[1:])))
