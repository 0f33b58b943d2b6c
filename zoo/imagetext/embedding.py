"""`zoo embed` for images: one vector for each, in the space that they share with text."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.schema import as_list, comma_list
from zoo.core.tables import read_table
from zoo.images.finding import find_images
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.predict_files import encode_files
from zoo.runs.embedded import USUAL_COLOURS, Embedded

_IMAGE_COLUMNS = ("image", "path", "image index", "filename", "file", "image_id", "dicom_id")


def embed_images(
    model: ImageTextModel, inputs: Any, *, labels: Any = None, color_by: Sequence[str] | str = ()
) -> Embedded:
    files = find_images([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    cells = _cells(as_list(labels), comma_list(color_by), files) if labels else {}
    features, faults = encode_files(model, files)
    vectors = model.project(features).numpy()
    done = [at for at in range(len(files)) if at not in faults]
    rows = [{"image": str(files[at])} | cells.get(files[at], {}) for at in done]
    colours = list(dict.fromkeys(column for own in cells.values() for column in own))
    failed = {str(files[at]): message for at, message in faults.items()}
    about, named = f"{len(rows):,} images", {str(file): file for file in files}
    return Embedded(rows, list(vectors[done]), failed, about, colours, model.space, named)


def _cells(
    tables: Sequence[Path], wanted: Sequence[str], files: Sequence[Path]
) -> dict[Path, dict[str, str]]:
    """Each file's cells, from the row that names the longest end of its path."""
    if len(tables) > 1:
        raise ZooError("Images take one table. Give --labels once.")
    table = read_table(tables[0])
    image = table.require(*_IMAGE_COLUMNS, remedy="It names each row's image.")
    usual = [name for name in (*USUAL_COLOURS, "Finding Labels") if table.find(name) is not None]
    columns = {name: table.require(name, remedy="Check --color-by.") for name in wanted or usual}
    rows = {row[image].replace("\\", "/"): row for row in table.rows.values()}
    cells = {}
    for file in files:
        ends = (Path(*file.absolute().parts[at:]) for at in range(len(file.absolute().parts)))
        names = (name.as_posix() for end in ends for name in (end, end.with_suffix("")))
        if row := next(filter(None, map(rows.get, names)), None):
            cells[file] = {name: row[at] for name, at in columns.items()}
    if absent := [file.name for file in files if file not in cells]:
        log.warning("Not in %s (%d): %s.", table.path, len(absent), listing(absent))
    return cells
