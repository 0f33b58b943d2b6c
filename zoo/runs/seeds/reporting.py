"""Turning the findings of a run's saved model into those of all its seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from zoo.core.numbers.intervals import Estimate, estimate, format_estimate
from zoo.core.settings.schema import flatten
from zoo.core.tables.table import ResultTable
from zoo.engine.monitor import Monitor
from zoo.runs.report.held_out import describe_test
from zoo.runs.results import Findings
from zoo.runs.seed_table import AVERAGED, BY_SEED, seed_table
from zoo.runs.seeds.figures import is_number, mean_estimate, mean_figures, mean_resampled
from zoo.store.card import Card

_MOST_COLUMNS = 4  # of test figures, in the table of seeds


@dataclass(frozen=True)
class SavedModel:
    """How the saved model came from the seeds.

    Attributes:
        kept: The position of the seed that it is, or None if it averages them.
        seeds: Each seed's number.
        validation: Each seed's figure on validation.
        monitor: Which figure that is.
    """

    kept: int | None
    seeds: Sequence[int]
    validation: Sequence[float]
    monitor: Monitor

    @property
    def sentence(self) -> str:
        count = len(self.seeds)
        if self.kept is None:
            return f"Training was repeated with {count} seeds, and the saved model averages them."
        return (
            f"Training was repeated with {count} seeds. The saved model is seed {self.kept + 1} of "
            f"{count} alone, which had {self.monitor.best_of}, and predictions.csv and the "
            "pictures are its own."
        )


def report_seeds(
    findings: Findings, card: Card, each: Sequence[Findings], saved: SavedModel
) -> tuple[Findings, Card]:
    """The saved model's `findings` and `card`, with the means of `each` seed's findings."""
    own_figures = [main_figures(found) for found in each]
    by_seed = _table_of_seeds(own_figures, main_figures(findings), saved, findings.independent_unit)
    means = findings
    if findings.held_out and findings.held_out.cases:
        means = _mean_of_cases(findings, each)
    elif isinstance(findings.metrics.get("test"), Mapping):
        means = _mean_of_metrics(findings, each, own_figures)
    shown = (*means.tables, *means.details)
    fresh = {
        table.title: table
        for table in shown
        if isinstance(table, ResultTable) and table.title != BY_SEED
    }
    known = {table.title for table in findings.tables}
    added = [table for table in means.tables if table.title not in {*known, BY_SEED}]

    def renewed(blocks: Sequence[Any]) -> list[Any]:
        return [fresh.get(getattr(block, "title", ""), block) for block in blocks]

    def with_seeds(blocks: Sequence[Any]) -> list[Any]:
        """The table of seeds follows the tables with which the `blocks` open."""
        blocks = [*added, *renewed(blocks)]
        is_table = [isinstance(block, ResultTable) for block in blocks]
        end = is_table.index(False) if False in is_table else len(blocks)
        return [*blocks[:end], by_seed, *blocks[end:]]

    seeds = [
        {"seed": seed, saved.monitor.key: figure, "test": found.metrics.get("test")}
        for seed, figure, found in zip(saved.seeds, saved.validation, each, strict=True)
    ]
    saved_seed = None if saved.kept is None else saved.seeds[saved.kept]
    metrics = findings.metrics | {
        "test": means.metrics.get("test"),
        "seeds": seeds,
        "saved_model": {"seed": saved_seed, "test": findings.metrics.get("test")},
    }
    findings = replace(
        findings,
        metrics=metrics,
        tables=with_seeds(findings.tables),
        blocks=with_seeds(findings.blocks),
        results=with_seeds(findings.results),
        details=renewed(findings.details),
        subgroups=renewed(findings.subgroups),
        held_out=means.held_out,
        resample=means.resample,
    )
    training = f"{card.training} {saved.sentence}".strip()
    changes = {"training": training, "results": with_seeds(card.results)}
    return findings, card.model_copy(update=changes)


def _mean_of_cases(findings: Findings, each: Sequence[Findings]) -> Findings:
    """Average the seeds of a family with a target, by scoring their answers again."""
    assert findings.held_out
    held_out = replace(findings.held_out, seeds=[one.held_out for one in each if one.held_out])
    means = describe_test(held_out.target, held_out, list(findings.metrics["test"].get("by", ())))
    # The saved model's own figures have their place beside `test`, whether it is an average or not.
    del means.metrics["test"]["average_of_seeds"]
    means.metrics["test"] = findings.metrics["test"] | means.metrics["test"]
    return means


def _mean_of_metrics(
    findings: Findings, each: Sequence[Findings], own_figures: Sequence[Mapping[str, Estimate]]
) -> Findings:
    """Average the seeds of any other family, by the figures in their metrics.json."""
    draws = mean_resampled([found.resample() for found in each])
    by_place = {figure.place or (name,): figure.values for name, figure in draws.items()}
    tests = [found.metrics.get("test") for found in each]
    test = mean_figures(findings.metrics["test"], tests, by_place)
    about = (
        f"Each figure is the mean over {len(each)} seeds, and its interval resamples the seeds "
        "too, so it includes the luck of training."
    )
    if findings.tabulate:
        tables = [table.with_sentence(about) for table in findings.tabulate(test)]
    else:
        means = {figure.title: estimate(figure.values) for figure in draws.values()} or {
            title: mean_estimate([own[title] for own in own_figures if title in own])
            for title in own_figures[0]
        }
        rows = ([title, format_estimate(mean)] for title, mean in means.items())
        alone = "These are the figures of the saved model alone."
        tables = [
            ResultTable.of("Mean over seeds", about, ["Figure", "Mean"], rows),
            *(table.with_sentence(alone) for table in findings.tables),
        ]
    return Findings(
        {"test": test}, tables=tables, held_out=findings.held_out, resample=partial(dict, draws)
    )


def main_figures(findings: Findings) -> dict[str, Estimate]:
    """By title, the figures that the family resamples or, failing those, all of the test's."""
    if resampled := findings.resample():
        return {figure.title: estimate(figure.values) for figure in resampled.values()}
    test = findings.metrics.get("test")
    flat = flatten(test) if isinstance(test, Mapping) else {}
    figures: dict[str, Estimate] = {}
    for key, value in flat.items():
        name, _, last = key.rpartition(".")
        has_interval = all(f"{name}.{part}" in flat for part in ("value", "low", "high"))
        if has_interval and last == "value":
            figures[name] = {
                "value": value,
                "low": flat[f"{name}.low"],
                "high": flat[f"{name}.high"],
            }
        elif not has_interval and is_number(value) and not isinstance(value, int):
            figures[key] = {"value": value, "low": value, "high": value}
    return figures


def _table_of_seeds(
    seeds: Sequence[Mapping[str, Estimate]],
    of_saved: Mapping[str, Estimate],
    saved: SavedModel,
    unit: str,
) -> ResultTable:
    # The figure that chose the model comes first, if the test has it.
    titles = sorted(of_saved, key=lambda title: title != saved.monitor.figure)[:_MOST_COLUMNS]

    def cells(figures: Mapping[str, Estimate]) -> list[str]:
        return [_cell(figures[title]) if title in figures else "" for title in titles]

    rows = [
        [f"{validation:.3f}", *cells(figures)]
        for validation, figures in zip(saved.validation, seeds, strict=True)
    ]
    columns = [f"Validation {saved.monitor.title}", *titles]
    if saved.kept is None:
        return seed_table(columns, rows, ["", *cells(of_saved)], AVERAGED, unit)
    return seed_table(columns, rows, None, saved.sentence, unit)


def _cell(figure: Estimate) -> str:
    """A figure whose interval has no width is given without it."""
    text = format_estimate(figure)
    return text.partition(" ")[0] if figure["low"] == figure["high"] else text
