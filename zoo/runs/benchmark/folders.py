"""An entry's folder holds the work of one recipe, code and data. Any other is moved aside."""

import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from zoo.cohort.splits.leaks import check_split_rows
from zoo.core.errors import ZooError
from zoo.core.files import make_folder, read_json, write_json
from zoo.core.folders.claims import digest
from zoo.core.folders.finding import is_hidden
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.core.folders.output import earlier_folder
from zoo.core.progress import log
from zoo.core.settings.recipes import Values, as_read_back
from zoo.core.settings.schema import differences, flatten, map_leaves
from zoo.core.tables.table import write_table
from zoo.migrations.recipes import upgrade_recipe
from zoo.migrations.results import ENTRY_RECORD
from zoo.runs.benchmark.entry import Entry, named_splits
from zoo.runs.experiment import Experiment
from zoo.runs.recipe import Recipe
from zoo.runs.training.folder import mark_as_run
from zoo.runs.training.plugin_code import Code, changed_plugins

_RECORD, _PREPARED_FOR = "checkpoints/entry.json", "recipes.json"
_MAY_CHANGE = ("seeds", "caveat", "from_scratch")  # none bears on what one seed learns
_LONGEST_NAME = 60  # bytes


class Hashes:
    """Hashes the content of files and folders, each only once. Nothing under `out` counts."""

    def __init__(self, out: Path) -> None:
        self._out, self._known = out.resolve(), dict[Any, str]()

    def of_path(self, path: Path) -> str:
        if path not in self._known:
            self._known[path] = file_fingerprint(path) if path.is_file() else self._of_folder(path)
        return self._known[path]

    def of_data(self, experiment: Experiment) -> str:
        if experiment not in self._known:
            inputs, rows = sorted(experiment.input_record.items()), sorted(named_splits(experiment))
            self._known[experiment] = digest(f"{experiment.fingerprint} {inputs} {rows}")
        return self._known[experiment]

    def _of_folder(self, folder: Path) -> str:
        names = sorted(
            file.relative_to(folder).as_posix()
            for file in folder.rglob("*")
            if file.is_file() and not file.is_relative_to(self._out)
        )
        shown = (name for name in names if not any(map(_is_litter, name.split("/"))))
        return digest(str([(name, file_fingerprint(folder / name)) for name in shown]))


def _is_litter(name: str) -> bool:
    """Whether a system leaves such a file by itself, so that two copies of the data may differ."""
    return is_hidden(name) or name.startswith("~$") or name.lower() in ("thumbs.db", "desktop.ini")


def folder_name(label: str) -> str:
    """The `label` if it suits a folder, and otherwise what does of it, with its hash."""
    label = unicodedata.normalize("NFC", label)  # an accent may be typed apart from its letter
    kept = "".join(sign if _suits_a_folder(sign) else "/" for sign in label)
    safe = re.sub("/+", "-", kept).strip("-").encode()[:_LONGEST_NAME].decode(errors="ignore")
    return label if safe == label else f"{safe}-{digest(label)[:6]}".lstrip("-")


def _suits_a_folder(sign: str) -> bool:
    """Letters, their marks and digits do, in any script."""
    return sign in "_=-" or unicodedata.category(sign)[0] in "LMN"


class Home:
    """A benchmark's folder.

    Attributes:
        path: Its whole path.
        earlier: Where this call moves the work that is out of date.
        hashes: Those of the files that the benchmark reads.
    """

    def __init__(self, out: Path) -> None:
        self.path, self.hashes = out.resolve(), Hashes(out)

    @cached_property
    def earlier(self) -> Path:
        return earlier_folder(self.path)

    def entry_folder(self, task: str, method: str, fraction: float) -> Path:
        share = f"@{fraction}" if fraction < 1 else ""
        return self.path / "runs" / folder_name(task) / f"{folder_name(method)}{share}"

    def unused_folders(self, task: str, methods: Sequence[str], fraction: float) -> list[Path]:
        """Those of this `task` and `fraction` that hold the work of none of the `methods`."""
        used = [self.entry_folder(task, method, fraction) for method in methods]
        share, taken = used[0].name.partition("@")[2], [one for one in used if one.exists()]
        return [
            folder
            for folder in sorted(used[0].parent.glob("*"))
            if folder.name.partition("@")[2] == share
            and (folder / _RECORD).is_file()
            and not any(map(folder.samefile, taken))  # a system may ignore letter case
        ]

    def prepared_folder(self, task: str, recipes: Sequence[Recipe]) -> Path:
        """Where the data of these `recipes` are prepared. A folder that has them is used again."""
        # Features that were extracted for one encoder must never be taken for another's.
        keys = set(recipes[0].data_keys) - set(recipes[0].path_keys)
        distinct = {recipe.model_dump_json(include=keys): recipe for recipe in recipes}
        wanted = [recipe.resolved() for recipe in distinct.values()]
        parent = self.path / "prepared" / folder_name(task)
        for note in sorted(parent.glob(f"*/{_PREPARED_FOR}")):
            stored = read_json(note, "Delete it.")
            if _values_under(keys, stored, note) == _values_under(keys, wanted, note):
                return note.parent
        folder = parent / digest(json.dumps(sorted(distinct)))
        write_json(folder / _PREPARED_FOR, wanted)
        return folder


