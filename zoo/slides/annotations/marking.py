"""Keeping to the regions that a pathologist marked."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike, sha256
from zoo.core.numbers.units import Bounds
from zoo.core.settings.schema import comma_list
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.annotations.reading import read_annotations
from zoo.slides.annotations.shapes import joined, of_classes
from zoo.slides.sources import Marking, Source


def with_markings(
    sources: Sequence[Source],
    annotations: PathLike | None,
    classes: Sequence[str] | str | None = None,
    as_tissue: bool = False,
) -> list[Source]:
    """The `sources`, each of which keeps to its regions in the folder `annotations`."""
    if annotations is None:
        if classes or as_tissue:
            raise ZooError("--annotation-classes and --as-tissue need --annotations.")
        return list(sources)
    folder, names = AnnotationFolder(annotations), tuple(comma_list(classes or ()))
    folder.check_has_any([source.slide_id for source in sources])
    # One slide's own file need not have all of a cohort's classes. With none, its slide fails.
    if names and folder.path.is_dir():
        folder.check_classes(sources, names)
    return [
        replace(source, marking=Marking(folder.files_of(source.slide_id), names, as_tissue))
        for source in sources
    ]


def marked_area(source: Source, bounds: Bounds | None, size: tuple[int, int] | None) -> Any:
    """The union of the regions to which `source` keeps. The rest is as in `read_annotations`."""
    file, marking = _file_of(source)
    areas = read_annotations(file, bounds, size).areas
    if not areas:
        raise ZooError(f"{file} marks no area.")
    if not (chosen := of_classes(areas, marking.classes)):
        names = listing(sorted({annotation.name for annotation in areas}))
        raise ZooError(
            f"{file} marks no area as {listing(marking.classes)}. Its classes are: {names}."
        )
    return joined(annotation.shape for annotation in chosen)


def marking_digest(source: Source) -> str | None:
    """A hash of all that decides which tiles the marking of `source` keeps, if it has one."""
    if source.marking is None:
        return None
    file, marking = _file_of(source)
    classes = sorted(name.casefold() for name in marking.classes)
    return hashlib.sha256(f"{sha256(file)} {classes} {marking.as_tissue}".encode()).hexdigest()


def _file_of(source: Source) -> tuple[Path, Marking]:
    marking = source.marking
    if not marking or not (file := AnnotationFolder.choose(marking.files, source.pixels)):
        raise ZooError(
            f"{source.slide_id} has no file under --annotations. Add one that is named after it, "
            "or leave that flag out for this slide."
        )
    return file, marking
