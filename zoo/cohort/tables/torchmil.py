"""torchmil's `splits.csv`, whose slides each have their label in a file of its own."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError, first_line
from zoo.core.folders.torchmil import label_folders
from zoo.core.tables.table import Table

_CAMELYON16_ID = re.compile(r"(normal|tumor|test)_\d{3}")
_CAMELYON16_TYPES = {"0": "normal", "1": "tumor"}


def with_torchmil_labels(table: Table) -> Table:
    """The `table` with a column `label`, if it is torchmil's. Any other is returned as it is.

    CAMELYON16's slides also get the column `type`, which has the challenge's words for the labels.
    """
    if (names := table.find("bag_name")) is None or table.find("label") is not None:
        return table
    if not (folders := label_folders(table.path)):
        return table
    files = {file.stem: file for folder in folders for file in folder.glob("*.npy")}
    labels = {
        number: _read_label(files[row[names]]) if row[names] in files else ""
        for number, row in table.rows.items()
    }
    added = {"label": labels}
    if table.find("type") is None and files and all(map(_CAMELYON16_ID.fullmatch, files)):
        added["type"] = {at: _CAMELYON16_TYPES.get(label, label) for at, label in labels.items()}
    rows = {at: [*row, *(cells[at] for cells in added.values())] for at, row in table.rows.items()}
    return replace(table, columns=[*table.columns, *added], rows=rows)


def _read_label(file: Path) -> str:
    try:
        return f"{float(np.load(file, mmap_mode='r', allow_pickle=False).item()):.15g}"
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise ZooError(
            f"{file} does not hold a slide's one label ({first_line(error)}). Copy it again."
        ) from error
