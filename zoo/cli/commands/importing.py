"""`zoo import`."""

from typing import Annotated, Any

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.output import print_json
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.core.settings.recipes import parse_assignments
from zoo.mil.settings import SlideSettings
from zoo.slides.records import MPP_FLAG, TILE_SIZE_FLAG


@with_flags(flags_of(SlideSettings, "positive", "features_from"))
def import_checkpoint(
    checkpoint: Annotated[
        str,
        Argument(
            help="A file of TransMIL, CLAM, DSMIL or MedCLIP-ViT. Or a model in a layout, such as "
            "WSInfer's or MONAI's: its file, folder, name or hf:// address."
        ),
    ],
    out: options.Out,
    classes: Annotated[str | None, Option(help="In training order, as normal,tumor.")] = None,
    layout: Annotated[str | None, Option(help="By default, recognised.")] = None,
    aggregator: Annotated[str | None, Option(help="By default, found from the keys.")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="The layout's or the aggregator's: see `zoo info`."),
    ] = None,
    encoder_option: options.EncoderOptions = None,
    mpp: Annotated[float | None, Option(help=MPP_FLAG.help)] = None,
    tile_size: Annotated[int | None, Option(help=TILE_SIZE_FLAG.help)] = None,
    license: Annotated[str, Option(help="The weights' licence, for the card.")] = "unknown",
    as_json: options.AsJson = False,
    **settings: Any,
) -> None:
    """Turn an author's checkpoint into a model folder, running no code from it."""
    model = zoo.import_checkpoint(
        checkpoint,
        out=out,
        classes=classes,
        layout=layout,
        aggregator=aggregator,
        options=parse_assignments(option),
        encoder_options=parse_assignments(encoder_option),
        mpp=mpp,
        tile_size=tile_size,
        license=license,
        **settings,
    )
    if as_json:
        print_json({"path": out, "config": model.config.model_dump(mode="json")})
    else:
        print(f"{out} holds {model.describe()}.")
