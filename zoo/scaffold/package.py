"""Filling in the templates."""

import re
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from zoo.contracts.plugin import CONTRACT_VERSION
from zoo.core.errors import ZooError
from zoo.core.files import write_text
from zoo.registry.plugins import group_of, list_plugins

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")


def write_package(name: str, kind: str, out: Path) -> Path:
    """Returns the file that holds the plugin."""
    if not _NAME.fullmatch(name) or name == "all":
        raise ZooError(
            f"A plugin cannot be called '{name}'. Start with a letter, and use lower-case letters, "
            "digits and hyphens."
        )
    if taken := [entry for entry in list_plugins(kind) if entry.name == name]:
        raise ZooError(
            f"{taken[0].distribution} already has the {kind} '{name}'. Use another name."
        )
    words = re.split("[-_]", name)
    module = "_".join(["medzoo", *words])
    values = {
        "name": name,
        "kind": kind,
        "group": group_of(kind),
        "column": "_".join(words),
        "module": module,
        "distribution": module.replace("_", "-"),
        "class_name": "".join(map(str.capitalize, [*words, kind])),
        "contract_version": CONTRACT_VERSION,
        "medzoo_version": version("medzoo"),
    }
    code = out / "src" / module / "__init__.py"
    files = {
        out / "pyproject.toml": "pyproject.toml",
        out / "README.md": "README.md",
        code: f"{kind}.py",
        out / "tests" / f"test_{values['column']}.py": "test.py",
    }
    if present := [file for file in files if file.exists()]:
        raise ZooError(f"{present[0]} exists already. Use another --out.")
    templates = Environment(
        loader=PackageLoader("zoo.scaffold"), undefined=StrictUndefined, keep_trailing_newline=True
    )
    for file, template in files.items():
        write_text(file, templates.get_template(f"{template}.jinja").render(values))
    return code
