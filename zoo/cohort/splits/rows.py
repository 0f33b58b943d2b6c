"""A split as the rows of splits.csv."""

from collections.abc import Mapping, Sequence

from zoo.cohort.splits.roles import Fold
from zoo.core.results import Rows


def split_table(
    key: str, patients: Mapping[str, str], folds: Sequence[Fold], *, numbers_folds: bool = True
) -> Rows:
    """A row for each example in each fold that gives it a role.

    Args:
        key: The column of the examples' names, "slide_id" or "image".
        patients: Each example's patient, in the order of the rows.
        folds: Their roles.
        numbers_folds: Whether there is a column `fold`.
    """
    rows = []
    for number, fold in enumerate(folds):
        numbered = {"fold": number} if numbers_folds else {}
        rows += [
            {key: name, "case_id": patient, **numbered, "role": fold[name]}
            for name, patient in patients.items()
            if name in fold
        ]
    return Rows(list(rows[0]), rows)
