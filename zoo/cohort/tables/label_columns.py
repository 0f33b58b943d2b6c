"""The columns that a run uses: checking that they are there, and what counts as blank in each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from zoo.cohort.tables import gdc
from zoo.cohort.tables.joining import Joined
from zoo.cohort.tables.label_tables import LabelTable
from zoo.cohort.tables.merging import Merger
from zoo.cohort.tables.where import check_conditions, read_conditions, with_tested_numbers
from zoo.contracts.target import Target
from zoo.core.tables.cells import BLANKS, REGISTRY_BLANKS, blanks_among, has_grades
from zoo.core.tables.table import column_key


@dataclass(frozen=True)
class UsedColumns:
    """The columns that a run reads. The tables must not disagree under them.

    Attributes:
        target: What is predicted. With None, a case needs no label.
        labels: The target's columns.
        required: The other columns that must be there, each with the remedy if it is not.
        splitting: The columns that decide the folds, where they are there.
    """

    target: Target | None = None
    labels: Sequence[str] = ()
    required: Mapping[str, str] = field(default_factory=dict)
    splitting: Sequence[str] = ()


def used_columns(
    target: Target | None = None,
    column: str = "label",
    *,
    report_by: Sequence[str] = (),
    fold_by: str | None = None,
    role_columns: Sequence[str | None] = (),
    covariates: Sequence[str] = (),
) -> UsedColumns:
    """The columns that these settings name, in any family.

    Args:
        target: What is predicted, if anything.
        column: What `--target` says.
        report_by: The columns by which the results are broken down.
        fold_by: The column whose groups are held out.
        role_columns: Those that may hold a supplied split. None of them need exist.
        covariates: Those that the model takes.
    """
    required = dict.fromkeys(report_by, "Check --report-by.")
    if fold_by:
        required[fold_by] = "Check --fold-by, which takes one column."
    required |= dict.fromkeys(covariates, "The model takes it as a covariate.")
    labels = target.label_columns(column) if target else []
    return UsedColumns(target, labels, required, list(filter(None, [fold_by, *role_columns])))


def prepare_tables(
    tables: Sequence[LabelTable], used: UsedColumns, where: Sequence[str]
) -> list[LabelTable]:
    """The `tables` with the run's columns under its own names for them, and with plain numbers."""
    tested = [first.column for first, *_ in read_conditions(where).values()]
    names = [*used.labels, *used.required, *tested]
    has_classes = used.target is not None and used.target.has_classes
    numbers = list(used.required) if has_classes else [*used.labels, *used.required]
    # With one column of ids, a table of the GDC names patients and no slides.
    main = [
        gdc.with_main_records(one.table, tested)
        if len(one.id_keys) == 1 and gdc.is_from_gdc(one.table)
        else one.table
        for one in tables
    ]
    return [
        one.revised(with_tested_numbers(table, where, numbers))
        for one, table in zip(tables, gdc.with_short_names(main, names), strict=True)
    ]


def make_merger(joined: Joined, used: UsedColumns, where: Sequence[str]) -> Merger:
    """How to read the `joined` tables, for a run that has these columns and conditions."""
    conditions = read_conditions(where)
    required = {name: _remedy(name, joined, used.target) for name in used.labels}
    tested = {first.column: "Check --where." for first, *_ in conditions.values()}
    for name, remedy in (required | tested | dict(used.required)).items():
        joined.require(name, remedy)
    cells = {key: joined.column(key) for key in joined.names}
    blanks = {key: blanks_among(cells[key]) for key in joined.names}
    for key in blanks.keys() & map(column_key, used.splitting):
        blanks[key] -= REGISTRY_BLANKS  # "not reported" can be held out like any other site
    label_keys = [column_key(name) for name in used.labels]
    if used.target:
        blanks |= {key: _blank_labels(cells[key], used.target) for key in label_keys}
    for key in conditions:
        check_conditions(conditions[key], cells[key], blanks[key])
    return Merger(blanks, label_keys, conditions)


def _remedy(name: str, joined: Joined, target: Target | None) -> str:
    """What to do if a target's column is not there."""
    if getattr(target, "time", None):
        return "Check --time and --event. Two columns of times have a comma and no space between."
    if all(column_key(part) in joined.names for part in name.split(",")):
        return "Several columns need a model from `zoo train --target-kind multilabel`."
    return "Name the column of labels with --target."


def _blank_labels(cells: Collection[str], target: Target) -> frozenset[str]:
    """The cells that mean no label in a column. A trained model's own class never does."""
    classes = [str(name).lower() for name in getattr(target, "classes", ()) if name]
    if not classes and (getattr(target, "positive", None) == "-" or has_grades(cells)):
        classes = ["-"]
    return (BLANKS | REGISTRY_BLANKS).difference(classes)
