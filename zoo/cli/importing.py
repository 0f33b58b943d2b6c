"""`zoo import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.output import print_json


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="TransMIL's, CLAM's, DSMIL's or MedCLIP-ViT's.")],
    out: options.Out,
    classes: Annotated[str | None, Option(help="In training order, as normal,tumor.")] = None,
    positive: options.Positive = None,
    aggregator: Annotated[str | None, Option(help="By default, found from the keys.")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="The aggregator's, such as legacy_slicing=true."),
    ] = None,
    features_from: options.FeaturesFrom = None,
    encoder_option: options.EncoderOptions = None,
    mpp: Annotated[float | None, Option(help=options.MPP_HELP)] = None,
    tile_size: Annotated[int | None, Option(help=options.TILE_SIZE_HELP)] = None,
    license: Annotated[str, Option(help="The weights' licence, for the card.")] = "unknown",
    as_json: options.AsJson = False,
) -> None:
    """Turn an author's checkpoint into a model folder, running no code from it."""
    flags = options.keywords(locals(), options="option", encoder_options="encoder_option")
    model = zoo.import_checkpoint(**flags)
    if as_json:
        print_json({"path": out, "config": model.config.model_dump(mode="json")})
    else:
        print(f"{out} holds {model.describe()}.")
