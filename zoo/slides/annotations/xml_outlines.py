"""The XML of ASAP, and of Aperio's ImageScope. Both count level-0 pixels from its corner."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from zoo.core import limits
from zoo.slides.annotations.shapes import UNNAMED, Annotation, cut_out, enclosed

_ASAP_AREAS = {"polygon", "spline", "rectangle"}
# CAMELYON16 has its tumours in the groups _0 and _1, and what is excluded from them in _2.
_ASAP_GROUPS = {"_0": "tumor", "_1": "tumor", "None": UNNAMED, "": UNNAMED}
_APERIO_POLYGON, _APERIO_RECTANGLE, _APERIO_ELLIPSE = "0", "1", "2"


def read_xml(path: Path) -> list[Annotation]:
    """The annotations in the ASAP or Aperio file at `path`."""
    limits.TEXT_BYTES.check(path.stat().st_size, path)
    root = ElementTree.parse(path).getroot()
    if root.tag == "ASAP_Annotations":
        return list(_asap(root))
    if root.tag == "Annotations" and root.find("Annotation/Coordinates") is None:
        return [found for layer in root.findall("Annotation") for found in _aperio_layer(layer)]
    raise ValueError(f"its XML starts with <{root.tag}>, and is neither ASAP's nor Aperio's")


def _asap(root: Element) -> Iterator[Annotation]:
    for outline in root.iter("Annotation"):
        group = outline.get("PartOfGroup", "").strip()
        points = sorted(outline.iter("Coordinate"), key=lambda point: int(point.get("Order", 0)))
        has_area = outline.get("Type", "polygon").lower() in _ASAP_AREAS
        shape = enclosed(_points(points) if has_area else [])
        yield Annotation(_ASAP_GROUPS.get(group, group), shape)


def _aperio_layer(layer: Element) -> list[Annotation]:
    """A negative region is cut out of its own layer only."""
    areas, marks, negatives = [], [], []
    for region in layer.iter("Region"):
        annotation = Annotation(_aperio_name(layer, region), _aperio_shape(region))
        if region.get("NegativeROA") == "1":
            negatives.append(annotation.shape)
        elif annotation.shape.is_empty:
            marks.append(annotation)
        else:
            areas.append(annotation)
    return cut_out(areas, negatives) + marks


def _aperio_name(layer: Element, region: Element) -> str:
    described = (attribute.get("Value") for attribute in region.iter("Attribute"))
    names = (name.strip() for name in (layer.get("Name"), region.get("Text"), *described) if name)
    return next(filter(None, names), f"layer {layer.get('Id', '1')}")


def _aperio_shape(region: Element) -> Any:
    kind, points = region.get("Type", _APERIO_POLYGON), _points(region.iter("Vertex"))
    if kind == _APERIO_ELLIPSE and len(points):  # its points are corners of the box round it
        low, high = points.min(axis=0), points.max(axis=0)
        circle = shapely.get_coordinates(shapely.Point(0, 0).buffer(1, quad_segs=32))
        return enclosed((low + high) / 2 + circle * (high - low) / 2)
    if kind == _APERIO_RECTANGLE and len(points) == 2:
        return enclosed(shapely.get_coordinates(shapely.box(*points.ravel())))
    return enclosed(points if kind in (_APERIO_POLYGON, _APERIO_RECTANGLE) else [])


def _points(elements: Iterable[Element]) -> np.ndarray:
    """Both programs write a decimal comma where the computer's language has one."""
    pairs = [[float(point.attrib[axis].replace(",", ".")) for axis in "XY"] for point in elements]
    return np.reshape(pairs, (-1, 2))
