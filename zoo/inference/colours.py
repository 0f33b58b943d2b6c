"""The columns of a table of images by which `zoo embed` colours its map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.settings.schema import as_list, comma_list
from zoo.core.tables.matching import Matcher
from zoo.core.tables.number_marks import with_plain_numbers
from zoo.core.tables.table import read_table
from zoo.inference.cases import InputCase

USUAL_COLOURS = ("label", "site")
_IMAGE_COLUMNS = ("image", "path", "image index", "filename", "file", "image_id", "dicom_id")


def with_colours(
    cases: Sequence[InputCase], labels: Any, color_by: Sequence[str] | str
) -> list[InputCase]:
    """The `cases`, whose ids are paths, each with its cells from the table `labels`, if any."""
    if not labels:
        return list(cases)
    if len(tables := as_list(labels)) > 1:
        raise ZooError("Images take one table. Give --labels once.")
    table = read_table(tables[0])
    image = table.require(*_IMAGE_COLUMNS, remedy="It names each row's image.")
    usual = [name for name in (*USUAL_COLOURS, "Finding Labels") if table.find(name) is not None]
    wanted = comma_list(color_by) or usual
    columns = {name: table.require(name, remedy="Check --color-by.") for name in wanted}
    table = with_plain_numbers(table, wanted)
    rows = {row[image]: row for row in table.rows.values()}
    matcher, cells = Matcher(rows), {}
    for case in cases:
        # Its row is the one that names the longest end of its path.
        if cell := matcher.find(Path(case.id).absolute().as_posix()):
            cells[case.id] = {name: rows[cell][at] for name, at in columns.items()}
    if absent := [Path(case.id).name for case in cases if case.id not in cells]:
        log.warning("Not in %s (%d): %s.", table.path, len(absent), listing(absent))
    return [replace(case, cells=cells.get(case.id, {})) for case in cases]
