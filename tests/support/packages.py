"""Installed packages of plugins: the project's own, and those that a test writes."""

from importlib import invalidate_caches

import zoo

BUILT_IN = [
    entry
    for entry in zoo.list_plugins()
    if entry.distribution == "medzoo" and entry.kind != "encoder"
]
POOL = '''"""A method."""
from zoo_mil.mean import MeanPool
from .parts import SCALE

class Pool(MeanPool):
    """It pools."""

    def scale(self):
        from edited import late
        return SCALE * late.weight()  # both lie elsewhere
'''
FILES = {
    "__init__.py": '__version__ = "1.0"\n',
    "pool.py": POOL,
    "parts.py": "SCALE = 2\nUNUSED = 3\n",
    "late.py": "def weight():\n    return 1\n",
    "hue.py": "from tests.support.labs.lab import ColourEncoder\n"
    "class Hue(ColourEncoder):\n    shift = 1\n",
    "other.py": "X = 1\n",
}


def write_package(site, name, entry_points):
    """The metadata that pip would leave for an installed package."""
    metadata = site / f"{name}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(entry_points)
    invalidate_caches()
