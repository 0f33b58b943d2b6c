"""The findings on held-out cases, for any family that predicts a `Target`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from zoo.contracts.target import HeldOut, Target
from zoo.core.intervals import RESAMPLES, format_estimate, mean_of_defined
from zoo.core.results import Plot
from zoo.core.tables import ResultTable
from zoo.runs.results import Findings, Resampled
from zoo.targets.scoring import knows_patients, prediction_rows, resampled, summarise


def describe_test(
    target: Target, held_out: HeldOut, report_by: Sequence[str], *more_plots: Plot
) -> Findings:
    """The figures, tables and pictures of `held_out`. `target` is that of the saved model."""
    metrics = target.model_dump(mode="json", exclude={"kind"}) | {"test": None}
    found = Findings(metrics, prediction_rows(held_out), blocks=[more_plots], held_out=held_out)
    unit = held_out.unit
    if not held_out.cases:
        found.cautions = [f"No {unit} was held out, so none was measured."]
        return found
    metrics["test"] = test = summarise(held_out, report_by)
    results, breakdowns = _results_table(held_out, test), _breakdown_tables(held_out, test)
    found.resample = partial(_compared_figures, held_out)
    found.tables = [results, *breakdowns]
    found.blocks = [results, [*target.plots(held_out), *more_plots]]
    found.details = [*breakdowns, *target.tables(held_out)]
    if not knows_patients(held_out):
        found.cautions = [f"Patients are not known: each {unit} was taken to be another patient's."]
    found.cautions += target.cautions(held_out)
    if mixed := test.get("patients_of_two_classes"):
        found.cautions += [
            f"The figures per patient leave out those whose {unit}s differ: {mixed}."
        ]
    return found


def _compared_figures(held_out: HeldOut) -> dict[str, Resampled]:
    wording, draws = held_out.target.wording(), resampled(held_out)
    titles = wording.compared or {name: wording.titles.get(name, name) for name in draws}
    return {name: Resampled(title, mean_of_defined(draws[name])) for name, title in titles.items()}


def _results_table(held_out: HeldOut, test: Mapping[str, Any]) -> ResultTable:
    unit = held_out.unit
    levels = [level for level in (unit, "patient") if level in test]
    folds, has_patients = len(held_out.folds), knows_patients(held_out)
    wording = held_out.target.wording(folds)
    method = [
        f"{test[f'{unit}s']:,} test {unit}s"
        + (f" of {test['patients']:,} patients" * has_patients),
        f", as the mean over {folds} folds" * (folds > 1),
        f". Brackets are 95% intervals from {RESAMPLES:,} resamples of the ",
        f"patients. A patient's {unit}s are averaged. " if has_patients else f"{unit}s. ",
    ]
    rows = [
        [wording.titles.get(name, name), *(_cell(test[level][name]) for level in levels)]
        for name in test[unit]
    ]
    columns = ["Figure", *(f"Per {level}" for level in levels)]
    return ResultTable.of("Results", "".join(method) + wording.method, columns, rows)


def _breakdown_tables(held_out: HeldOut, test: Mapping[str, Any]) -> list[ResultTable]:
    wording, tables = held_out.target.wording(), []
    names = wording.by_group or list(test["slide"])
    method = "Per slide, with the folds pooled. A figure that needs an absent label is undefined."
    for column, groups in test["by"].items():
        rows = [
            [value or "(blank)", group["slides"], *(_cell(group["slide"][name]) for name in names)]
            for value, group in groups.items()
        ]
        columns = [column, "Slides", *(wording.titles.get(name, name) for name in names)]
        tables.append(ResultTable.of(f"By {column}", method, columns, rows))
    return tables


def _cell(figure: Any) -> str:
    """A mean says so when it leaves out folds, such as a hospital with only one label."""
    defined, folds = sum(value is not None for value in figure["folds"]), len(figure["folds"])
    return format_estimate(figure) + (f", {defined} of {folds} folds" * (0 < defined < folds))
