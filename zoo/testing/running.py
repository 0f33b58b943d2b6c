"""Running the checks of a plugin's kind."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from zoo.core.errors import fault_list, first_line
from zoo.registry.build import find_choice
from zoo.testing.pretend_gpu import pretend_gpu_process
from zoo.testing.subject import Breach, Subject


def run_checks(
    name: str,
    *,
    kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    pretend_gpu: bool = False,
) -> dict[str, str | None]:
    """What each check found wrong with an installed plugin, or None where it passed.

    Args:
        name: The plugin's name, or `distribution/name`.
        kind: Needed only if plugins of two kinds have that name.
        options: The options to build the plugin with.
        pretend_gpu: Also run it on a pretend CUDA device. That starts a second process, so a
            script needs `if __name__ == "__main__":` around the call.
    """
    entry, implied = find_choice(name, kind)
    subject = Subject(entry, entry.resolve_options({**(options or {}), **implied}))
    checks = import_module(f"zoo.testing.{entry.kind}")
    faults = find_faults(subject, checks.CHECKS)
    if pretend_gpu and checks.GPU_CHECKS:
        with pretend_gpu_process() as process:
            faults |= process.submit(find_faults, subject, checks.GPU_CHECKS).result()
    return faults


def find_faults(
    subject: Subject, checks: Iterable[Callable[[Subject], None]]
) -> dict[str, str | None]:
    """What each of the `checks` found wrong with `subject`, or None where it passed."""
    faults: dict[str, str | None] = {}
    for check in checks:
        title = check.__name__.replace("_", " ")
        try:
            check(subject)
            faults[title] = None
        except Breach as breach:
            faults[title] = str(breach)
        except Exception as error:  # the plugin's own, of any kind
            place = _place(error, subject.entry.load().__module__.partition(".")[0])
            faults[title] = f"{type(error).__name__}{place}: {first_line(error)}."
    return faults


def check_plugin(
    name: str,
    *,
    kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    pretend_gpu: bool = False,
) -> None:
    """For a plugin's own tests: raises an AssertionError that lists every failed check.

    Args:
        name: The plugin's name, or `distribution/name`.
        kind: Needed only if plugins of two kinds have that name.
        options: The options to build the plugin with.
        pretend_gpu: Also run it on a pretend CUDA device. That starts a second process, so a
            script needs `if __name__ == "__main__":` around the call.
    """
    faults = run_checks(name, kind=kind, options=options, pretend_gpu=pretend_gpu)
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
