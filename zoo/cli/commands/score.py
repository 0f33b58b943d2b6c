"""`zoo score` and `zoo measure`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.output import print_json, print_tables
from zoo.cli.recipe_flags import DEVICE_FLAG
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.cluster.request import Request
from zoo.cohort.settings import TableSettings
from zoo.core.settings.recipes import parse_assignments, with_dotted
from zoo.masks.measuring.settings import DEFAULT_MODEL, MeasureSettings
from zoo.masks.settings import ScoreSettings


@with_flags(
    flags_of(ScoreSettings),
    flags_of(TableSettings, "groups", "case_column"),
    flags_of(Request, "workers", "address"),
)
def score(
    predictions: Annotated[list[Path], Argument(help="A folder or file for each method.")],
    references: Annotated[Path, Argument(help="A folder or file.")],
    out: options.Out,
    region: Annotated[
        Path | None, Option(help="Field-of-view masks: a folder, or one file for all.")
    ] = None,
    missing: Annotated[
        Literal["worst", "skip"] | None,
        Option(
            help="For references with no usable prediction: count them as the worst, or leave "
            "them out. Default: refuse an absent file, and count a bad one as the worst.",
        ),
    ] = None,
    images: Annotated[
        Path | None, Option(help="The photographs that the report's pictures lie over.")
    ] = None,
    draw: Annotated[
        str | None, Option(metavar="ID,...|all", help="The cases to draw besides the worst.")
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Such as centerline.tolerance=3.")
    ] = None,
    as_json: options.AsJson = False,
    **settings: Any,
) -> None:
    """Score segmentations by their structure: writes scores.csv, summary.json and a report."""
    result = zoo.score_files(
        predictions,
        references,
        out=out,
        region=region,
        missing=missing,
        images=images,
        draw=draw,
        options=_by_plugin(option),
        **settings,
    )
    if as_json:
        print_json({"path": result.path, "summary": result.metrics})
    else:
        print_tables(result.tables, result.path)
    if result.failed:
        raise Exit(1)


@with_flags(flags_of(MeasureSettings), flags_of(TableSettings), DEVICE_FLAG)
def measure(
    out: options.Out,
    images: Annotated[
        list[Path] | None, Argument(help="Photographs, or folders of them.", show_default=False)
    ] = None,
    masks: Annotated[
        Path | None, Option(help="A folder of masks, or one, in place of photographs.")
    ] = None,
    model: Annotated[
        str | None, Option(help=f"The segmenter for photographs. Default: {DEFAULT_MODEL}.")
    ] = None,
    region: Annotated[
        Path | None,
        Option(
            help="Field-of-view masks: a folder, or one file for all. Default: a photograph's own "
            "field of view, and the whole of a mask."
        ),
    ] = None,
    target: Annotated[
        str | None, Option(help="The column of --labels whose groups are compared. Default: label.")
    ] = None,
    answer_unfamiliar: Annotated[
        bool, Option("--answer-unfamiliar", help="Measure unfamiliar and blurred photographs too.")
    ] = False,
    option: Annotated[
        list[str] | None, Option(metavar="MEASURE.KEY=VALUE", help="An option of a measure.")
    ] = None,
    as_json: options.AsJson = False,
    **settings: Any,
) -> None:
    """Measure the vessels in photographs or masks: writes measures.csv, pictures and a report."""
    result = zoo.measure(
        images or None,
        masks=masks,
        out=out,
        model=model,
        region=region,
        target=target,
        answer_unfamiliar=answer_unfamiliar,
        options=_by_plugin(option),
        **settings,
    )
    if as_json:
        print_json({"path": result.path, "summary": result.summary, "images": result.rows.rows})
    else:
        print_tables(result.tables, result.path)
    if result.failed:
        raise Exit(1)


def _by_plugin(assignments: list[str] | None) -> dict[str, Any]:
    return with_dotted({}, parse_assignments(assignments))
