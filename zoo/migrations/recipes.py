"""Recipes that `zoo` wrote: a run's `recipe.yaml` and a search's `best.yaml`.

YAML is read as text here, so a stored `false` or `1` is "false" or "1".
"""

import json
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path

from zoo.core.files import read_text
from zoo.core.settings.recipes import Values, read_yaml
from zoo.core.settings.schema import as_list
from zoo.migrations.encoders import name_midnights_pooling
from zoo.migrations.features import tissue_rule, tissue_rule_in
from zoo.migrations.stored_format import StoredFormat

# The keys that a recipe of version 1 may lack.
_ADDED_AFTER_1: dict[str, Values] = {
    "every family": {
        "seeds": 1,
        "from_scratch": True,  # it bears on no model, and an old run gains the comparison
        "tune.default_first": False,
        "tune.auto_folds": False,
        "tune.average": 1,
    },
    "mil": {
        "where": [],
        "target_kind": {"name": "classification"},
        "order": [],
        "calibration": False,
        "local_evidence": False,
        "bag": "slide",
        "freeze": False,
        "covariates": [],
        "tiling.skip_blurred": False,
        "tiling.icc": False,
        "tiling.enlarge": False,
    },
    "imagetext": {"calibration": False, "where": [], "allow_leaks": False},
    "tiles": {
        "calibration": False,
        "where": [],
        "report_by": [],
        "order": [],
        "freeze": False,
        "augment.jitter": False,
        "split.column": "split",
        "split.grow": True,
    },
    "segmentation": {
        "where": [],
        "ignored_classes": [],
        "freeze": False,
        "image.field_rule": "brightness",
        "augment.rims": 0.0,
    },
}

# Each dotted key whose default has changed, with the default that it had. A run that began with
# that value keeps it, unless the command gives another, so the same command still resumes it.
FORMER_DEFAULTS: Values = {
    "calibration": False,
    "tiling.tissue": "colour",
    "tiling.mpp": 0.5,
    "tiling.tile_size": 256,
    "image.field_rule": "brightness",
    "split.grow": False,
    "tune.default_first": False,
    "tune.auto_folds": False,
    "tune.average": 1,
}

# Every recipe of a slide model that zoo wrote has these, and hardly any that a person wrote.
_ALWAYS_STORED = {"caveat", "seed", "folds", "fold_by", "allow_leaks", "split", "standardize"}


def _name_tissue_rule(recipe: Values, path: Path) -> None:
    """Write out the rule that `auto` stood for.

    That was `colour` in the first release, which had no `skip_blurred`. In the second it was
    `texture`, unless the run went on with work that was begun with `colour`.
    """
    tiling = recipe.get("tiling") or {}
    if _is_complete(recipe) and tiling.get("tissue") == "auto":
        was_colour = "skip_blurred" not in tiling or _has_colour_work(recipe, path.parent)
        tiling["tissue"] = "colour" if was_colour else "texture"


def _has_colour_work(recipe: Values, run: Path) -> bool:
    """Whether the run's model or, before it has one, its features were made with `colour`."""
    for path in (*run.glob("model/config.json"), *run.glob("*/model/config.json")):
        config = json.loads(read_text(path))
        return tissue_rule(config, path) == "colour"
    return tissue_rule_in(run / (recipe.get("features") or "features")) == "colour"


def _keep_supplied_split(recipe: Values, path: Path) -> None:
    """The first release left out every slide that a supplied split lacked."""
    if _is_complete(recipe) and recipe["family"] == "mil" and "split" in recipe:
        recipe["split"].setdefault("grow", not recipe.get("splits"))


def _write_out_keys(added: Mapping[str, Values], recipe: Values, path: Path) -> None:
    """`added` has, by family, each new dotted key with the value that an older run had.

    A key whose value was None needs no entry. One in a section that the recipe lacks is left out.
    """
    if not _is_complete(recipe):
        return
    # The first release named no family, and had two.
    family = recipe.setdefault("family", "imagetext" if "objective" in recipe else "mil")
    for key, value in (added.get("every family", {}) | added.get(family, {})).items():
        *sections, name = key.split(".")
        section = recipe
        for part in sections:
            section = section.get(part) or {}
        section.setdefault(name, deepcopy(value))


def _spell_out_conditions(recipe: Values, path: Path) -> None:
    """A source of an image-text model had its `where` as the values of each column."""
    if _is_complete(recipe):
        for source in recipe.get("sources", ()):
            if isinstance(where := source.get("where"), dict):
                pairs = ((column, value) for column in where for value in as_list(where[column]))
                source["where"] = [f"{column}={value}" for column, value in pairs]


def _join_reference_classes(recipe: Values, path: Path) -> None:
    """A segmenter had one class, which all the values that were listed made up together."""
    if _is_complete(recipe) and (listed := recipe.get("reference_classes")):
        values = dict.fromkeys(map(str, as_list(listed)))
        recipe["reference_classes"] = ["any" if "any" in values else "+".join(values)]


def _list_compared_methods(recipe: Values, path: Path) -> None:
    """A comparison's recipe named no method. Each one is in the recipe of a subfolder."""
    if not recipe.keys() >= _ALWAYS_STORED or recipe.keys() & {"aggregator", "train"}:
        return
    run = path.parent
    files = sorted(run.glob("*/recipe.yaml")) if (run / "splits.csv").is_file() else []
    names = [file.parent.name for file in files]
    if (run / "metrics.json").is_file():  # it names those of the last command, in their order
        compared = json.loads(read_text(run / "metrics.json")).get("aggregators", names)
        names = [name for name in compared if name in names]
    recipes = {name: read_yaml(run / name / "recipe.yaml") for name in names}
    # A copy of the file has no subfolders. Its empty list is refused, and never means the default.
    recipe["aggregator"] = [
        own["aggregator"] | {"train": own["train"], "label": name} for name, own in recipes.items()
    ]


def _write_out_budget(recipe: Values, path: Path) -> None:
    """A search's recipe did not say how many trials it ran. A finished one has them on record."""
    state = path.parent / "trials" / "state.json"
    is_finished = state.is_file() and (path.parent / "metrics.json").is_file()
    if _is_complete(recipe) and "tune" in recipe and is_finished:
        recipe["tune"].setdefault("trials", len(json.loads(read_text(state))["trials"]))


def _is_complete(recipe: Values) -> bool:
    """Whether zoo wrote it, with every key. A key that a person leaves out has today's default."""
    return "caveat" in recipe


RECIPE = StoredFormat(
    {
        1: [
            _name_tissue_rule,
            partial(_write_out_keys, _ADDED_AFTER_1),
            _keep_supplied_split,
            _list_compared_methods,
            _write_out_budget,
            _spell_out_conditions,
            _join_reference_classes,
            name_midnights_pooling,
        ]
    }
)


def upgrade_recipe(recipe: Values, path: Path) -> Values:
    """The `recipe` in today's format. One with no version was written by hand, for today."""
    version = str(recipe.get("format_version"))
    if not version.isdigit():
        return recipe
    return RECIPE.upgrade(recipe | {"format_version": int(version)}, path)


def read_recipe(path: Path) -> Values:
    """The recipe in the YAML file at `path`, in today's format."""
    return upgrade_recipe(read_yaml(path), path)
