"""quality.csv, which has a row for each slide whose quality was measured."""

from collections.abc import Mapping
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.folders.output import merging, stored_rows
from zoo.core.folders.view_record import QUALITY
from zoo.core.tables.table import write_table
from zoo.slides.records import SlideQuality

COLUMNS = ("slide_id", *SlideQuality.model_fields)


def check_quality_table(out: Path) -> None:
    """Refuse an `out` whose quality.csv is someone's own table."""
    if (rows := stored_rows(out / QUALITY)) and not set(COLUMNS) <= rows[0].keys():
        raise ZooError(f"{out / QUALITY} is not a result, and would be changed. Use another --out.")


def add_quality(out: Path, measured: Mapping[str, Mapping[str, float]]) -> None:
    """Add these slides to the table in `out`. Other slides, and the user's columns, are kept."""
    if not measured:
        return
    with merging(out):
        rows = {row["slide_id"]: row for row in stored_rows(out / QUALITY)}
        columns = list(next(iter(rows.values()), COLUMNS))
        for slide_id, quality in measured.items():
            rows[slide_id] = rows.get(slide_id, {}) | {"slide_id": slide_id, **quality}
        write_table(out / QUALITY, columns, (rows[slide_id] for slide_id in sorted(rows)))
