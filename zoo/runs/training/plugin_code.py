"""A run's record of its plugins' code, so that it never mixes the work of two versions."""

import json
from collections.abc import Iterable
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import read_text, write_json
from zoo.registry.code import BUILT_IN, code_hashes
from zoo.registry.installed import entry_points, name_and_version
from zoo.registry.plugins import FAMILY_GROUP
from zoo.runs.recipe import Recipe

_FILE = "checkpoints/code.json"

Code = dict[str, dict[str, Any]]  # by a plugin's title, its package and the hashes of its modules


def read_code(recipes: Iterable[Recipe], *, without: str = "") -> Code:
    """The code of the `recipes`' plugins as it now is, and that of their family if it is one.

    Args:
        recipes: All that the run may train.
        without: The key that a comparison varies, as each method's folder has its own record.
    """
    points: dict[str, EntryPoint] = {}
    # A search has many recipes, which mostly differ in numbers alone.
    distinct = {one.model_dump_json(include=set(one.plugin_keys)): one for one in recipes}
    for recipe in distinct.values():
        method_kind = recipe.plugin_keys.get(without)
        for entry in recipe.used_plugins():
            if entry.kind != method_kind:
                points[f"{entry.kind} '{entry.full_name}'"] = entry.entry_point
        for point in entry_points(FAMILY_GROUP):
            if point.name == recipe.family:
                points[f"family '{point.name}'"] = point
    code = {}
    for title, point in points.items():
        point.load()
        package, version = name_and_version(point.dist) if point.dist else ("", "")
        code[title] = {"package": package, "version": version, "modules": code_hashes(point)}
    return code


def check_code(out: Path, code: Code) -> None:
    """Refuse to go on with the run in `out`, if it holds work that other code did."""
    if not (file := out / _FILE).is_file():
        return
    try:
        stored = json.loads(read_text(file))
        changed = {title: _changed(stored[title], code[title]) for title in code if title in stored}
    except (ValueError, KeyError, TypeError) as error:
        raise ZooError(f"{file} is damaged. Delete it, and it is written again.") from error
    faults = [f"The {title}, in {listing(found)}." for title, found in changed.items() if found]
    if faults and _holds_work(out):
        heading = f"A plugin's code has changed since the run in {out} began:"
        raise ZooError(
            f"{fault_list(heading, faults)}\n"
            "The run keeps all that it has. Train the new code in another --out, or restore the "
            f"old code to resume. If the change cannot affect training, delete {file}."
        )


def record_code(out: Path, code: Code) -> None:
    write_json(out / _FILE, code)


def changed_plugins(before: Code, now: Code) -> list[str]:
    """The titles of those whose code differs, or that one side alone has from another package."""
    both = before | now
    return [
        title
        for title in both
        if (
            _changed(before[title], now[title])
            if title in before and title in now
            else both[title]["package"] != BUILT_IN
        )
    ]


def _changed(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The modules that differ. A new release of zoo answers for its own plugins' runs."""
    if now["package"] == BUILT_IN and now["version"] != before["version"]:
        return []
    return sorted({name for name, _ in before["modules"].items() ^ now["modules"].items()})


def _holds_work(out: Path) -> bool:
    """A run that failed before it kept anything may start again with the mended code."""
    kept = (
        "model/config.json",
        "*/model/config.json",
        "**/checkpoints/**/*.pt",
        "features/**/*.h5",
        "features/**/*.npz",
    )
    return any(any(out.glob(pattern)) for pattern in kept)
