"""Which patient each image or mask belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.core.tables import TABLE_SUFFIXES, read_table
from zoo.masks.reading import mask_stem

_ID_COLUMNS = ("image", "image_id", "id", "file", "filename", "name", "path")
_PATIENT_COLUMNS = ("case_id", "patient", "patient_id", "subject", "subject_id", "group")


def is_group_table(groups: PathLike) -> bool:
    """Whether `groups` names a table. Anything else is a pattern."""
    if not isinstance(groups, str):
        return True
    return groups.lower().removesuffix(".gz").endswith((*TABLE_SUFFIXES, ".json", ".jsonl"))


def patients_of(ids: Iterable[str], groups: PathLike | None) -> dict[str, str]:
    """The patient of each of `ids`.

    Args:
        ids: The names of images or masks, without their extensions.
        groups: A table with the columns `image` and `case_id`, or a regular expression that finds
            the patient in an id: its first group if it has one, and otherwise all that it matches.
            With None, each id is a patient.
    """
    names = list(ids)
    if groups is None:
        return {name: name for name in names}
    if not isinstance(groups, str | os.PathLike):
        raise ZooError("groups must be the path of a table, or a regular expression as text.")
    if is_group_table(groups):
        return _from_table(names, Path(groups))
    return _from_pattern(names, str(groups))


def _from_pattern(names: list[str], pattern: str) -> dict[str, str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ZooError(
            f"--groups '{pattern}' is neither a table nor a regular expression: {error}."
        ) from error
    matches = {name: compiled.search(name) for name in names}
    found = {name: match[min(compiled.groups, 1)] for name, match in matches.items() if match}
    if missing := [name for name in names if not found.get(name)]:
        raise ZooError(
            f"--groups '{pattern}' finds no patient in {listing(missing, 3)}. Give a regular "
            r"expression, such as '\d+' for the first number in a name, or a table."
        )
    return found


def _from_table(names: list[str], path: Path) -> dict[str, str]:
    table = read_table(path)
    remedy = "A table of groups has the columns image and case_id."
    id_at = table.require(*_ID_COLUMNS, remedy=remedy)
    patient_at = table.require(*_PATIENT_COLUMNS, remedy=remedy)
    listed: dict[str, set[str]] = defaultdict(set)
    for row in table.rows.values():
        # A table may give a file's path, with its extension, where an id has neither.
        written = row[id_at].replace("\\", "/")
        parts = PurePosixPath(mask_stem(written) or written).parts
        # A pasted no-break space must not make two patients of one.
        patient = " ".join(row[patient_at].split())
        for start in range(len(parts) if patient else 0):
            listed["/".join(parts[start:]).casefold()].add(patient)
    found = {
        name: listed.get(name.casefold()) or listed.get(name.rpartition("/")[2].casefold(), set())
        for name in names
    }
    if missing := [name for name in names if not found[name]]:
        raise ZooError(f"{path} gives no patient for {listing(missing, 3)}. Add a row for each.")
    if twice := [name for name in names if len(found[name]) > 1]:
        raise ZooError(f"{path} gives several patients for {listing(twice, 3)}. Keep one of them.")
    return {name: min(found[name]) for name in names}
