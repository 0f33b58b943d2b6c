"""Every format of outlines that `zoo` knows. To add one, write its reader and list it here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.slides.annotations.formats import asap, layers, qupath
from zoo.slides.annotations.formats.parsing import load_json, load_xml
from zoo.slides.annotations.shapes import Outline


@dataclass(frozen=True)
class Format:
    """One tool's files.

    Attributes:
        name: What users call it.
        suffixes: The endings of its files, in lower case. Formats may share one.
        load: Parses a file. Formats that share a suffix share this too.
        recognises: Whether what `load` gave is in this format. With a suffix of its own, it may
            always say yes.
        outlines: Gives the outlines in what `load` gave, in pixels at full resolution. For a
            damaged file it may raise any error, whose first line is shown with the file's name.
        starts_at_scanned_area: Whether the pixels count from there, and not from level 0's corner.
    """

    name: str
    suffixes: tuple[str, ...]
    load: Callable[[Path], Any]
    recognises: Callable[[Any], bool]
    outlines: Callable[[Any], Iterable[Outline]]
    starts_at_scanned_area: bool = False


@dataclass(frozen=True)
class UnreadFormat:
    """A format that is refused by its name, so that its slide does not seem to be unmarked.

    Attributes:
        name: What users call it.
        remedy: How to convert it.
        suffixes: The endings that only its files have.
        recognises: Whether a parsed file with the suffix of a `Format` is in this one.
    """

    name: str
    remedy: str
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Any], bool] = lambda content: False


def _is_ndp_view(content: Any) -> bool:
    return getattr(content, "tag", None) == "annotations"


def _is_cytomine(content: Any) -> bool:
    """Its API gives a `collection` of annotations, each with WKT as its `location`."""
    listed = content.get("collection", [content]) if isinstance(content, dict) else content
    return isinstance(listed, list) and any(
        isinstance(one, dict) and "location" in one and "geometry" not in one for one in listed
    )


FORMATS = (
    Format(
        "GeoJSON",
        (".geojson", ".json", ".geojson.gz", ".json.gz"),
        load_json,
        qupath.is_geojson,
        qupath.outlines,
        starts_at_scanned_area=True,
    ),
    Format("ASAP XML", (".xml",), load_xml, asap.is_asap, asap.outlines),
    Format("HALO XML", (".annotations", ".xml"), load_xml, layers.is_halo, layers.halo_outlines),
    Format("Aperio XML", (".xml",), load_xml, layers.is_aperio, layers.aperio_outlines),
)
UNREAD_FORMATS = (
    UnreadFormat(
        "NDP.view",
        "Open the slide in QuPath, import the file with QuPath's NDPA extension, and export the "
        "objects as GeoJSON.",
        suffixes=(".ndpa",),
        recognises=_is_ndp_view,
    ),
    UnreadFormat(
        "Cytomine",
        "Save each `location` as a GeoJSON feature, with its term as the property `name`. Cytomine "
        "counts y from the bottom, so replace each y with the slide's height minus y.",
        recognises=_is_cytomine,
    ),
    UnreadFormat(
        "QuPath's project data",
        "In QuPath, choose File > Export objects as GeoJSON.",
        suffixes=(".qpdata",),
    ),
)
OUTLINE_SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)
UNREAD_SUFFIXES = tuple(suffix for known in UNREAD_FORMATS for suffix in known.suffixes)


def open_outlines(file: Path) -> tuple[Format, Iterable[Outline]]:
    """The format of `file`, by its suffix and its content, and its outlines."""
    name = file.name.lower()
    candidates = [known for known in FORMATS if name.endswith(known.suffixes)]
    content = candidates[0].load(file) if candidates else None
    for unread in UNREAD_FORMATS:
        if name.endswith(unread.suffixes) or unread.recognises(content):
            raise ZooError(
                f"{file} is in the format of {unread.name}, which is not read. {unread.remedy}"
            )
    for known in candidates:
        if known.recognises(content):
            return known, known.outlines(content)
    raise ZooError(
        f"{file} is not {' or '.join(known.name for known in candidates)}. Export it as one of: "
        f"{listing(known.name for known in FORMATS)}, or a mask image."
    )
