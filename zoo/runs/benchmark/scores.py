"""All that the tables need of one seed, as it is kept in `scores.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.files import read_json, write_json
from zoo.core.numbers.intervals import RESAMPLES, if_defined
from zoo.migrations.results import SEED_SCORES
from zoo.runs.benchmark.costs import Cost
from zoo.runs.report.held_out import all_titles
from zoo.runs.results import Findings
from zoo.runs.seeds.reporting import main_figures
from zoo.targets.scoring import overall, resampled


@dataclass(frozen=True)
class ScoredFigure:
    """A figure on the test.

    Attributes:
        title: What tables call it.
        values: Its value in the sample, and then in each resample of the patients.
        folds: Its value in each fold, if the family scores the folds apart.
    """

    title: str
    values: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class SeedScores:
    """One seed of one method.

    Attributes:
        seed: Its number.
        figures: By name, the main one first.
        parameters: How many numbers one network trains.
        costs: Those of each fold.
        curves: For each fold, the validation figures of each epoch.
        unit: What the figures count, such as "slide". It is empty if the family does not say.
        cautions: What a reader must know before trusting the figures.
    """

    seed: int
    figures: Mapping[str, ScoredFigure]
    parameters: int
    costs: Sequence[Cost]
    curves: Sequence[Sequence[Mapping[str, float | None]]]
    unit: str
    cautions: Sequence[str]

    def write(self, path: Path) -> None:
        figures = {
            name: {"title": one.title, "values": _stored(one.values), "folds": _stored(one.folds)}
            for name, one in self.figures.items()
        }
        stored = {"figures": figures, "costs": list(map(asdict, self.costs))}
        write_json(path, {"format_version": SEED_SCORES.version} | vars(self) | stored)

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = SEED_SCORES.upgrade(read_json(path, "Delete it, and it is made again."), path)
        figures = {
            name: ScoredFigure(
                one["title"], *(np.array(one[k], float) for k in ("values", "folds"))
            )
            for name, one in stored["figures"].items()
        }
        costs = [Cost(**cost) for cost in stored["costs"]]
        plain = {key: stored[key] for key in ("seed", "parameters", "curves", "unit", "cautions")}
        return cls(figures=figures, costs=costs, **plain)


def figures_of(findings: Findings) -> dict[str, ScoredFigure]:
    """The figures of one seed's `findings`. Those that a family cannot resample get no interval."""
    if (held_out := findings.held_out) and held_out.cases:
        by_fold = resampled(held_out)
        draws = overall(held_out, by_fold)
        return {
            name: ScoredFigure(title, draws[name], by_fold[name][:, 0])
            for name, title in all_titles(held_out.target, draws).items()
        }
    no_folds, size = np.empty(0), 1 + RESAMPLES
    if resamples := findings.resample():
        return {
            name: ScoredFigure(figure.title, np.broadcast_to(figure.values, size), no_folds)
            for name, figure in resamples.items()
        }
    if not (plain := main_figures(findings)):
        raise ZooError("The test gave no figure. Check that the split has test cases.")
    return {
        name: ScoredFigure(name, np.array([one["value"], *[None] * RESAMPLES], float), no_folds)
        for name, one in plain.items()
    }


def validation_curve(trained: Any) -> list[dict[str, float | None]]:
    """The validation figures of each epoch, if the result of `train_fold` has its `epochs`."""
    return [
        {
            name.removeprefix("validation/"): if_defined(value)
            for name, value in epoch.items()
            if name.startswith("validation/")
        }
        for epoch in getattr(trained, "epochs", ())
    ]


def _stored(values: np.ndarray) -> list[float | None]:
    return list(map(if_defined, values.tolist()))
