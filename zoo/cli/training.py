"""`zoo train`, `zoo tune`, `zoo evaluate` and `zoo demo`."""

import shlex
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Device, Out, SlideMpp, for_images, keywords
from zoo.cli.output import print_json, print_table, print_tables
from zoo.cli.publish import print_publication
from zoo.cli.recipe_flags import with_recipe_flags
from zoo.core.errors import listing
from zoo.core.progress import log


@with_recipe_flags
def train(recipe: dict[str, Any], *, as_json: AsJson = False) -> None:
    """Train a model on your cohort. The same command resumes an interrupted run."""
    _finish(zoo.train(**recipe), as_json)


@with_recipe_flags
def tune(
    recipe: dict[str, Any],
    *,
    trials: Annotated[int | None, Option(help="Default: 20, or no limit with --minutes.")] = None,
    minutes: Annotated[float | None, Option(help="Stop the trials after this long.")] = None,
    workers_per_trial: Annotated[int, Option(help="Workers that share each trial's batch.")] = 1,
    average: Annotated[
        int | None, Option(help="The most trials that a slide model averages. Default: 3.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search for the best recipe, and test it against the default. The same command resumes."""
    budget: dict[str, Any] = {"trials": trials, "minutes": minutes}
    run = zoo.tune(**recipe, **budget, workers_per_trial=workers_per_trial, average=average)
    _finish(run, as_json)


def evaluate(
    model: options.Model,
    recipe: Annotated[str | None, Argument(help="For images: a YAML file with sources.")] = None,
    *,
    out: Out,
    labels: options.Labels = None,
    features: Annotated[Path | None, Option(help="A folder or table of feature files.")] = None,
    slides: Annotated[Path | None, Option(help="A folder or table of slides.")] = None,
    annotations: options.Annotations = None,
    annotation_classes: options.AnnotationClasses = None,
    where: options.Where = None,
    target: options.Target = None,
    time: options.Time = None,
    event: options.Event = None,
    censored: options.Censored = None,
    slide_column: options.SlideColumn = None,
    case_column: options.CaseColumn = None,
    report_by: options.ReportBy = None,
    fold: options.Fold = None,
    slide_mpp: SlideMpp = None,
    tiles: options.Tiles = None,
    images: options.Images = None,
    masks: options.Masks = None,
    region: options.Region = None,
    groups: options.Groups = None,
    reports: options.Reports = None,
    prompts: options.Prompts = None,
    findings: options.Findings = None,
    top_k: options.TopK = None,
    mpp: options.PromptedMpp = None,
    tile_size: options.PromptedTileSize = None,
    probe: Annotated[bool, for_images("Split the patients, and fit a probe.", "--probe")] = False,
    fine_tune: Annotated[bool, for_images("Also train the image tower.", "--fine-tune")] = False,
    assignments: options.Assignments = None,
    assume_compatible: options.AssumeCompatible = False,
    encoder_weights: options.EncoderWeights = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on a labelled cohort: writes predictions, figures and a report."""
    flags = keywords(locals(), overrides="assignments")
    flags |= {"tiles": tiles or None, "probe": probe or None, "fine_tune": fine_tune or None}
    _finish(zoo.evaluate(**flags), as_json)


def demo(
    out: Out = Path("out/demo"),
    device: Device = None,
    draw: Annotated[
        Literal["slides", "cohort", "features", "radiographs", "vessels"] | None,
        Option(help="Only draw this practice data for the tutorials, and train nothing."),
    ] = None,
) -> None:
    """Draw a small cohort, train TransMIL on it and make a heatmap. Needs no data."""
    if draw:
        _draw_practice_data(draw, out)
    else:
        _walk_through(out, device)


def _draw_practice_data(kind: str, out: Path) -> None:
    from zoo.demo.practice import draw_practice_data

    contents = draw_practice_data(kind, out)
    print_table(["Written", "Holds"], ((out / name, what) for name, what in contents.items()))
    print("\nAll of it is drawn, not real. Figures measured on it mean nothing.")


def _walk_through(out: Path, device: str | None) -> None:
    from zoo.demo.walkthrough import run_demo

    run, result, heatmap = run_demo(out, device)
    _print_results(run)
    print(f"The held-out slide {result.slide_id} is predicted '{result.label}'. Heatmap: {heatmap}")
    print("These slides are drawn, not real: the figures show that the pipeline works, no more.")
    command = shlex.join([_command(), "view", str(run.path)])
    print(f"To zoom into the held-out slides, run:\n{command}")


def _command() -> str:
    """How to call zoo from this shell. After `make demo` it is not yet on the path."""
    return "zoo" if shutil.which("zoo") or Path(sys.argv[0]).name != "zoo" else sys.argv[0]


def _finish(result: "zoo.Run | zoo.Evaluation", as_json: bool) -> None:
    published = result.published if isinstance(result, zoo.Run) else None
    if as_json:
        about = {"path": result.path, "metrics": result.metrics, "failed": result.failed}
        print_json(about | ({"published": asdict(published)} if published else {}))
    else:
        _print_results(result)
        if published:
            print()
            print_publication(published)
    if result.failed:
        log.warning("These failed, and were left out: %s.", listing(result.failed))
        raise Exit(1)


def _print_results(result: "zoo.Run | zoo.Evaluation") -> None:
    print_tables(result.tables, result.path)
    if isinstance(result, zoo.Run):
        chosen = f" ({result.metrics['best']}, the best on validation)" if result.runs else ""
        print(f"The model{chosen} is in {result.path / 'model'}")
