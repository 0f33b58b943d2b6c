"""`zoo train`, `zoo tune`, `zoo benchmark`, `zoo evaluate` and `zoo demo`."""

import shlex
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.commands.publish import print_publication
from zoo.cli.options import AsJson, Out
from zoo.cli.output import print_awaited, print_json, print_table, print_tables
from zoo.cli.recipe_flags import (
    COHORT_FLAGS,
    COMPUTE_FLAGS,
    DEVICE_FLAG,
    RECIPE_FLAGS,
)
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.core.errors import listing
from zoo.core.progress import log
from zoo.core.settings.recipes import parse_assignments
from zoo.engine.search.budget import Budget
from zoo.engine.search.space import TuneSettings

RecipeFile = Annotated[str | None, Argument(help="A YAML file, or a name from `zoo list`.")]
Publish = Annotated[
    str | None, Option(metavar="ORG/NAME", help="Upload the model to the Hub at the end.")
]


@with_flags(RECIPE_FLAGS, COMPUTE_FLAGS)
def train(
    recipe: RecipeFile = None,
    *,
    out: Out,
    assignments: options.Assignments = None,
    publish: Publish = None,
    public: options.Public = False,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Train a model on your cohort. The same command resumes an interrupted run.

    Example: `zoo train --features features --labels labels.csv --target subtype --out run`

    For the number of epochs, add `--set train.epochs=20`.
    """
    overrides = parse_assignments(assignments)
    run = zoo.train(
        recipe, out=out, publish=publish, public=public, overrides=overrides, **settings
    )
    _finish(run, as_json)


@with_flags(
    flags_of(Budget, panel="The search"),
    flags_of(TuneSettings, panel="The search"),
    RECIPE_FLAGS,
    COMPUTE_FLAGS,
)
def tune(
    recipe: RecipeFile = None,
    *,
    out: Out,
    assignments: options.Assignments = None,
    publish: Publish = None,
    public: options.Public = False,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Search for the best recipe, and test it against the default. The same command resumes."""
    overrides = parse_assignments(assignments)
    run = zoo.tune(recipe, out=out, publish=publish, public=public, overrides=overrides, **settings)
    _finish(run, as_json)


@with_flags(COMPUTE_FLAGS)
def benchmark(
    suite: Annotated[str, Argument(help="A YAML file, or transmil, medclip or vessels.")],
    *,
    out: Out,
    data: Annotated[
        Path | None,
        Option(help="The folder at which the suite's paths start. Default: that of its file."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any key of the suite, such as seeds=5."),
    ] = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Compare methods on several tasks, and write a paper's tables. The same command resumes.

    Example: `zoo benchmark suite.yaml --workers 4 --out runs/table`
    """
    overrides = parse_assignments(assignments)
    result = zoo.benchmark(suite, out=out, data=data, overrides=overrides, **settings)
    if as_json:
        print_json({"path": result.path, "table": result.table_rows.rows, "failed": result.failed})
    else:
        print_tables(result.tables, result.path)
    if result.failed:
        log.warning("These failed: %s. The same command tries again.", "; ".join(result.failed))
        raise Exit(1)


@with_flags(COHORT_FLAGS, COMPUTE_FLAGS)
def evaluate(
    model: options.Model,
    recipe: Annotated[str | None, Argument(help="For images: a YAML file with sources.")] = None,
    *,
    out: Out,
    annotations: options.Annotations = None,
    annotation_classes: options.AnnotationClasses = None,
    fold: options.Fold = None,
    top_k: options.TopK = None,
    mpp: options.PromptedMpp = None,
    tile_size: options.PromptedTileSize = None,
    assignments: options.Assignments = None,
    assume_compatible: options.AssumeCompatible = False,
    encoder_weights: options.EncoderWeights = None,
    shard: options.Shard = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Score a saved model on a labelled cohort: writes predictions, figures and a report."""
    result = zoo.evaluate(
        model,
        recipe,
        out=out,
        annotations=annotations,
        annotation_classes=annotation_classes,
        fold=fold,
        top_k=top_k,
        mpp=mpp,
        tile_size=tile_size,
        assume_compatible=assume_compatible,
        encoder_weights=encoder_weights,
        shard=shard,
        overrides=parse_assignments(assignments),
        **settings,
    )
    _finish(result, as_json)


@with_flags(DEVICE_FLAG)
def demo(
    out: Out = Path("out/demo"),
    device: str | None = None,
    draw: Annotated[
        Literal["slides", "cohort", "features", "radiographs", "vessels", "eyes"] | None,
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
    awaited = 0 if isinstance(result, zoo.Run) else result.awaited
    if as_json:
        about = {"path": result.path, "metrics": result.metrics, "failed": result.failed}
        about |= {"awaited": awaited} if awaited else {}
        print_json(about | ({"published": asdict(published)} if published else {}))
    elif awaited:
        print_awaited(awaited)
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