def open_entry(
    entry: Entry,
    whole: Experiment,
    values: Values,
    code: Code,
    home: Home,
    unused: Collection[Path],
) -> None:
    """Make the `entry`'s folder ready.

    Args:
        entry: It may have any number of seeds and trials, which only add to the folder.
        whole: Its data, with all of the training patients.
        values: Its recipe or its search, resolved.
        code: That of every plugin which it may use.
        home: The benchmark's folder.
        unused: The folders of its task and share that belong to no method of the suite.
    """
    recipe, folder, hashes = entry.recipes[0], entry.folder, home.hashes
    if not values.get("allow_leaks"):
        check_split_rows(whole.splits.rows)
    weights = {*recipe.plugin_keys, *recipe.data_keys} - set(recipe.path_keys)
    by_content = {
        key: map_leaves(partial(_by_content, hashes=hashes, has_weights=key in weights), value)
        for key, value in values.items()
        if key not in recipe.output_keys()
    }
    record = {"format_version": ENTRY_RECORD.version, "recipe": by_content, "seed": recipe.seed}
    record |= {"code": code, "data": hashes.of_data(whole)}
    if not folder.exists():
        _take_over(entry, record, unused)
    if (note := folder / _RECORD).is_file() and (changes := _changes(note, record)):
        aside = home.earlier / folder.relative_to(home.path)
        make_folder(aside.parent)
        folder.replace(aside)
        log.warning(
            "%s is trained anew, and its earlier work moves to %s. These have changed:\n%s",
            entry.name,
            aside,
            changes,
        )
    write_json(note, record)
    write_table(folder / "splits.csv", *whole.splits)
    if entry.fraction == 1 and not entry.trials:  # `zoo train` can then finish it as a run
        mark_as_run(folder, recipe.resolved(), whole, code)


def _take_over(entry: Entry, record: Values, unused: Collection[Path]) -> None:
    """Give the `entry` the work that it did under another label, since a label trains nothing."""
    for former in unused:
        # A record that cannot be read is another method's, and must not stop this one.
        with suppress(ZooError):
            if not _changes(former / _RECORD, record):
                former.replace(entry.folder)
                log.info("%s keeps the work of %s, whose recipe it has.", entry.name, former.name)
                return


def _changes(note: Path, now: Values) -> str:
    """An indented line for each way in which the record in `note` is not that of `now`."""
    before = ENTRY_RECORD.upgrade(read_json(note, "Delete its method's folder."), note)
    recipes = [_as_today(one["recipe"], note) for one in (before, now)]
    there, here = (
        {key: recipe[key] for key in recipe if key not in _MAY_CHANGE}
        | {"first seed": record["seed"]}
        for recipe, record in zip(recipes, (before, now), strict=True)
    )
    lines = differences(there, here, ("then", "now")).splitlines()
    lines += [f"  the code of the {one}" for one in changed_plugins(before["code"], now["code"])]
    if before["data"] != now["data"]:
        lines.append("  the data")
    return "\n".join(lines)


def _as_today(recipe: Values, path: Path) -> Values:
    """A resolved `recipe` of any release in today's format, with its values as text.

    The migrations take text, as they do from a run's YAML, and may add values of any type.
    """
    return as_read_back(upgrade_recipe(as_read_back(recipe, path), path), path)


def _values_under(keys: Collection[str], recipes: Sequence[Values], path: Path) -> set[str]:
    """For each of the `recipes`, one text of all the values that it sets under these `keys`."""
    texts = set()
    for recipe in recipes:
        today = _as_today(recipe, path)
        flat = flatten({key: today.get(key) for key in keys})
        texts.add(str(sorted(item for item in flat.items() if item[1] is not None)))
    return texts


def _by_content(value: Any, hashes: Hashes, *, has_weights: bool) -> Any:
    """The `value` or, for a path, its hash, so that it is the same wherever the data lie.

    A folder of cases needs none, since the hash of the data covers those that are used.
    """
    if not (isinstance(value, str | Path) and (path := Path(value)).is_absolute()):
        return value
    return hashes.of_path(path) if path.is_file() or (has_weights and path.is_dir()) else "folder"
