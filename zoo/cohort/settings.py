"""The keys by which every family's recipe names its tables, and picks cases from them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from zoo.cohort.patients.groups import Groups
from zoo.cohort.tables.where import Where
from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import FullPath, Names, Schema, as_list

# Several families have these keys.
TARGET_FLAG = Flag("The column to predict, or A,B for several labels.")
AllowLeaks = Annotated[bool, Flag("Accept a split with a patient on two sides.")]
ReportBy = Annotated[
    Names, Flag("Break the results down by this column.", metavar="COLUMN", takes=list[str])
]
ImageFolder = Annotated[
    FullPath | None, Flag("A folder of images: to classify, or that masks or reports go with.")
]


def _lone(tables: Any) -> Any:
    """A list of one table is that table, so that both spellings are the same recipe."""
    return tables[0] if isinstance(tables, list | tuple) and len(tables) == 1 else tables


def with_commas(columns: Any) -> Any:
    """A recipe's list of columns, as a flag writes it."""
    return ",".join(map(str, columns)) if isinstance(columns, list | tuple) else columns


class TableSettings(Schema):
    """The tables that describe some cases."""

    labels: Annotated[
        tuple[FullPath, ...] | FullPath | None,
        BeforeValidator(_lone),
        Flag(
            "A CSV, TSV or Excel table. Repeat it to join others, such as one of patients.",
            takes=list[Path],
        ),
    ] = None
    where: Annotated[
        Where,
        Flag(
            "Keep only these cases. Also !=, <, <=, > and >=.",
            metavar="COLUMN=VALUE",
            takes=list[str],
        ),
    ] = ()
    case_column: Annotated[str | None, Flag("The column of patient ids.")] = None
    groups: Annotated[
        Groups,
        Flag(
            "Each file's patient: a table of files and patients, or a regular expression that "
            "finds the patient in an id. none makes each file its own patient.",
            metavar="TABLE|PATTERN|none",
        ),
    ] = None

    @property
    def tables(self) -> list[Path]:
        return list(dict.fromkeys(as_list(self.labels or [])))


class OutcomeColumns(Schema):
    """Options of the target, for a time to an event."""

    time: Annotated[
        str | None,
        BeforeValidator(with_commas),
        Flag("For survival: the times, or A,B for those of events and visits.", metavar="COLUMN"),
    ] = None
    event: Annotated[str | None, Flag("For survival: 1 or Dead is an event.", metavar="COLUMN")] = (
        None
    )
    censored: Annotated[
        str | None, Flag("For survival, in place of --event: 1 is no event.", metavar="COLUMN")
    ] = None

    def outcome_columns(self) -> dict[str, str]:
        """The settings `time`, `event` and `censored`, without those that are not given."""
        return self.model_dump(include={"time", "event", "censored"}, exclude_none=True)


class SlideTables(TableSettings):
    """The tables that describe slides, and the columns that are read from them."""

    target: Annotated[str, BeforeValidator(with_commas), TARGET_FLAG] = "label"
    slide_column: Annotated[str | None, Flag("The column of slide ids.")] = None
    report_by: ReportBy = ()
