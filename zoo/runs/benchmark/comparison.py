"""`zoo train` with several methods: a benchmark of one task, where each method is a whole run."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.numbers.meanings import explain
from zoo.runs.benchmark.entry import Entry, Outcome, count_test_patients
from zoo.runs.benchmark.results.pictures import task_plots
from zoo.runs.benchmark.results.standings import Standings
from zoo.runs.benchmark.results.statistics import estimate_over_seeds
from zoo.runs.benchmark.results.table_files import TABLE_FILES, write_table_files
from zoo.runs.benchmark.results.tables import (
    FAILED,
    costs_table,
    differences_table,
    failure_notes,
    results_table,
)
from zoo.runs.benchmark.schedule import run_entries
from zoo.runs.experiment import Seeds
from zoo.runs.family import Family
from zoo.runs.recipe import Recipe
from zoo.runs.report.held_out import compared_titles
from zoo.runs.results import Findings, Run
from zoo.runs.training.folder import check_recipe, open_run
from zoo.runs.training.headline import add_to_headline, unanswered_in_run
from zoo.runs.training.life_cycle import finish_run
from zoo.runs.training.plugin_code import check_code, read_code

_MOST_FIGURES = 6  # a segmenter has dozens, and the tables then show its main one


def compare(family: Family, recipes: Mapping[str, Recipe], out: Path, compute: Compute) -> Run:
    """Train each into `out/NAME`. The same command with one more name trains only that one."""
    first, schema = next(iter(recipes.values())), family.recipe
    stored, key = schema.resolved_comparison(recipes), schema.differing_key(recipes.values())
    code = {name: read_code([recipe]) for name, recipe in recipes.items()}
    read = partial(family.experiment, list(recipes.values()), out, compute, False)
    for name, recipe in recipes.items():
        check_recipe(out / name, schema, recipe.resolved())
        check_code(out / name, code[name])
    shared_code = read_code([first], without=key)
    ended: dict[str, tuple[Run, Findings]] = {}

    def finish(entry: Entry, seeds: Seeds) -> None:
        name = entry.method
        ended[name] = finish_run(entry.experiment, recipes[name], seeds, out / name, compute)

    with ExitStack() as held:
        experiment = held.enter_context(
            open_run(out, schema, stored, shared_code, read, TABLE_FILES)
        )
        if not count_test_patients(experiment):
            raise ZooError("A comparison needs test cases, and this split has none.")
        for name, recipe in recipes.items():
            own = open_run(out / name, schema, recipe.resolved(), code[name], lambda: experiment)
            held.enter_context(own)
        entries = [
            Entry("", name, 1, experiment, [recipe], (out / name).resolve())
            for name, recipe in recipes.items()
        ]
        outcomes = {one.entry.method: one for one in run_entries(entries, compute, finish)}
        if not ended:
            raise ZooError(next(iter(outcomes.values())).failure)
        runs, monitor = {k: ended[k][0] for k in recipes if k in ended}, first.make_monitor()
        # Validation decides, so that the test figures of the chosen model are not the luckiest.
        ranked = sorted(runs, key=lambda name: -monitor.merit(runs[name].metrics[monitor.key]))
        best, failed = runs[ranked[0]], [name for name in recipes if name not in runs]
        figures = _shown_figures(outcomes[ranked[0]], ended[ranked[0]][1])
        standings = Standings([outcomes[name] for name in (*ranked, *failed)], ranked[0], figures)
        findings = _findings(standings, {name: ended[name][1] for name in ranked}, first, key)
        add_to_headline(findings, unanswered_in_run(experiment))
        best.model.save(out / "model")
        tables = [*findings.tables, costs_table(standings, key.capitalize())]
        findings.blocks.append(tables[-1])
        write_table_files(out, standings, tables, failure_notes(standings))
        findings.write(out, f"{_plural(key).capitalize()} compared{ended[ranked[0]][1].subject}")
    return replace(
        best,
        path=out,
        failed=[*best.failed, *failed],
        runs=runs,
        metrics=findings.metrics,
        tables=findings.tables,
    )


def _shown_figures(outcome: Outcome, findings: Findings) -> list[str]:
    names = list(outcome.scores[0].figures)
    if findings.held_out:
        return list(compared_titles(findings.held_out.target, names))
    return names if len(names) <= _MOST_FIGURES else []


def _findings(
    standings: Standings, ranked: Mapping[str, Findings], recipe: Recipe, key: str
) -> Findings:
    """The comparison's own results, from those of each method, the best first."""
    best, monitor, [task] = standings.reference, recipe.make_monitor(), standings.tasks.values()
    # [a][b][figure] is a's minus b's.
    gaps: dict[str, dict[str, Any]] = {name: {} for name in ranked}
    for one, other in permutations(ranked, 2):
        gaps[one][other] = {
            figure: estimate_over_seeds(gap, task.patients)
            for figure in task.titles
            if (gap := standings.gap(("", one, 1), other, figure)) is not None
        }
    methods = {
        name: {part: found.metrics[part] for part in (monitor.key, "test")}
        for name, found in ranked.items()
    }
    about, plots = f"In order of validation {monitor.title}.", task_plots(standings, "")
    meanings = ranked[best].meanings
    if held_out := ranked[best].held_out:
        wording = held_out.target.wording()
        about = f"Figures are per {held_out.unit}. {wording.compared_method} {about}"
        meanings = explain({name: task.titles[name] for name in task.shown}, wording.meanings)
        plots += held_out.target.compared_plots(
            {name: found.held_out for name, found in ranked.items() if found.held_out}
        )
    validation = dict.fromkeys(standings.methods, FAILED)
    validation |= {name: f"{method[monitor.key]:.3f}" for name, method in methods.items()}
    heading, leading = key.capitalize(), [(f"Validation {monitor.title}", validation)]
    tables = [
        results_table(standings, heading, about, leading),
        differences_table(standings, heading),
    ]
    note = (
        f"{best} had {monitor.best_of}, and is the model in model/. Each {key}'s folder has its "
        "own model and report."
    )
    metrics = {"best": best, _plural(key): methods, "differences": gaps}
    notes = [note, *failure_notes(standings), *ranked[best].cautions]
    return Findings(metrics, tables=tables, blocks=[*tables, plots], notes=notes, meanings=meanings)


def _plural(key: str) -> str:
    return f"{key}es" if key.endswith("s") else f"{key}s"
