"""A run that an earlier release began, and what it needs to go on."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.core.settings.recipes import Values, as_read_back, read_yaml
from zoo.core.settings.schema import flatten
from zoo.migrations.encoders import is_midnight
from zoo.migrations.recipes import FORMER_DEFAULTS, read_recipe

# Version 1 let a run begin without these, where today's may ask for them. They may be
# added to its command, and the fingerprint of its data then shows whether its split was right.
PATIENT_KEYS = ("groups", "case_column")
# With both towers frozen, an image-text run had the same defaults as with trained ones.
_FORMER_FROZEN_DEFAULTS: Values = {"train.lr": 2e-5, "train.epochs": 10}
_OF_A_SEARCHED_METHOD = re.compile(r"search\.\w+\.\d+\.(train|search)\.")


def is_of_first_format(run: Path) -> bool:
    """Whether the run in this folder is still stored in version 1, whose splits had faults."""
    path = run / "recipe.yaml"
    return path.is_file() and read_yaml(path).get("format_version") == "1"


def with_searches_of(wanted: Values, stored: Values) -> Values:
    """The `stored` recipe of version 1, with what it did not say of a search.

    Of several searched methods, it kept only the first one's `train`, and one `search` for all.
    The command that resumes it says what each had. Both recipes are given by dotted key.
    """
    of_a_method = {key: wanted[key] for key in wanted if _OF_A_SEARCHED_METHOD.match(key)}
    if not of_a_method:
        return stored
    kept = {key: stored[key] for key in stored if key in wanted or not key.startswith("search.")}
    return kept | of_a_method


def kept_defaults(run: Path, given: Mapping[str, Any]) -> Values:
    """The former defaults that the run in this folder began with, by dotted key.

    Args:
        run: The folder, which need not hold a run.
        given: The recipe as the command gives it. A key that it has is left to it.
    """
    path = run / "recipe.yaml"
    if not (path.is_file() and (run / "checkpoints").is_dir()):
        return {}
    recipe = read_recipe(path)
    defaults = FORMER_DEFAULTS | {
        f"{key}.pooling": "cls"
        for key in given
        if is_midnight(given[key]) and is_midnight(recipe.get(key))
    }
    if recipe.get("freeze") == {"image": "1.0", "text": "1.0"}:
        defaults |= _FORMER_FROZEN_DEFAULTS
    stored, former = (flatten(as_read_back(values, path)) for values in (recipe, defaults))
    if stored.get("family") != given.get("family"):
        return {}
    kept = {key for key in former if key in stored and stored[key] == former[key]}
    values = {key: defaults[key] for key in sorted(kept - flatten(given).keys())}
    if "train.lr" in values and "search" in recipe and "search" not in given:
        values["search"] = recipe["search"]  # a method's own search leaves out a key that is given
    return values
