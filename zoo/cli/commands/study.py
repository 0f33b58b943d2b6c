"""`zoo embed` and `zoo report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Out
from zoo.cli.output import print_awaited, print_json, print_tables
from zoo.cli.recipe_flags import (
    COMPUTE_FLAGS,
    PATIENT_FLAGS,
    SLIDE_MPP_FLAG,
)
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.mil.settings import CohortSettings


@with_flags(PATIENT_FLAGS, SLIDE_MPP_FLAG, COMPUTE_FLAGS)
def embed(
    model: options.Model,
    inputs: options.Inputs,
    out: Out,
    color_by: Annotated[
        str | None, Option(metavar="A,B", help="Columns that colour the map. Default: label, site.")
    ] = None,
    bag: Annotated[
        str | None,
        Option(metavar="slide|patient", help="What a vector stands for. Default: as in training."),
    ] = None,
    fold: Annotated[
        int | None, Option(help="The member of a cross-validation that embeds. Default: 0.")
    ] = None,
    assume_compatible: options.AssumeCompatible = False,
    encoder_weights: options.EncoderWeights = None,
    shard: options.Shard = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Write one vector for each slide, patient or image, and a report with a map of them."""
    result = zoo.embed(
        model,
        inputs,
        out=out,
        color_by=color_by,
        bag=bag,
        fold=fold,
        assume_compatible=assume_compatible,
        encoder_weights=encoder_weights,
        shard=shard,
        **settings,
    )
    count, width = result.vectors.shape
    if as_json:
        about = {"path": out, "vectors": count, "width": width, "failed": result.failed}
        print_json(about | ({"awaited": result.awaited} if shard else {}))
    elif result.awaited:
        print_awaited(result.awaited)
    else:
        print(f"{count:,} vectors of {width:,} numbers are in {out / 'embeddings.csv'} and .npy")
        print(f"The map is in {out / 'report.html'}")
    if result.failed:
        raise Exit(1)


@with_flags(flags_of(CohortSettings, "report_by", "labels", "slide_column", "case_column"))
def report(
    run: Annotated[Path, Argument(help="The folder of a finished run or evaluation.")],
    slides: options.SlidesBeside = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Draw a finished report again, with other subgroups. Nothing is trained."""
    result = zoo.report(run, slides=slides, **settings)
    if as_json:
        print_json({"path": result.path, "metrics": result.metrics})
    else:
        print_tables(result.tables, result.path)
