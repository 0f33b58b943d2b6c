"""Flags that are made from the fields of settings."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import pytest
import typer
from typer.testing import CliRunner

import zoo
from scripts.reference.command_line import commands
from zoo.cli import app as zoo_app
from zoo.cli.recipe_flags import FAMILY_SETTINGS
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.core.settings.flags import Flag, InnerFlags, flagged_fields
from zoo.core.settings.schema import FullPath, Names, Schema
from zoo.families import find_family
from zoo.slides.records import Tiling
from zoo.slides.tiling.settings import CutSettings

COMMANDS = dict(commands())
RECIPES = [find_family(name).recipe for name in ("mil", "imagetext", "tiles", "segmentation")]


class Lens(Schema):
    power: Annotated[float, Flag("How much it enlarges.")] = 20
    maker: Annotated[str, Flag("Who made it.")] = ""


class Microscope(Schema):
    slots: Annotated[int | None, Flag("How many slides it holds.")] = 4
    stains: Annotated[Names, Flag("Those that it knows.")] = ()
    manual: Annotated[FullPath | None, Flag("Its manual.", spelling="--book")] = None
    light: Annotated[Literal["white", "blue"], Flag("Its lamp.")] = "white"
    focuses: Annotated[bool, Flag("Focus each tile.")] = True
    oil: Annotated[bool, Flag("Use oil.")] = False
    lens: Annotated[Lens, InnerFlags(("power",))] = Lens()
    serial: str = ""


def typed(*words):
    """The keywords that a command with the flags of `Microscope` gets, and Typer's result."""
    app, received = typer.Typer(), {}

    @app.command()
    @with_flags(flags_of(Microscope))
    def look(**settings):
        received.update(settings)

    return received, CliRunner().invoke(app, list(words))


def test_a_marked_field_is_a_flag_of_its_type():
    words = "--slots 0 --stains a,b --book m.pdf --light blue --no-focuses --oil --power 40"
    assert typed(*words.split())[0] == {
        "slots": 0,
        "stains": "a,b",
        "manual": Path("m.pdf"),
        "light": "blue",
        "focuses": False,
        "oil": True,
        "lens": {"power": 40.0},
    }
    for wrong in (["--slots", "few"], ["--light", "red"], ["--serial", "1"], ["--maker", "A"]):
        assert typed(*wrong)[1].exit_code == 2


def test_a_flag_that_is_not_typed_leaves_the_recipe_its_value():
    received, result = typed()
    assert result.exit_code == 0 and received == {}


def test_the_help_gives_the_fields_default():
    helps = {param.name: param.help for param in COMMANDS["zoo train"].params}
    assert "Default: transmil." in helps["aggregator"]
    assert "slide models; timm:resnet18.a1_in1k for image classifiers." in helps["encoder"]


@pytest.mark.parametrize("command", ["zoo train", "zoo tune"])
def test_the_help_groups_each_flag_under_the_families_that_have_its_key(command):
    params = {param.name: param for param in COMMANDS[command].params}
    for settings in FAMILY_SETTINGS:
        for setting in flagged_fields(settings):
            if setting.name == "fine_tune":
                continue
            key, param = setting.section or setting.name, params[setting.name]
            audience = re.search(
                r"(For|Also for) [^.]*(models|classifiers|segmenters)\.$", param.help
            )
            said = param.rich_help_panel + (audience[0] if audience else "")
            shown = [one for one in RECIPES if one.trains in said] or RECIPES
            assert shown == [one for one in RECIPES if key in one.model_fields], key


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_keeps_the_defaults_that_the_help_shows(recipe):
    (settings,) = (one for one in FAMILY_SETTINGS if issubclass(recipe, one))
    changed = [
        name
        for name, field in settings.model_fields.items()
        if recipe.model_fields[name].default != field.default
    ]
    assert changed == ["family"]


@pytest.mark.parametrize(("function", "schema"), [("extract", Tiling), ("cut_tiles", CutSettings)])
def test_a_function_has_the_defaults_that_the_help_shows(function, schema):
    keywords = inspect.signature(getattr(zoo, function)).parameters
    defaults = {one.name: keywords[one.name].default for one in flagged_fields(schema)}
    stated = {name: value for name, value in defaults.items() if value is not None}
    assert schema.parse(stated, "The defaults") == schema()


def test_help_and_list_import_nothing_heavy():
    program = (
        "import contextlib, sys, zoo.cli\n"
        "for words in (['--help'], ['train', '--help'], ['list']):\n"
        "    with contextlib.suppress(SystemExit): zoo.cli.main(words)\n"
        "sys.exit(sorted({'torch', 'ray', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--aggregator" in done.stdout and "transmil-camelyon16" in done.stdout


def test_training_help_starts_with_what_a_newcomer_needs():
    panels = {param.name: param.rich_help_panel for param in COMMANDS["zoo train"].params}
    titles = [title for title in dict.fromkeys(panels.values()) if isinstance(title, str)]
    assert titles[:3] == ["Start here", "For any model", "For slide models"]
    assert panels["target"] == panels["folds"] == "Start here"


@pytest.mark.parametrize("command", ["train", "predict", "pull", "search"])
def test_help_shows_no_python_list(command):
    result = CliRunner().invoke(zoo_app, [command, "--help"])
    assert result.exit_code == 0 and "list[" not in result.output


@pytest.mark.parametrize(
    "words",
    ["train --max-tiles 1.5", "train --slide-mpp x", "train --bag x", "evaluate m --top-k x"],
)
def test_a_value_of_the_wrong_type_is_refused_in_plain_words(words):
    result = CliRunner().invoke(zoo_app, [*words.split(), "--out", "unused"])
    assert result.exit_code == 2 and "Invalid value" in result.output
    assert "Input should" not in result.output
