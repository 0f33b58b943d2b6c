"""`zoo extract` and `zoo tiles`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Out
from zoo.cli.output import exit_for, print_json, print_table
from zoo.cli.recipe_flags import (
    COMPUTE_FLAGS,
    SLIDE_MPP_FLAG,
)
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.cohort.settings import TableSettings
from zoo.core.settings.recipes import parse_assignments
from zoo.mil.settings import SlideSettings
from zoo.slides.records import Tiling
from zoo.slides.tiling.settings import CutSettings

if TYPE_CHECKING:
    from zoo.slides.outcomes import Outcome

Slides = Annotated[list[Path], Argument(help="Slides, folders, or tables with a path column.")]


@with_flags(flags_of(SlideSettings, "encoder"), flags_of(Tiling), SLIDE_MPP_FLAG, COMPUTE_FLAGS)
def extract(
    slides: Slides,
    out: Out,
    for_model: Annotated[
        str | None,
        Option("--for", metavar="MODEL", help="Use this model's encoder and tiling."),
    ] = None,
    encoder_option: options.EncoderOptions = None,
    annotations: options.Annotations = None,
    annotation_classes: options.AnnotationClasses = None,
    as_tissue: options.AsTissue = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Extract again what is done.")] = False,
    shard: options.Shard = None,
    precision: options.EncoderPrecision = "auto",
    float16: Annotated[
        bool, Option("--float16", help="Store the features at half the size.")
    ] = False,
    encoder_weights: options.EncoderWeights = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Cut slides into tiles and encode them: writes feature files, previews and quality.csv."""
    outcomes = zoo.extract(
        slides,
        out=out,
        for_model=for_model,
        encoder_options=parse_assignments(encoder_option),
        annotations=annotations,
        annotation_classes=annotation_classes,
        as_tissue=as_tissue,
        overwrite=overwrite,
        shard=shard,
        precision=precision,
        float16=float16,
        encoder_weights=encoder_weights,
        **settings,
    )
    _finish(outcomes, as_json)


@with_flags(
    flags_of(CutSettings),
    flags_of(Tiling, "mpp", "tile_size", "tissue", "enlarge"),
    SLIDE_MPP_FLAG,
    flags_of(TableSettings),
    flags_of(SlideSettings, "slide_column"),
)
def tiles(
    slides: Slides,
    annotations: Annotated[Path, Option(help=options.ANNOTATIONS_HELP)],
    out: Out,
    annotation_classes: options.AnnotationClasses = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Cut labelled tiles from annotated slides, for `zoo train --tiles`."""
    outcomes = zoo.cut_tiles(
        slides,
        annotations=annotations,
        out=out,
        annotation_classes=annotation_classes,
        **settings,
    )
    _finish(outcomes, as_json)


def _finish(outcomes: "list[Outcome]", as_json: bool) -> None:
    if as_json:
        print_json([asdict(outcome) for outcome in outcomes])
    else:
        rows = ([outcome.slide_id, outcome.status, f"{outcome.tiles:,}"] for outcome in outcomes)
        print_table(["Slide", "Status", "Tiles"], rows)
    exit_for([outcome.status for outcome in outcomes], fine=["done", "skipped", "no tissue"])
