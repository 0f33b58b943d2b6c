"""Encoders whose defaults have changed, in feature files, models and recipes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from zoo.core.settings.recipes import Values


def name_midnights_pooling(stored: Values, path: Path) -> None:
    """Write out the pooling that was stored as `auto`, when that was the class token alone."""
    for section in _sections(stored):
        options = section.get("options", section)  # a recipe has them beside the name
        if is_midnight(section) and options.get("pooling") == "auto":
            options["pooling"] = "cls"


def is_midnight(choice: Any) -> bool:
    """Whether a plugin's record, or its section of a recipe, names the preset `midnight`."""
    if not isinstance(choice, Mapping) or choice.get("distribution", "medzoo") != "medzoo":
        return False
    return str(choice.get("name")).removeprefix("medzoo/").partition(":")[0] == "midnight"


def _sections(values: Any) -> Iterator[Values]:
    if isinstance(values, dict):
        yield values
        values = list(values.values())
    for inner in values if isinstance(values, list) else ():
        yield from _sections(inner)
