"""An entry's folder holds the work of one recipe, code and data. Any other is moved aside."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.cohort.splits.leaks import check_split_rows
from zoo.core.files import make_folder, read_text, write_text
from zoo.core.folders.claims import digest
from zoo.core.folders.finding import is_hidden
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.core.folders.output import earlier_folder
from zoo.core.progress import log
from zoo.core.settings.recipes import Values, write_yaml
from zoo.core.tables.table import write_table
from zoo.runs.benchmark.entry import Entry
from zoo.runs.experiment import Experiment
from zoo.runs.training.plugin_code import Code, record_code
from zoo.store.folder import DATA_NOTE

_IDENTITY = "checkpoints/entry.sha256"
_LONGEST_NAME = 60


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
            inputs, rows = sorted(experiment.input_record.items()), experiment.splits.rows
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
    safe = re.sub(r"[^A-Za-z0-9_=-]+", "-", label).strip("-")[:_LONGEST_NAME]
    return label if safe == label else f"{safe}-{digest(label)[:6]}".lstrip("-")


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


def open_entry(entry: Entry, whole: Experiment, values: Values, code: Code, home: Home) -> None:
    """Make the `entry`'s folder ready.

    Args:
        entry: It may have any number of seeds and trials, which only add to the folder.
        whole: Its data, with all of the training patients.
        values: Its recipe or its search, resolved.
        code: That of every plugin which it may use.
        home: The benchmark's folder.
    """
    recipe, folder, hashes = entry.recipes[0], entry.folder, home.hashes
    if not values.get("allow_leaks"):
        check_split_rows(whole.splits.rows)
    weights = {*recipe.plugin_keys, *recipe.data_keys} - set(recipe.path_keys)
    binding = {
        key: _by_content(value, hashes, has_weights=key in weights)
        for key, value in values.items()
        if key not in ("seeds", "format_version", "caveat", *recipe.output_keys())
        and value is not None
    }
    modules = {title: plugin["modules"] for title, plugin in code.items()}
    parts = [binding, recipe.seed, modules, hashes.of_data(whole)]
    identity, note = digest(json.dumps(parts, sort_keys=True, default=str)), folder / _IDENTITY
    if note.is_file() and read_text(note) != identity:
        aside = home.earlier / folder.relative_to(home.path)
        make_folder(aside.parent)
        folder.replace(aside)
        log.warning(
            "The recipe, code or data of %s have changed, so it is trained anew. Its earlier work "
            "moves to %s.",
            entry.name,
            aside,
        )
    write_text(note, identity)
    write_table(folder / "splits.csv", *whole.splits)
    if entry.fraction == 1 and not entry.trials:  # `zoo train` can then finish it as a run
        write_yaml(folder / "recipe.yaml", recipe.resolved())
        write_text(folder / DATA_NOTE, whole.fingerprint)
        record_code(folder, code)


def _by_content(value: Any, hashes: Hashes, *, has_weights: bool) -> Any:
    """The `value` with hashes for its paths, so that it is the same wherever the data lie.

    A folder of cases needs none, since the hash of the data covers those that are used.
    """
    if isinstance(value, Mapping):
        return {key: _by_content(value[key], hashes, has_weights=has_weights) for key in value}
    if isinstance(value, list | tuple):
        return [_by_content(item, hashes, has_weights=has_weights) for item in value]
    if not (isinstance(value, str | Path) and (path := Path(value)).is_absolute()):
        return value
    return hashes.of_path(path) if path.is_file() or (has_weights and path.is_dir()) else "folder"
