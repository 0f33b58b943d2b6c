"""Running the checks of a plugin's kind."""

import traceback
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo.core.errors import fault_list, first_line
from zoo.registry.build import find_choice
from zoo.testing.subject import Breach, Subject


def run_checks(
    name: str, *, kind: str | None = None, options: Mapping[str, Any] | None = None
) -> dict[str, str | None]:
    """What each check found wrong with an installed plugin, or None where it passed.

    Args:
        name: The plugin's name, or `distribution/name`.
        kind: Needed only if plugins of two kinds have that name.
        options: The options to build the plugin with.
    """
    entry, implied = find_choice(name, kind)
    subject = Subject(entry, entry.resolve_options({**(options or {}), **implied}))
    faults: dict[str, str | None] = {}
    for check in import_module(f"zoo.testing.{entry.kind}").CHECKS:
        title = check.__name__.replace("_", " ")
        try:
            faults[title] = check(subject)
        except Breach as breach:
            faults[title] = str(breach)
        except Exception as error:  # the plugin's own, of any kind
            place = _place(error, entry.load().__module__.partition(".")[0])
            faults[title] = f"{type(error).__name__}{place}: {first_line(error)}."
    return faults


def check_plugin(
    name: str, *, kind: str | None = None, options: Mapping[str, Any] | None = None
) -> None:
    """For a plugin's own tests: raises an AssertionError that lists every failed check.

    Args:
        name: The plugin's name, or `distribution/name`.
        kind: Needed only if plugins of two kinds have that name.
        options: The options to build the plugin with.
    """
    faults = run_checks(name, kind=kind, options=options)
    if failed := [f"{title}: {fault}" for title, fault in faults.items() if fault]:
        raise AssertionError(fault_list(f"'{name}' breaks its contract:", failed))


def _place(error: Exception, package: str) -> str:
    """The last line of the plugin's own package that the error passed through."""
    own = [
        f" at {Path(frame.f_code.co_filename).name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return own[-1] if own else ""
