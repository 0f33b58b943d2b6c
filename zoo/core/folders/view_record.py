"""view.json: what `zoo view` must know of a results folder, beyond its table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from zoo.core.files import read_json, write_json
from zoo.core.settings.schema import FullPath, Schema, check_format_version

VIEW_RECORD, REVIEW, TILE_SCORES = "view.json", "review.csv", "tile_scores"
METHOD_REVIEWS = "reviews"  # has a review for each method, if one table holds several
PROVENANCE, QUALITY = "provenance.json", "quality.csv"
_FORMAT_VERSION = 2


class ViewRecord(Schema):
    """Says where the inputs were, and whose answers these are.

    Attributes:
        title: The model's name.
        caveat: Its one-line warning.
        files: The slide or image of each id, where it is known.
        photographs: The photograph under the mask of each id.
        bags: The slides of each patient, if the table has a row for each patient.
        unfamiliar: The ids that are unlike the training data. None if that was not measured, or
            if the table says it.
        annotations: The folder of annotations that the command was given.
        slide_mpp: The resolution that it was given for slides that state none.
        positive: The class whose probability the table's `threshold` is for.
        models: The subfolders that hold the answers, if several models answered in one call.
    """

    format_version: int = _FORMAT_VERSION
    title: str = ""
    caveat: str = ""
    files: Mapping[str, Path] = {}
    photographs: Mapping[str, FullPath] = {}
    bags: Mapping[str, list[str]] = {}
    unfamiliar: list[str] | None = None
    annotations: FullPath | None = None
    slide_mpp: float | None = None
    positive: str | None = None
    models: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the record in `folder`. If it has none, return an empty one."""
        if not (path := folder / VIEW_RECORD).exists():
            return cls()
        values = read_json(path, "Delete it.")
        check_format_version(values, _FORMAT_VERSION, path)
        return cls.parse(values, path)

    def write(self, folder: Path) -> None:
        values = self.model_dump(mode="json") | {"format_version": _FORMAT_VERSION}
        values["files"] = {name: str(path.absolute()) for name, path in self.files.items()}
        write_json(folder / VIEW_RECORD, values)


def add_to_view(folder: Path, **values: Any) -> None:
    """Set these `values` in the record of `folder`. What it has for other ids is kept."""
    stored = ViewRecord.read(folder)
    for key in values.keys() & {"files", "photographs", "bags"}:
        values[key] = {**getattr(stored, key), **values[key]}
    given = {key: value for key, value in values.items() if value is not None}
    ViewRecord.parse(dict(stored) | given, folder / VIEW_RECORD).write(folder)
