"""The findings on held-out cases, for any family that predicts a `Target`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from zoo.contracts.probe import made_up
from zoo.contracts.target import Cells, HeldOut, Target
from zoo.core.errors import ZooError, counted
from zoo.core.numbers.intervals import RESAMPLES, format_estimate
from zoo.core.numbers.meanings import explain
from zoo.core.results import Plot
from zoo.core.tables.table import ResultTable
from zoo.runs.report.subgroups import break_down
from zoo.runs.results import BY_PATIENT, Findings, Resampled
from zoo.runs.seed_table import AVERAGED, seed_table
from zoo.targets.scoring import (
    by_patient,
    groups_into_patients,
    independent_unit,
    knows_patients,
    overall,
    prediction_rows,
    summarise,
)


class OtherTargetError(ZooError):
    """A run's parent does not answer the run's question."""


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
    metrics["test"] = test = summarise(held_out)
    test["by"], found.subgroups = break_down(held_out, report_by)
    found.resample = partial(_compared_figures, held_out)
    found.independent_unit = independent_unit(held_out)
    parts, wording = _parts_tables(held_out, test), target.wording()
    main, lesser = (parts, []) if wording.parts and wording.parts.is_main else ([], parts)
    found.results = [_results_table(held_out, test), *main, *target.main_tables(held_out)]
    seeds = [_seeds_table(held_out, test)] if held_out.seeds else []
    found.tables = [*found.results, *seeds, *found.subgroups]
    found.blocks = [*found.results, *seeds, [*target.plots(held_out), *more_plots]]
    found.details = [*lesser, *target.tables(held_out)]
    titles = {name: wording.titles.get(name, name) for name in test[unit] if "/" not in name}
    if wording.parts:
        titles |= {
            name: title for name, title in wording.parts.titles.items() if name not in titles
        }
    found.meanings = explain(titles, wording.meanings)
    if groups_into_patients(held_out):
        found.files[BY_PATIENT] = prediction_rows(by_patient(held_out))
    found.cautions = cautions_of(target, held_out)
    if mixed := test.get("patients_of_two_classes"):
        found.cautions += [
            f"The figures per patient leave out those whose {unit}s differ: {mixed}."
        ]
    return found


def cautions_of(target: Target, held_out: HeldOut) -> list[str]:
    """What a reader must know of the cases in `held_out`, before trusting their figures."""
    unknown = f"Patients are not known: each {held_out.unit} was taken to be another patient's."
    return [*([] if knows_patients(held_out) else [unknown]), *target.cautions(held_out)]


def figures_alone(held_out: HeldOut) -> Findings:
    """The rows and the compared figures of `held_out`, for a model that gets no report."""
    figures = partial(_compared_figures, held_out)
    return Findings({}, prediction_rows(held_out), held_out=held_out, resample=figures)


def answered_by_parent(
    held_out: HeldOut,
    target: Target,
    labels: Mapping[str, Cells],
    estimates_of: Callable[[Sequence[str]], Iterable[np.ndarray]],
) -> Findings:
    """The test of the model that a run started from, which decides as it always has.

    Args:
        held_out: The run's own test cases.
        target: The parent's.
        labels: Each case's label as it was read, by the case's name.
        estimates_of: Gives the parent's estimates for the cases with these names.
    """
    if not held_out.target.asks_as(target):
        raise OtherTargetError("It predicts another target")
    names = list(dict.fromkeys(case.name for case in held_out.cases))
    truths = dict(zip(names, target.encode([labels[name] for name in names]), strict=True))
    estimates = dict(zip(names, estimates_of(names), strict=True))
    cases = [
        replace(case, truth=truths[case.name], estimate=estimates[case.name])
        for case in held_out.cases
    ]
    targets = dict.fromkeys(held_out.targets, target)
    return figures_alone(replace(held_out, cases=cases, targets=targets, seeds=()))


def _compared_figures(held_out: HeldOut) -> dict[str, Resampled]:
    draws = overall(held_out)
    titles = compared_titles(held_out.target, draws)
    return {name: Resampled(title, draws[name]) for name, title in titles.items()}


def compared_titles(target: Target, figures: Iterable[str]) -> Mapping[str, str]:
    """The titles of the few `figures` by which models are set side by side, the main one first."""
    wording = target.wording()
    return wording.compared or {name: wording.titles.get(name, name) for name in figures}


def all_titles(target: Target, figures: Collection[str]) -> dict[str, str]:
    """The `compared_titles`, and then those of the other `figures`."""
    main, known = compared_titles(target, figures), target.wording().titles
    return {**main, **{name: known.get(name, name) for name in figures if name not in main}}


def foreseen_titles(target: Target, truths: Sequence[Any]) -> dict[str, str]:
    """The `all_titles` of a test, found before training by scoring made-up answers for `truths`."""
    logits = torch.tensor(made_up(len(truths), target.num_outputs)).double()
    estimates = np.array([target.estimate(row, torch.nn.Softmax(-1)).numpy() for row in logits])
    answers, once = (target.adjust(estimates), target.decide(estimates)), np.ones((1, len(truths)))
    with np.errstate(invalid="ignore", divide="ignore"):
        figures = target.figures(np.array(truths), *answers, once)
    # A target may have further figures once it is calibrated, and its wording then names them.
    return all_titles(target, [*figures, *target.wording().titles])


def _results_table(held_out: HeldOut, test: Mapping[str, Any]) -> ResultTable:
    unit = held_out.unit
    levels = [level for level in dict.fromkeys([unit, "patient"]) if level in test]
    folds, has_patients = len(held_out.folds), groups_into_patients(held_out)
    wording = held_out.target.wording(folds)
    seeds = len(held_out.seeds)
    over = [f"{count} {name}" for name, count in (("folds", folds), ("seeds", seeds)) if count > 1]
    method = [
        counted(test[f"{unit}s"], f"test {unit}"),
        f" of {counted(test['patients'], 'patient')}" if has_patients else "",
        f", as the mean over {' and '.join(over)}" if over else "",
        f". Brackets are 95% intervals from {RESAMPLES:,} resamples of the ",
        "patients" if has_patients else f"{unit}s",
        " and of the seeds, so they include the luck of training" if seeds > 1 else "",
        f". A patient's {unit}s are averaged. " if has_patients else ". ",
    ]
    if held_out.weighs_folds:
        method.append(f"New patients' {unit}s make one fold, and each fold weighs by its size. ")
    columns = {level: f"Per {level}" for level in levels}
    if "pooled" in test:
        columns["pooled"] = f"Per {unit}, folds pooled"
        method.append(
            "Some folds lack a figure, so the last column scores all folds' answers together. "
            "Those come from different models, which can lower it. "
        )
    rows = [
        [wording.titles.get(name, name), *(_cell(test[level][name]) for level in columns)]
        for name in test[unit]
        if "/" not in name
    ]
    text = "".join(method) + wording.method
    return ResultTable.of("Results", text, ["Figure", *columns.values()], rows)


def _parts_tables(held_out: HeldOut, test: Mapping[str, Any]) -> list[ResultTable]:
    if not (parts := held_out.target.wording(len(held_out.folds)).parts):
        return []
    figures = test[held_out.unit]
    rows = (
        [part, *(_cell(figures[f"{name}/{part}"]) for name in parts.titles)] for part in parts.names
    )
    method = f"Per {held_out.unit}. {parts.method}"
    columns = [parts.heading.capitalize(), *parts.titles.values()]
    return [ResultTable.of(f"Figures by {parts.heading}", method, columns, rows)]


def _seeds_table(held_out: HeldOut, test: Mapping[str, Any]) -> ResultTable:
    titles = compared_titles(held_out.target, test[held_out.unit])
    *seeds, average = (
        [_cell(figures[name]) for name in titles]
        for figures in (*test["seeds"], test["average_of_seeds"])
    )
    return seed_table(titles.values(), seeds, average, AVERAGED, independent_unit(held_out))


def _cell(figure: Any) -> str:
    """A mean says so when it leaves out folds, such as a hospital with only one label."""
    defined, folds = sum(value is not None for value in figure["folds"]), len(figure["folds"])
    if figure["value"] is None or defined == folds:
        return format_estimate(figure)
    return format_estimate(figure) + (f", {defined} of {folds} folds" if defined else ", pooled")
