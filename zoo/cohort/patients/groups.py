"""`--groups`: the table or the pattern by which the user names the patients."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from zoo.cohort.patients.id_words import is_collection, is_visit
from zoo.cohort.patients.patient_columns import PATIENT_COLUMNS
from zoo.core.errors import ZooError, listing
from zoo.core.settings.recipes import Values, located
from zoo.core.tables.cells import BLANKS
from zoo.core.tables.matching import Matcher
from zoo.core.tables.table import TABLE_SUFFIXES, TableLike, is_frame, read_table

_ID_COLUMNS = (
    *("image", "image_id", "slide_id", "id", "file"),
    *("filename", "name", "path", "slide", "tile"),
)


def is_one_a_file(groups: TableLike | None) -> bool:
    """Whether `groups` declares that each file is its own patient."""
    return isinstance(groups, str) and groups.lower() == "none"


def is_group_table(groups: TableLike) -> bool:
    """Whether `groups` is or names a table. Any other text is a pattern."""
    if not isinstance(groups, str):
        return True
    return groups.lower().removesuffix(".gz").endswith((*TABLE_SUFFIXES, ".json", ".jsonl"))


def check_case_column(case_column: str | None, groups: TableLike | None) -> None:
    """Refuse a `case_column` where `groups` is the only table that could have it, and is none."""
    if case_column and (groups is None or not is_group_table(groups)):
        raise ZooError(f"--case-column {case_column} names a column. Give its table to --groups.")


def locate_groups(values: Values, folder: Path) -> None:
    """Make the path of a table of groups in a recipe's `values` start at the recipe's `folder`."""
    if isinstance(groups := values.get("groups"), str) and is_group_table(groups):
        values["groups"] = located(groups, folder)


def _with_whole_path(given: Any) -> Any:
    """A table by its whole path, so that a run resumes from any directory; a pattern as it is."""
    is_table = isinstance(given, str | Path) and is_group_table(given)
    return str(Path(given).expanduser().resolve()) if is_table else given


Groups = Annotated[str | None, BeforeValidator(_with_whole_path)]  # the key `groups` of a recipe


def read_groups(
    ids: Sequence[str], groups: TableLike, case_column: str | None, classes: Iterable[str] = ()
) -> dict[str, str]:
    """The patient of each of `ids`.

    Args:
        ids: The files' names without extensions, after any subfolders.
        groups: A table of files and patients, or a regular expression that finds the patient in
            an id: its first group if it has one, and otherwise all that it matches.
        case_column: The table's column of patients, if it has no usual name.
        classes: The names of subfolders that stand for labels, in which a pattern does not look.
    """
    if not (isinstance(groups, str | os.PathLike) or is_frame(groups)):
        raise ZooError("groups must be the path of a table, or a regular expression as text.")
    if is_group_table(groups):
        return _from_table(ids, groups, case_column)
    return _from_pattern(ids, str(groups), set(classes))


def _from_pattern(ids: Sequence[str], pattern: str, classes: set[str]) -> dict[str, str]:
    """A pattern with a slash reads the whole id. Any other reads the name or else the folders."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ZooError(
            f"--groups '{pattern}' is neither a table nor a regular expression: {error}."
        ) from error
    found = _search(compiled, {name: name for name in ids})
    if "/" not in pattern:
        in_names = _search(compiled, {name: name.rpartition("/")[2] for name in ids})
        in_folders = _search(compiled, {name: _telling_folders(name, classes) for name in ids})
        if len(set(in_folders.values())) > 1:
            _check_is_unambiguous(compiled, in_names, in_folders)
            found |= in_names | in_folders
        else:
            found |= in_names
    if missing := [name for name in ids if name not in found]:
        raise ZooError(
            f"--groups '{pattern}' finds no patient in {listing(missing, 3)}. Give a regular "
            r"expression, such as '\d+' for the first number in a name, or a table."
        )
    return {name: found[name] for name in ids}


def _search(pattern: re.Pattern[str], texts: Mapping[str, str]) -> dict[str, str]:
    """What `pattern` finds in each id's text, for the ids in which it finds something."""
    matches = {name: pattern.search(text) for name, text in texts.items()}
    group = min(pattern.groups, 1)
    return {name: match[group] for name, match in matches.items() if match and match[group]}


def _telling_folders(name: str, classes: set[str]) -> str:
    """An id's folders, without those that plainly name no patient."""
    return "/".join(
        folder
        for folder in name.split("/")[:-1]
        if not (folder in classes or is_collection(folder) or is_visit(folder))
    )


def _check_is_unambiguous(
    pattern: re.Pattern[str], in_names: Mapping[str, str], in_folders: Mapping[str, str]
) -> None:
    for name, of_folder in in_folders.items():
        if in_names.get(name, of_folder) != of_folder:
            core = pattern.pattern.removeprefix("^")
            core = f"(?:{core})" if pattern.groups else f"({core})"
            raise ZooError(
                f"--groups '{pattern.pattern}' finds two patients in {name}: {of_folder} in the "
                f"folder and {in_names[name]} in the file's name. Write --groups '{core}.*/' for "
                f"the folder, or --groups '.*/.*?{core}' for the name."
            )


def _from_table(ids: Sequence[str], source: TableLike, case_column: str | None) -> dict[str, str]:
    table = read_table(source)
    remedy = "A table of groups has the columns image or slide_id, and case_id or --case-column."
    id_at = table.require(*_ID_COLUMNS, remedy=remedy)
    patient_at = table.find(case_column) if case_column else table.find(*PATIENT_COLUMNS, "group")
    if patient_at is None:
        patient_at = table.require(case_column or "case_id", remedy=remedy)
    meant = Matcher(ids).find_all(row[id_at] for row in table.rows.values())
    found = defaultdict[str, set[str]](set)
    for row in table.rows.values():
        # A pasted no-break space must not make two patients of one.
        patient = " ".join(row[patient_at].split())
        if row[id_at] in meant and patient.lower() not in BLANKS:
            found[meant[row[id_at]]].add(patient)
    if missing := [name for name in ids if not found[name]]:
        raise ZooError(
            f"{table.path} gives no patient for {listing(missing, 3)}. Add a row for each."
        )
    if twice := [name for name in ids if len(found[name]) > 1]:
        raise ZooError(
            f"{table.path} gives several patients for {listing(twice, 3)}. Keep one of them."
        )
    return {name: min(found[name]) for name in ids}
