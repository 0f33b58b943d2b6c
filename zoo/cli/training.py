"""`zoo train` and `zoo demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Device, Out, SlideMpp
from zoo.cli.output import print_json, print_table
from zoo.core.errors import listing
from zoo.core.progress import log
from zoo.core.recipes import parse_assignments


def train(
    recipe: Annotated[str | None, Argument(help="A YAML file, or a name from `zoo list`.")] = None,
    *,
    out: Out,
    features: Annotated[
        Path | None, Option(help="A folder of feature files; with --slides, where they are kept.")
    ] = None,
    slides: Annotated[Path | None, Option(help="A folder or table of slides to extract.")] = None,
    labels: Annotated[Path | None, Option(help="A CSV, TSV or Excel table.")] = None,
    target: Annotated[str | None, Option(help="The column to predict. Default: label.")] = None,
    positive: Annotated[str | None, Option(help="Which of two classes is the positive.")] = None,
    slide_column: Annotated[str | None, Option(help="The column of slide ids.")] = None,
    case_column: Annotated[str | None, Option(help="The column of patient ids.")] = None,
    aggregator: Annotated[str | None, Option(help="Default: transmil.")] = None,
    encoder: Annotated[str | None, Option(help=options.ENCODER_HELP)] = None,
    mpp: Annotated[float | None, Option(help=options.MPP_HELP)] = None,
    tile_size: Annotated[int | None, Option(help=options.TILE_SIZE_HELP)] = None,
    slide_mpp: SlideMpp = None,
    seed: Annotated[int | None, Option(help="For the split and for training. Default: 0.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any key of the recipe, such as train.lr=1e-4."),
    ] = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on your cohort. The same command resumes an interrupted run."""
    tiling = {key: x for key, x in (("mpp", mpp), ("tile_size", tile_size)) if x is not None}
    run = zoo.train(
        recipe,
        out=out,
        device=device,
        overrides=parse_assignments(assignments or []),
        features=features,
        slides=slides,
        labels=labels,
        target=target,
        positive=positive,
        slide_column=slide_column,
        case_column=case_column,
        aggregator=aggregator,
        encoder=encoder,
        tiling=tiling or None,
        slide_mpp=slide_mpp,
        seed=seed,
    )
    if as_json:
        print_json({"path": run.path, "metrics": run.metrics, "failed": run.failed})
    else:
        _print_results(run)
    if run.failed:
        log.warning("These slides failed, and were left out: %s.", listing(run.failed))
        raise Exit(1)


def demo(out: Out = Path("out/demo"), device: Device = None) -> None:
    """Draw a small cohort, train TransMIL on it and make a heatmap. Needs no data."""
    from zoo.demo.walkthrough import run_demo

    run, result, heatmap = run_demo(out, device)
    _print_results(run)
    print(f"The held-out slide {result.slide_id} is predicted '{result.label}'. Heatmap: {heatmap}")
    print("These slides are drawn, not real: the figures show that the pipeline works, no more.")


def _print_results(run: "zoo.Run") -> None:
    for table in run.model.config.card.results:
        print_table(table.columns, table.rows)
    print(f"\nThe model is in {run.path / 'model'}")
