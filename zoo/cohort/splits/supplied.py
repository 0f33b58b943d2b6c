"""Splits that the user supplies: the files of CLAM, TransMIL and zoo."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

from zoo.cohort.splits.roles import ROLE_WORDS, Fold, read_role
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.tables.matching import Matcher, without_extensions
from zoo.core.tables.table import Table, read_table, without_point

_FILE_NAME = re.compile(r"(?:splits_|fold)(\d+)\.csv", re.IGNORECASE)
_SLIDE_COLUMNS = ("slide_id", "filename", "slide", "image", "bag_name")


def read_folds(path: Path, slide_ids: Collection[str], will_grow: bool = False) -> list[Fold]:
    """The folds in a file, or in a folder of `splits_K.csv` or `foldK.csv`, for these slides.

    The slides that it lacks are listed as left out, unless the split `will_grow`.
    """
    named: dict[tuple[Path, str], Fold] = defaultdict(dict)
    matcher = Matcher(slide_ids)
    for file in _files(path):
        entries = list(_entries(read_table(file)))
        known = matcher.find_all(text for _, text, _ in entries)
        for fold, text, role in entries:
            slide_id = known.get(text) or without_extensions(text)
            if (other := named[file, fold].setdefault(slide_id, role)) != role:
                raise ZooError(f"{file} has '{slide_id}' in both {other} and {role}. Keep one.")
    everyone = set().union(*named.values())
    if not everyone & set(slide_ids):
        raise ZooError(
            f"No id in {path} ({listing(sorted(everyone), 3)}) is that of a labelled slide "
            f"or image ({listing(slide_ids, 3)})."
        )
    for what, ids in (
        ("no file or no label", everyone.difference(slide_ids)),
        ("no place in the split", set() if will_grow else set(slide_ids) - everyone),
    ):
        if ids:
            log.warning("Left out, with %s (%d): %s.", what, len(ids), listing(sorted(ids)))
    return [{name: fold[name] for name in slide_ids if name in fold} for fold in named.values()]


def earlier_patients(path: Path) -> dict[str, tuple[str, ...]]:
    """Each patient's role in each fold, if `path` is a run's splits.csv. Otherwise it is empty."""
    if path.is_dir():
        return {}
    table = read_table(path)
    slide, patient, fold, role = map(table.find, ("slide_id", "case_id", "fold", "role"))
    if slide is None or patient is None or fold is None or role is None:
        return {}
    entries, roles = list(_row_entries(table, slide, role, fold)), defaultdict[str, Fold](dict)
    for row, (name, _, given) in zip(table.rows.values(), entries, strict=True):
        roles[row[patient]][name] = given
    folds = dict.fromkeys(name for name, _, _ in entries)
    return {patient: tuple(own.get(name, "") for name in folds) for patient, own in roles.items()}


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    numbered = ((_FILE_NAME.fullmatch(file.name), file) for file in path.iterdir())
    if files := sorted((int(match[1]), file) for match, file in numbered if match):
        return [file for _, file in files]
    raise ZooError(f"{path} holds no file named like splits_0.csv or fold0.csv.")


def _entries(table: Table) -> Iterator[tuple[str, str, str]]:
    """(fold, slide, role) for each slide that a table names."""
    role_column, fold_column = table.find("role", "split"), table.find("fold")
    if role_column is not None:  # a row for each slide
        slide = table.require(*_SLIDE_COLUMNS, remedy="It names each row's slide or image.")
        yield from _row_entries(table, slide, role_column, fold_column)
        return
    table.require("train", "training", remedy="A split has the columns train, val and test.")
    columns = {
        at: role for name, role in ROLE_WORDS.items() if (at := table.find(name)) is not None
    }
    others = (at for at in range(len(table.columns)) if at not in columns)
    named = table.find(*_SLIDE_COLUMNS)
    slide = next(others, 0) if named is None else named
    for row in table.rows.values():
        for position, role in columns.items():
            cell = row[position]
            if cell.lower() == "true":  # CLAM's splits_K_bool.csv
                yield "", row[slide], role
            elif cell and cell.lower() != "false":
                yield "", cell, role


def _row_entries(
    table: Table, slide: int, role: int, fold: int | None
) -> Iterable[tuple[str, str, str]]:
    """The entries of a table with a row for each slide, and these columns."""
    entries = {}
    for number, row in table.rows.items():
        name = "" if fold is None else without_point(normalize("NFKC", row[fold]))
        entries[number] = name, row[slide], read_role(row[role], f"{table.path}, row {number}")
    sizes = Counter(name for name, _, _ in entries.values())
    trained = {name for name, _, given in entries.values() if given == "train"}
    for number, (name, _, _) in entries.items():
        if len(sizes) > 1 and (sizes[name] == 1 or name not in trained):
            raise ZooError(
                f"{table.path}, row {number}: the fold '{name}' has no other slide to train on. "
                "Give each row its fold, and list every slide of each fold."
            )
    return entries.values()
