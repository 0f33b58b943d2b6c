"""A cohort of slides, and the label that each then carries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zoo.cohort.gathering import Cohort, gather
from zoo.cohort.kinds import SLIDES
from zoo.cohort.patients.from_tables import Doubt
from zoo.cohort.settings import SlideTables, TableSettings
from zoo.cohort.tables.label_columns import UsedColumns, used_columns
from zoo.cohort.tables.label_tables import read_label_tables
from zoo.contracts.target import Case, Cells, Target
from zoo.core.errors import ZooError, listing
from zoo.core.tables.cells import as_number
from zoo.core.tables.table import TableLike
from zoo.slides.sources import Source, bare_id
from zoo.slides.tiling.tile_table import SlideFacts

_MOST_GROUPS = 200


@dataclass(frozen=True)
class Label:
    slide_id: str
    case_id: str
    values: Cells  # under the target's columns
    cells: dict[str, str] = field(default_factory=dict)  # of the columns that split or group

    def case(self, fold: int, truth: Any, estimate: np.ndarray) -> Case:
        return Case(self.slide_id, self.case_id, fold, truth, estimate, self.cells)


def match_labels(
    settings: SlideTables,
    sources: Sequence[Source],
    target: Target | None,
    *,
    covariates: Sequence[str] = (),
) -> dict[Source, Label]:
    """The labels of slides that a saved model answers, so that nothing is split.

    The arguments are those of `match_cohort`.
    """
    return slide_labels(
        match_cohort(settings, sources, target, covariates=covariates, doubt="guess")
    )


def match_cohort(
    settings: SlideTables,
    sources: Sequence[Source],
    target: Target | None,
    *,
    fold_by: str | None = None,
    split_column: str | None = None,
    covariates: Sequence[str] = (),
    doubt: Doubt = "refuse",
) -> Cohort[Source]:
    """The cohort of these slides, in order of id.

    Args:
        settings: The tables, their columns, and the conditions on them.
        sources: The files.
        target: Whose columns to read. With None, the slides are only answered, so they need no
            label, no table and no patient.
        fold_by: A column that is used, as those of `settings.report_by` are.
        split_column: Another, if it exists.
        covariates: Further columns that are used.
        doubt: What to do if slides seem to share a patient who is not named.
    """
    if target and not settings.labels:
        raise ZooError("Give --labels: a table with the columns slide_id and label.")
    files = _by_id(sources)
    used = used_columns(
        target,
        settings.target,
        report_by=settings.report_by,
        fold_by=fold_by,
        role_columns=[split_column],
        covariates=covariates,
    )
    tables = read_label_tables(
        settings.tables,
        files,
        SLIDES,
        id_column=settings.slide_column,
        case_column=settings.case_column,
    )
    cohort = gather(files, tables, SLIDES, settings, used, doubt if target else "ignore")
    for column in settings.report_by:
        _check_groups(column, cohort.cells_under(column).values())
    return cohort


def slides_to_cut(
    sources: Sequence[Source],
    tables: Sequence[TableLike],
    settings: TableSettings,
    slide_column: str | None = None,
) -> dict[Source, SlideFacts]:
    """The slides that meet the conditions in `settings`, each with its patient and any label.

    Without `tables`, a doubt about the patients is left for the training to raise.
    """
    files = _by_id(sources)
    read = read_label_tables(
        tables, files, SLIDES, id_column=slide_column, case_column=settings.case_column
    )
    cohort = gather(files, read, SLIDES, settings, UsedColumns(), "refuse" if tables else "ignore")
    labels = cohort.cells_under("label")
    facts = {case.files: SlideFacts(case.patient, labels[case.id]) for case in cohort.cases}
    return {source: facts[source] for source in sources if source in facts}


def slide_labels(cohort: Cohort[Source]) -> dict[Source, Label]:
    """Each slide's label, which keeps only the cells that the run uses."""
    return {
        case.files: Label(case.id, case.patient, case.labels, cohort.used_cells(case))
        for case in cohort.cases
    }


def _by_id(sources: Sequence[Source]) -> dict[str, Source]:
    files = {bare_id(source.slide_id): source for source in sources}
    if twins := [source.path for source in sources if files[bare_id(source.slide_id)] != source]:
        raise ZooError(
            f"These files have the id of another, but for an extension: {listing(twins)}."
        )
    return {name: files[name] for name in sorted(files)}


def _check_groups(column: str, cells: Collection[str]) -> None:
    # A column of numbers is cut into a few ranges.
    if len(set(cells)) > _MOST_GROUPS and any(as_number(cell) is None for cell in cells if cell):
        raise ZooError(f"--report-by {column}: it has over {_MOST_GROUPS} values. Group them.")
