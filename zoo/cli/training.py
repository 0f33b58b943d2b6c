"""`zoo train`, `zoo evaluate` and `zoo demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Device, Out, SlideMpp
from zoo.cli.output import print_json, print_table, stdout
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
    labels: options.Labels = None,
    target: options.Target = None,
    positive: options.Positive = None,
    slide_column: options.SlideColumn = None,
    case_column: options.CaseColumn = None,
    aggregator: Annotated[
        str | None, Option(help="Default: transmil. Several, as a,b or all, are compared.")
    ] = None,
    folds: Annotated[
        int | None, Option(help="Cross-validate by patient. 4 gives 60:15:25.")
    ] = None,
    fold_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Hold out whole groups, such as hospitals.")
    ] = None,
    splits: Annotated[
        Path | None, Option(help="CLAM's or TransMIL's split file, or a folder of them.")
    ] = None,
    allow_leaks: Annotated[
        bool, Option("--allow-leaks", help="Accept a split with a patient on two sides.")
    ] = False,
    report_by: options.ReportBy = None,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Give each class the same weight in the loss.")
    ] = False,
    max_tiles: Annotated[int | None, Option(help="Sample larger bags down, in training.")] = None,
    features_from: options.FeaturesFrom = None,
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
        folds=folds,
        fold_by=fold_by,
        splits=splits,
        allow_leaks=allow_leaks or None,
        report_by=report_by,
        class_weights=class_weights or None,
        max_tiles=max_tiles,
        features_from=features_from,
        encoder=encoder,
        tiling=tiling or None,
        slide_mpp=slide_mpp,
        seed=seed,
    )
    _finish(run, as_json)


def evaluate(
    model: options.Model,
    out: Out,
    labels: options.Labels = None,
    features: Annotated[Path | None, Option(help="A folder or table of feature files.")] = None,
    slides: Annotated[Path | None, Option(help="A folder or table of slides.")] = None,
    target: options.Target = None,
    slide_column: options.SlideColumn = None,
    case_column: options.CaseColumn = None,
    report_by: options.ReportBy = None,
    slide_mpp: SlideMpp = None,
    assume_compatible: options.AssumeCompatible = False,
    encoder_weights: options.EncoderWeights = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on a labelled cohort: writes predictions, figures and a report."""
    evaluation = zoo.evaluate(
        model,
        out=out,
        assume_compatible=assume_compatible,
        device=device,
        encoder_weights=encoder_weights,
        labels=labels,
        features=features,
        slides=slides,
        target=target,
        slide_column=slide_column,
        case_column=case_column,
        report_by=report_by,
        slide_mpp=slide_mpp,
    )
    _finish(evaluation, as_json)


def demo(out: Out = Path("out/demo"), device: Device = None) -> None:
    """Draw a small cohort, train TransMIL on it and make a heatmap. Needs no data."""
    from zoo.demo.walkthrough import run_demo

    run, result, heatmap = run_demo(out, device)
    _print_results(run)
    print(f"The held-out slide {result.slide_id} is predicted '{result.label}'. Heatmap: {heatmap}")
    print("These slides are drawn, not real: the figures show that the pipeline works, no more.")


def _finish(result: "zoo.Run | zoo.Evaluation", as_json: bool) -> None:
    if as_json:
        print_json({"path": result.path, "metrics": result.metrics, "failed": result.failed})
    else:
        _print_results(result)
    if result.failed:
        log.warning("These slides failed, and were left out: %s.", listing(result.failed))
        raise Exit(1)


def _print_results(result: "zoo.Run | zoo.Evaluation") -> None:
    for table in result.tables:
        stdout().print(f"\n{table.title}. {table.method}\n")
        print_table(table.columns, table.rows)
    print(f"\nThe report is {result.path / 'report.html'}")
    if isinstance(result, zoo.Run):
        chosen = f" ({result.metrics['best']}, the best on validation)" if result.runs else ""
        print(f"The model{chosen} is in {result.path / 'model'}")
