"""`zoo search` and `zoo calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson
from zoo.cli.output import print_json, print_table
from zoo.cli.recipe_flags import (
    DEVICE_FLAG,
)
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.core.settings.recipes import parse_assignments
from zoo.imagetext.data.settings import DataSettings


@with_flags(DEVICE_FLAG)
def search(
    model: options.Model,
    stored: Annotated[
        list[Path],
        Argument(help="Feature files or their folders, or the --out of predict or embed."),
    ],
    text: Annotated[list[str] | None, Option(help="A sentence to look for. Repeatable.")] = None,
    image: Annotated[list[Path] | None, Option(help="An example image. Repeatable.")] = None,
    top: Annotated[int, Option(help="The number of matches for each query.")] = 10,
    slides: options.SlidesBeside = None,
    out: Annotated[Path | None, Option(help="A folder for a table and pictures.")] = None,
    assume_compatible: options.AssumeCompatible = False,
    encoder_weights: options.EncoderWeights = None,
    device: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Find the stored tiles or radiographs that are nearest to a sentence or an example."""
    result = zoo.search(
        model,
        stored,
        text=text,
        image=image,
        top=top,
        slides=slides,
        out=out,
        assume_compatible=assume_compatible,
        encoder_weights=encoder_weights,
        device=device,
    )
    if as_json:
        print_json(result.rows.rows)
    else:
        print_table(result.table.columns, result.table.rows)
    if out and not as_json:
        print(f"\nThe report is {out / 'report.html'}")
    if result.failed:
        raise Exit(1)


# A calibration fits no probe and trains no tower.
_IMAGE_FLAGS = [
    flag for flag in flags_of(DataSettings) if flag.setting.name not in ("probe", "fine_tune")
]


@with_flags(_IMAGE_FLAGS, DEVICE_FLAG)
def calibrate(
    model: options.Model,
    recipe: Annotated[str | None, Argument(help="A YAML file with sources.")] = None,
    *,
    out: Annotated[Path, Option(help="The folder of the new model.")],
    fold: options.Fold = None,
    assignments: options.Assignments = None,
    encoder_weights: options.EncoderWeights = None,
    **settings: Any,
) -> None:
    """Fit probabilities and thresholds on validation images, and save the model with them."""
    calibrated = zoo.calibrate(
        model,
        recipe,
        out=out,
        fold=fold,
        encoder_weights=encoder_weights,
        overrides=parse_assignments(assignments),
        **settings,
    )
    table = calibrated.config.card.results[-1]
    print(f"{table.method}\n")
    print_table(table.columns, table.rows)
    print(f"\nThe model is in {out}")
