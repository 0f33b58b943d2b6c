"""A MkDocs hook that puts each public name of `zoo` on a page, for mkdocstrings to describe."""

import ast
import inspect
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

import zoo

_INTRODUCTIONS = {
    "functions": "# Functions\n\nMost commands call one of these, with flags for keywords.",
    "results": "# Models and results\n\nThe functions return or raise these objects.",
    "extending": "# Classes for plugins\n\nA plugin subclasses one of these, and uses the rest. "
    "[The plugin guide](../plugins.md) shows how.",
}
_FOR_PLUGINS = ("zoo.contracts.", "zoo.inference.", "zoo.core.folders.fingerprints")
_FOR_FAMILIES = {
    "Card",
    "Experiment",
    "Family",
    "Findings",
    "ModelConfig",
    "Recipe",
    "Rehearsal",
    "Inheritance",
}


def on_files(files: Any, config: Any) -> Any:
    for name, text in pages().items():
        files.append(File.generated(config, f"reference/{name}.md", content=text))
    return files


def pages() -> dict[str, str]:
    entries: dict[str, list[str]] = {page: [] for page in _INTRODUCTIONS}
    for name, module in sorted(_public_names().items()):
        entries[_page_of(name, module)].append(_entry(f"zoo.{name}", f"{module}.{name}"))
    for name in zoo.testing.__all__:
        source = getattr(zoo.testing, name)
        entries["extending"].append(_entry(f"zoo.testing.{name}", f"{source.__module__}.{name}"))
    return {page: "\n\n".join([_INTRODUCTIONS[page], *entries[page]]) for page in entries}


def _public_names() -> dict[str, str]:
    """Each name that the package's stub exports, with the module that it is taken from."""
    stub = ast.parse(Path(zoo.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = (line for line in stub.body if isinstance(line, ast.ImportFrom) and line.module)
    return {alias.name: f"zoo.{line.module}" for line in imports for alias in line.names}


def _page_of(name: str, module: str) -> str:
    if module.startswith(_FOR_PLUGINS) or name in _FOR_FAMILIES:
        return "extending"
    return "functions" if inspect.isfunction(getattr(zoo, name)) else "results"


def _entry(public_name: str, source: str) -> str:
    return (
        f"::: {source}\n    options:\n      heading: {public_name}\n      toc_label: {public_name}"
    )
