"""Drawing a finished report again."""

from collections.abc import Sequence
from pathlib import Path

from zoo.abilities import RedrawsReports, able_to
from zoo.api.arguments import call_with_options, given_options, save_frames
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.results import Evaluation
from zoo.core.settings.recipes import read_yaml
from zoo.core.tables.table import TableLike
from zoo.families import find_family
from zoo.migrations.results import read_metrics
from zoo.runs.training.folder import hold_run


def report(
    run: PathLike,
    *,
    report_by: Sequence[str] | str | None = None,
    labels: TableLike | Sequence[TableLike] | None = None,
    slide_column: str | None = None,
    case_column: str | None = None,
    slides: TableLike | None = None,
) -> Evaluation:
    """Draw the report of a finished run or evaluation again. It needs no features and no training.

    For a comparison, each method's report is drawn, and the result is that of the best.

    Args:
        run: The folder. Its report.html and the test figures in its metrics.json are replaced.
        report_by: Columns by which to break the results down. By default, the run's own.
        labels: Tables or DataFrames that hold those columns. By default, the run's own.
        slide_column: Their column of slide ids.
        case_column: Their column of patient ids.
        slides: A folder or table of the slides, from which the report then shows top tiles.

    Examples:
        >>> zoo.report("runs/first", report_by="sex,age").metrics["test"]["by"]["sex"]
    """
    given = given_options(
        report_by=report_by,
        labels=labels,
        slide_column=slide_column,
        case_column=case_column,
        slides=slides,
    )
    folder = Path(run).expanduser()
    if not (folder / "metrics.json").is_file():
        raise ZooError(f"{folder} holds no finished run or evaluation: it has no metrics.json.")
    recipe = read_yaml(folder / "recipe.yaml") if (folder / "recipe.yaml").exists() else {}
    family = find_family(recipe.get("family"))
    redraw = able_to(family, RedrawsReports, "report").report
    metrics = read_metrics(folder)
    methods = metrics.get(f"{family.recipe.method_key}s", [""])
    with hold_run(folder):
        given = save_frames(given, folder / "tables")
        drawn = [call_with_options(redraw, folder / name, given) for name in methods]
    return drawn[0]
