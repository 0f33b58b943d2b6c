"""Prints pip constraints that hold each dependency at its lower bound, for `make test-oldest`.

It runs before anything is installed, so it uses only the standard library.
"""

import re
import tomllib
from pathlib import Path


def lower_bounds(project_file: Path) -> list[str]:
    """Return `name==bound` for each dependency in `project_file`, a pyproject.toml."""
    project = tomllib.loads(project_file.read_text(encoding="utf-8"))["project"]
    # pip allows no extras in a constraint.
    return [re.sub(r"(\[.*\])?>=", "==", requirement) for requirement in project["dependencies"]]


if __name__ == "__main__":
    print(*lower_bounds(Path(__file__).parents[1] / "pyproject.toml"), sep="\n")
