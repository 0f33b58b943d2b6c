"""The table, the summary and the report of `zoo measure`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from zoo.core.errors import counted, listing
from zoo.core.files import write_json
from zoo.core.progress import log
from zoo.core.results import Block, Plot, Result, Rows
from zoo.core.tables.table import ResultTable, write_table
from zoo.masks.measuring.cases import PICTURES, Measured, Measuring, earlier_pictures
from zoo.masks.measuring.formatting import format_number
from zoo.masks.measuring.groups import (
    Member,
    compare_groups,
    difference_rows,
    group_tables,
    patient_means,
)
from zoo.masks.measuring.measurer import RATIO
from zoo.migrations.results import MEASURES_SUMMARY
from zoo.render.page import write_page
from zoo.render.plots import group_plot

if TYPE_CHECKING:
    from pandas import DataFrame

MEASURES, _DIFFERENCES = "measures.csv", "differences.csv"
_ROWS_SHOWN = 30
_WITHHELD = ("unfamiliar", "blurred")


@dataclass(frozen=True)
class Measures(Result):
    """The result of `zoo.measure`.

    Attributes:
        summary: The settings, the counts and any comparison of groups, as in `summary.json`.
        tables: The main figures, formatted for reading.
        failed: The images that could not be read.
        withheld: The photographs that are unfamiliar or blurred, and so have no numbers.
    """

    summary: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)
    failed: list[str]
    withheld: list[str]

    @property
    def measures(self) -> "DataFrame":
        """The rows of `measures.csv`. Ids stay text."""
        return self.predictions


class Grouping(NamedTuple):
    """The group of each image that has one, by a `column` of the labels, and each one's patient."""

    column: str
    groups: Mapping[str, str]
    patients: Mapping[str, str]


def files_written(out: Path) -> list[Path]:
    """The files in `out` that a call replaces, or would leave out of date."""
    names = (MEASURES, _DIFFERENCES, "summary.json", "report.html")
    drawn = [*earlier_pictures(out), *sorted(out.glob("figures/groups-*.svg"))]
    return [*(out / name for name in names), *drawn]


def measures_table(
    measured: Mapping[str, Measured], measuring: Measuring, grouping: Grouping | None
) -> Rows:
    """A row for each image. A figure that is withheld or undefined is blank."""
    rows = []
    for name, one in measured.items():
        row: dict[str, Any] = {"status": one.status, "message": one.message}
        if grouping:
            row = {"case_id": grouping.patients[name], "group": grouping.groups.get(name)} | row
        figures = {column: value for column, value in one.figures.items() if np.isfinite(value)}
        rows.append({"image": name, **figures, **row, **one.cells})
    filled = (name for row in rows for name, cell in row.items() if cell is not None)
    about = [*(["case_id", "group"] if grouping else []), "status", "message"]
    columns = list(dict.fromkeys(["image", *_columns(measured, measuring), *about, *filled]))
    return Rows(columns, [{name: row.get(name) for name in columns} for row in rows])


def conclude(
    measured: Mapping[str, Measured],
    measuring: Measuring,
    grouping: Grouping | None,
    settings: Mapping[str, Any],
) -> Measures:
    """Compare any groups, and write the summary and the report if there is a folder for them.

    Args:
        measured: What became of each image, by its id.
        measuring: What measured them.
        grouping: Their groups, if labels were given.
        settings: What the summary records. Its `region` says in words what was measured.
    """
    columns, notes, out = _columns(measured, measuring), _notes(measured), measuring.out
    summary: dict[str, Any] = {
        "format_version": MEASURES_SUMMARY.version,
        "settings": {
            **settings,
            "measures": [one.model_dump() for one in measuring.measurer.plugins],
        },
        "unit": "microns" if measuring.mpp else "pixels",
        "images": dict(Counter(one.status for one in measured.values())),
    }
    tables, plots = [_images_table(measured, measuring, summary)], []
    if grouping and (members := _members(measured, grouping)):
        is_named = any(patient != name for name, patient in grouping.patients.items())
        unit, compared = "patient" if is_named else "image", compare_groups(members, columns)
        summary["groups"] = {"column": grouping.column, "independent_unit": unit, **compared}
        tables += group_tables(grouping.column, compared, unit)
        if out:
            write_table(out / _DIFFERENCES, *difference_rows(compared))
            plots = _group_plots(members, columns, unit)
    if grouping:
        notes += _left_out(measured, grouping)
    for note in notes:
        log.warning("%s", note)
    if out:
        write_json(out / "summary.json", summary)
        # The page explains the measures under its first table, so that is the shortest one.
        blocks: list[Block] = [*tables[1:], plots, tables[0]] if plots else [*tables]
        write_page(out, "Vessel measures", notes, blocks, measuring.measurer.meanings(columns))
    return Measures(
        out or Path(),
        summary,
        tables,
        failed=[name for name, one in measured.items() if one.status == "failed"],
        withheld=[name for name, one in measured.items() if one.status in _WITHHELD],
        rows=measures_table(measured, measuring, grouping),
    )


