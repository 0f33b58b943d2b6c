"""Feature files: the record in the attribute `zoo`, and the files' names."""

import json
from contextlib import suppress
from pathlib import Path

from zoo.core.settings.recipes import Values
from zoo.migrations.encoders import name_midnights_pooling
from zoo.migrations.stored_format import StoredFormat


def name_tissue_rule(record: Values, path: Path) -> None:
    """Write out the rule that was stored as `auto`, when `colour` was the only default there was.

    A slide model's config holds the same `preprocessing`, and takes this step too.
    """
    if preprocessing := record.get("preprocessing"):
        tiling = preprocessing["tiling"]
        if tiling.get("tissue", "auto") == "auto":
            tiling["tissue"] = "colour"


def write_out_enlargement(record: Values, path: Path) -> None:
    """Nobody had asked for a much coarser slide to be enlarged, as there was no way to ask."""
    if preprocessing := record.get("preprocessing"):
        preprocessing["tiling"].setdefault("enlarge", False)


FEATURES = StoredFormat({1: [name_tissue_rule], 2: [write_out_enlargement, name_midnights_pooling]})


def tissue_rule(record: Values, path: Path) -> str | None:
    """The rule in a feature file's record or a model's config, of any version, if it has one."""
    name_tissue_rule(record, path)
    return record["preprocessing"]["tiling"]["tissue"] if record.get("preprocessing") else None


def tissue_rule_in(folder: Path) -> str | None:
    """The rule of the first of zoo's feature files in `folder` that can be read."""
    import h5py  # slow to import, and every recipe and model is read through this module

    for path in sorted(folder.glob("*.h5")):
        with suppress(OSError, KeyError, ValueError), h5py.File(path, "r") as file:
            return tissue_rule(json.loads(file.attrs["zoo"]), path)
    return None


def former_feature_file(folder: Path, slide: Path, slide_id: str) -> Path | None:
    """The file in `folder` that version 1 would have written for `slide`, if its name differs.

    Its ids were always the file's stem: `x.ome` for `x.ome.tif`, and a DICOM series' first file
    in place of the series' folder. The file keeps that name, because label tables may use it.
    """
    was_ome = slide.stem.lower() == f"{slide_id}.ome".lower()
    was_series = slide.suffix.lower() in (".dcm", "") and slide.resolve().parent.name == slide_id
    return folder / f"{slide.stem}.h5" if was_ome or was_series else None
