"""The suite that a benchmark stores, from which a reader repeats it."""

import os
import platform
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, fault_list
from zoo.core.progress import log
from zoo.core.settings.recipes import Values
from zoo.core.settings.schema import leaves, map_leaves
from zoo.migrations.results import SUITE
from zoo.registry.code import BUILT_IN
from zoo.runs.benchmark.folders import Hashes
from zoo.runs.benchmark.planning import PlannedTask
from zoo.runs.benchmark.suite import Suite

_LIBRARIES = (BUILT_IN, "torch", "numpy", "scipy", "scikit-learn")


def resolve_suite(suite: Suite, tasks: Sequence[PlannedTask], out: Path, hashes: Hashes) -> Values:
    """The contents of suite.yaml. It names no other file of settings, and no whole path.

    Raises:
        ZooError: If the `suite` was itself stored, and its data are not those at hand.
    """
    root = suite.data
    recipes = [one for task in tasks for planned in task.methods for one in planned.prepared]
    paths = {
        Path(leaf): None
        for recipe in recipes
        for key, value in recipe.resolved().items()
        if key not in recipe.output_keys()
        for leaf in leaves(value)
        if isinstance(leaf, str | Path) and Path(leaf).is_absolute()
    }
    if lacking := [str(path) for path in paths if not path.exists()]:
        remedy = (
            f"Its paths start at {root}. Correct their names, or give another folder as --data."
        )
        raise ZooError(
            f"{fault_list('These files of the suite are not there:', lacking, 5)}\n{remedy}"
        )
    found = {_relative(path, root): hashes.of_path(path) for path in paths}
    stated = suite.hashes or {}
    if changed := [name for name in found if stated.get(name, found[name]) != found[name]]:
        raise ZooError(
            f"{fault_list('These are not the data with which the suite was stored:', changed, 10)}"
            "\nTo run it on them all the same, add --set hashes=null."
        )
    plugins = {plugin.distribution: plugin.version for one in recipes for plugin in one.plugins()}
    versions = {"python": platform.python_version()} | {one: version(one) for one in _LIBRARIES}
    versions |= plugins
    for name, stored in suite.versions.items():
        if versions.get(name, stored) != stored:
            log.warning(
                "The suite was stored with %s %s, and this is %s.", name, stored, versions[name]
            )
    methods = [one.model_dump(exclude_defaults=True) for one in suite.methods]
    values = {
        "format_version": SUITE.version,
        "data": _relative(root, out.resolve()),
        "tasks": {task.name: task.draft.values for task in tasks},
        "methods": [_for_tasks(method, suite) for method in methods if _for_tasks(method, suite)],
        **suite.model_dump(include={"reference", "seeds", "trials", "fractions", "figures"}),
    }
    portable: Values = map_leaves(partial(_portable, root=root), values)
    return portable | {"versions": versions, "hashes": found}


def _for_tasks(method: Values, suite: Suite) -> Values | None:
    """The `method` without the tasks that were left out. None if it was only for those."""
    if "tasks" not in method:
        return method
    tasks = [task for task in method["tasks"] if task in suite.tasks]
    return method | {"tasks": tasks} if tasks else None


def _portable(value: Any, root: Path) -> Any:
    if isinstance(value, str | Path) and Path(value).is_absolute() and Path(value).exists():
        return _relative(Path(value), root)
    return _relative(value, root) if isinstance(value, Path) else value


def _relative(path: Path, root: Path) -> str:
    """A path through a link under `root` keeps the link's name, which a reader's copy has too."""
    for link in root.iterdir() if root.is_dir() else ():
        if link.is_symlink() and path.is_relative_to(link.resolve()):
            return (link.name / path.relative_to(link.resolve())).as_posix()
    return Path(os.path.relpath(path, root)).as_posix()