def _columns(measured: Mapping[str, Measured], measuring: Measuring) -> list[str]:
    given = (column for one in measured.values() for column in one.figures)
    return list(dict.fromkeys([*measuring.measurer.columns, *given]))


def _members(measured: Mapping[str, Measured], grouping: Grouping) -> list[Member]:
    return [
        Member(grouping.patients[name], group, measured[name].figures)
        for name, group in grouping.groups.items()
        if measured[name].figures
    ]


def _notes(measured: Mapping[str, Measured]) -> list[str]:
    """Each message once, with the images that it is about."""
    names = defaultdict(list)
    for name, one in measured.items():
        if one.message:
            names[one.message].append(name)
    return [f"{listing(ids, 5)}: {message}" for message, ids in names.items()]


def _left_out(measured: Mapping[str, Measured], grouping: Grouping) -> list[str]:
    """What the comparison lacks. A disease may blur photographs, so the count is by group."""
    notes, sizes = [], Counter(grouping.groups.values())
    lost = Counter(group for name, group in grouping.groups.items() if not measured[name].figures)
    if lost:
        counts = (f"{lost[group]:,} of {size:,} in {group}" for group, size in sizes.items())
        notes.append(f"Images with no numbers are not compared: {listing(counts)}.")
    if blank := [name for name in measured if name not in grouping.groups]:
        notes.append(
            f"Not compared, with no {grouping.column} ({len(blank):,}): {listing(blank, 5)}."
        )
    return notes


def _images_table(
    measured: Mapping[str, Measured], measuring: Measuring, summary: Mapping[str, Any]
) -> ResultTable:
    counts, columns = summary["images"], list(measuring.measurer.columns)
    if any(RATIO in one.figures for one in measured.values()):
        columns.append(RATIO)
    sentences = [f"Measured: {counts.get('done', 0):,} of {counted(len(measured), 'image')}."]
    for status in _WITHHELD:
        if status in counts:
            sentences.append(f"Withheld as {status}: {counts[status]:,}.")
    if counts.keys() & _WITHHELD:
        sentences.append("To measure those too, give --answer-unfamiliar.")
    sentences.append(
        f"Lengths are in {summary['unit']}, and the density is of {summary['settings']['region']}."
    )
    if len(measured) > _ROWS_SHOWN:
        sentences.append(f"The first {_ROWS_SHOWN} rows are shown.")
    if measuring.out:
        sentences.append(f"{MEASURES} has every row and class, and {PICTURES}/ what was measured.")
    rows = [
        [name, one.status, *(_cell(one.figures.get(column)) for column in columns)]
        for name, one in list(measured.items())[:_ROWS_SHOWN]
    ]
    return ResultTable.of("Images", " ".join(sentences), ["Image", "Status", *columns], rows)


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else format_number(value)


def _group_plots(members: Sequence[Member], columns: Sequence[str], unit: str) -> list[Plot]:
    plots = []
    for number, column in enumerate(columns, 1):
        groups = patient_means(members, column)
        figure = group_plot({name: list(own.values()) for name, own in groups.items()}, column)
        caption = f"{column}: a dot for each {unit}, and a line at the mean."
        plots.append(Plot(f"groups-{number}", figure, caption))
    return plots
