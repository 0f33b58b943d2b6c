"""The column that `zoo evaluate` scores against, if the user names none."""

from collections.abc import Iterable
from pathlib import Path

from zoo.cohort.tables.torchmil import with_torchmil_labels
from zoo.core.progress import quietly
from zoo.core.settings.recipes import read_yaml
from zoo.core.tables.table import read_table
from zoo.store.model import Model

_USUAL = "label"


def trained_column(model: Model, tables: Iterable[Path]) -> str:
    """The `--target` of the run around `model` if one of `tables` has it, or else `label`."""
    if not model.folder or model.folder.name != "model":
        return _USUAL
    recipe = model.folder.parent / "recipe.yaml"
    column = read_yaml(recipe).get("target") if recipe.is_file() else None
    if not isinstance(column, str) or column == _USUAL:
        return _USUAL
    with quietly():  # the tables are read again, and then say what they pass over
        read = (with_torchmil_labels(read_table(table)) for table in tables)
        is_there = any(table.find(column) is not None for table in read)
    return column if is_there else _USUAL
