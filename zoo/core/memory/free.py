"""How much more memory this process may take on Linux, within a container's or a job's limit."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Layout(NamedTuple):
    """Where one version of control groups states its limits."""

    controller: str  # as /proc/self/cgroup names it; it is also the folder of the groups
    limits: tuple[str, ...]
    usage: str
    cached: tuple[str, ...]  # the lines of memory.stat that count what the kernel can take back


_LAYOUTS = (
    _Layout("", ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")),
    _Layout(
        "memory",
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def free_memory(root: Path = Path("/")) -> int:
    """The free bytes, under the tightest limit of this process's control groups.

    Args:
        root: The folder that holds `proc` and `sys`.
    """
    [kilobytes] = re.findall(r"MemAvailable:\s*(\d+)", (root / "proc/meminfo").read_text())
    free = 1024 * int(kilobytes)
    for layout, group in _groups(root):
        for name in layout.limits:
            # A group with no limit lacks the file, or has the word "max" in it.
            with suppress(OSError, ValueError):
                free = min(free, int((group / name).read_text()) - _used(layout, group))
    return max(0, free)


def _groups(root: Path) -> Iterator[tuple[_Layout, Path]]:
    """This process's groups and their parents. SLURM limits a parent, and Docker the top."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for layout in _LAYOUTS:
            if layout.controller in controllers.split(","):
                for group in (own, *own.parents):
                    yield layout, root / "sys/fs/cgroup" / layout.controller / group


def _used(layout: _Layout, group: Path) -> int:
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = sum(int(counts.get(name, 0)) for name in layout.cached)
    return int((group / layout.usage).read_text()) - cached
