"""The life of a benchmark: plan the suite, run its entries, and write the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.files import make_folder, write_text
from zoo.core.folders.output import own_output, paths_in
from zoo.core.numbers.meanings import explain
from zoo.core.progress import log
from zoo.core.results import Block, Rows, as_frame
from zoo.core.settings.recipes import as_plain_yaml
from zoo.core.tables.table import ResultTable
from zoo.render.page import write_page
from zoo.runs.benchmark.entry import Entry, Outcome
from zoo.runs.benchmark.flag_advice import KeyOfFlag, with_keys
from zoo.runs.benchmark.folders import Home, folder_name
from zoo.runs.benchmark.planning import ReadDraft, open_entries, plan_tasks
from zoo.runs.benchmark.results.pictures import plot_names, rank_plots, task_plots
from zoo.runs.benchmark.results.standings import Standings
from zoo.runs.benchmark.results.table_files import TABLE_FILES, write_table_files
from zoo.runs.benchmark.results.tables import (
    costs_table,
    differences_table,
    failure_notes,
    result_rows,
    results_table,
    table_rows,
)
from zoo.runs.benchmark.schedule import run_entries
from zoo.runs.benchmark.stored_suite import resolve_suite
from zoo.runs.benchmark.suite import Suite
from zoo.runs.training.folder import hold_run
from zoo.runs.training.headline import unanswered_in_run
from zoo.store.folder import DATA_NOTE

if TYPE_CHECKING:
    from pandas import DataFrame

_FILES = (*TABLE_FILES, "report.html", "suite.yaml")


@dataclass(frozen=True)
class Benchmark:
    """The result of `zoo.benchmark`.

    Attributes:
        path: Its folder.
        tables: The results, the differences and the costs, formatted for reading.
        failed: The names of the entries that failed.
    """

    path: Path
    tables: list[ResultTable] = field(repr=False)
    failed: list[str]
    result_rows: Rows = field(repr=False)
    table_rows: Rows = field(repr=False)

    @property
    def results(self) -> "DataFrame":
        """The rows of `results.csv`: each figure of each seed and fold."""
        return as_frame(self.result_rows)

    @property
    def table(self) -> "DataFrame":
        """The rows of `table.csv`: means, intervals, differences, p-values and ranks."""
        return as_frame(self.table_rows)


def run_suite(
    suite: Suite,
    file: Path | None,
    read_draft: ReadDraft,
    key_of: KeyOfFlag,
    out: Path,
    compute: Compute,
) -> Benchmark:
    """Run the `suite`, which was read from `file`, or resume it in `out`."""
    tasks = plan_tasks(suite, read_draft)
    if (out / DATA_NOTE).exists():
        raise ZooError(f"{out} holds a run. Use another --out.")
    home = Home(out)
    stored = resolve_suite(suite, tasks, out, home.hashes)
    # A stored suite may be read from the folder that it is written to, but not a user's own.
    inputs = [[task.draft.values for task in tasks], None if suite.format_version else file]
    make_folder(out)
    with hold_run(out), own_output(out, "benchmark", _FILES, list(paths_in(inputs))):
        entries = open_entries(tasks, suite, home, compute)
        outcomes = run_entries(entries, compute)
        for outcome in outcomes:
            outcome.failure = with_keys(outcome.failure, key_of)
        standings = Standings(outcomes, str(suite.reference), suite.figures)
        tables = [results_table(standings, "Method", _about(suite, standings))]
        if len(standings.methods) > 1:
            tables.append(differences_table(standings, "Method"))
        tables.append(costs_table(standings, "Method"))
        cautions = [with_keys(caution, key_of) for caution in _cautions(standings)]
        for caution in cautions:
            log.warning("%s", caution)
        notes = [*failure_notes(standings), *_unanswered(entries), *cautions]
        write_text(out / "suite.yaml", as_plain_yaml(stored))
        write_table_files(out, standings, tables, notes)
        _write_report(out, standings, tables, notes)
    failed = [outcome.entry.name for outcome in outcomes if outcome.failure]
    return Benchmark(out, tables, failed, result_rows(standings), table_rows(standings))


def _about(suite: Suite, standings: Standings) -> str:
    sentences = []
    units = {task: one.scores[0].unit for task, one in _leading_outcomes(standings).items()}
    for unit in filter(None, dict.fromkeys(units.values())):
        tasks = [task for task in units if units[task] == unit]
        where = "" if len(tasks) == len(standings.tasks) else f" in {', '.join(tasks)}"
        sentences.append(f"Figures are per {unit}{where}.")
    if suite.fractions != (1,):
        sentences.append("A percentage is the share of the training patients.")
    if suite.trials:
        sentences.append(
            f"Each method had up to {suite.trials} trials, judged on validation alone."
        )
    return " ".join(sentences)


def _leading_outcomes(standings: Standings) -> dict[str, Outcome]:
    """For each task, the reference with the largest share, or else the first that finished."""
    finished = (outcome for outcome in standings.outcomes.values() if outcome.scores)
    ranked = sorted(
        finished, key=lambda one: (-one.entry.fraction, one.entry.method != standings.reference)
    )
    leading: dict[str, Outcome] = {}
    for outcome in ranked:
        leading.setdefault(outcome.entry.task, outcome)
    return {task: leading[task] for task in standings.tasks if task in leading}


def _cautions(standings: Standings) -> list[str]:
    """Those of one method in each task, since the others' would only repeat them."""
    return [
        f"{outcome.entry.name}: {caution}"
        for outcome in _leading_outcomes(standings).values()
        for caution in outcome.scores[0].cautions
    ]


def _unanswered(entries: Sequence[Entry]) -> list[str]:
    sentences = {entry.task: unanswered_in_run(entry.experiment) for entry in entries}
    return [f"{task}: {sentence}" for task, sentence in sentences.items() if sentence]


def _write_report(
    out: Path, standings: Standings, tables: Sequence[ResultTable], notes: Sequence[str]
) -> None:
    blocks: list[Block] = [*tables, rank_plots(standings)]
    meanings: dict[str, str] = {}
    for name, task in standings.tasks.items():
        plots = task_plots(standings, name, f"{folder_name(name)}-")
        blocks += [ResultTable.of(name, "", [], []), plots]
        meanings |= explain({figure: task.titles[figure] for figure in task.shown})
    # An earlier call's plot that is not drawn again would contradict the tables beside it.
    for name in plot_names(f"{folder.name}-" for folder in out.glob("runs/*")):
        (out / "figures" / f"{name}.svg").unlink(missing_ok=True)
    write_page(out, "Benchmark", notes, blocks, meanings)
