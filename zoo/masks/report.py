"""`report.html` of a scoring: the means, the settings, and the worst cases drawn."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.contracts.masks import MaskPair
from zoo.core.results import Block, Plot
from zoo.core.tables import ResultTable
from zoo.masks.cases import Case
from zoo.masks.scoring import Scored, Scorer
from zoo.masks.summary import summary_tables
from zoo.render.page import write_page
from zoo.render.skeletons import skeleton_plot

_WORST = 4  # cases drawn for each method
_USUAL_TOLERANCE = 2.0
_CENTERLINE_COLUMNS = ("zoo_structure", "centerline_f1")  # these match lines as the plots do


def write_report(
    out: Path,
    scorer: Scorer,
    scored: Mapping[Case, Scored],
    summary: Mapping[str, Any],
    notes: Sequence[str],
) -> None:
    """Write `report.html` and its figures.

    Args:
        out: The folder to write to.
        scorer: Reads the worst cases again, to draw them.
        scored: The figures of each case.
        summary: The contents of `summary.json`.
        notes: Warnings to show at the top.
    """
    for stale in out.glob("figures/worst-*.svg"):
        stale.unlink()
    blocks: list[Block] = list(summary_tables(summary))
    ideals = summary["ideals"]
    column, tolerance = _ranking(scorer, ideals)

    def shortfall(case: Case) -> float:
        return np.nan_to_num(abs(scored[case].figures.get(column, np.nan) - ideals[column]), nan=-1)

    for number, method in enumerate(summary["methods"], 1):
        cases = [case for case in scored if case.method == method]
        plots = []
        for rank, case in enumerate(sorted(cases, key=shortfall, reverse=True)[:_WORST], 1):
            drawing = _draw(scorer.read(*case.files)[0], tolerance)
            plots.append(
                Plot(f"worst-{number}-{rank}", drawing, _caption(case, scored[case], column))
            )
        about = (
            f"By {column}. A centerline is missed or extra where the other is more than "
            f"{tolerance:g} pixels away. A volume is seen along its shortest axis."
        )
        title = f"Worst cases of {method}"
        blocks += [ResultTable(title=title, method=about, columns=[], rows=[]), plots]
    write_page(out, "Mask scores", notes, [*blocks, _settings(summary["settings"])])


def _ranking(scorer: Scorer, columns: Collection[str]) -> tuple[str, float]:
    """The column that ranks the cases, and the tolerance at which it was computed.

    A column whose tolerance the user has set comes first.
    """
    tolerances, chosen = {}, []
    for column in _CENTERLINE_COLUMNS:
        for plugin, evaluator in zip(scorer.plugins, scorer.evaluators, strict=True):
            if column in columns and column in evaluator.ideals:
                tolerances[column] = plugin.options.get("tolerance", _USUAL_TOLERANCE)
                if "tolerance" in scorer.settings.options.get(plugin.name, {}):
                    chosen.append(column)
    column = next(name for name in (*chosen, *tolerances, "dice", *columns) if name in columns)
    return column, tolerances.get(column, _USUAL_TOLERANCE)


def _caption(case: Case, scored: Scored, column: str) -> str:
    figures = (
        f"{name.removeprefix('structure_')} {value:.2f}"
        for name, value in scored.figures.items()
        if name in (column, "dice") or name.startswith("structure_")
    )
    return f"{case.id}: {', '.join(figures).replace(' nan', ' undefined')}."


def _draw(pair: MaskPair, tolerance: float) -> Any:
    said, real = pair.prediction, pair.reference
    shape = np.array(real.pixels.shape) * real.scale
    axes = [axis for axis in range(pair.ndim) if pair.ndim == 2 or axis != shape.argmin()]
    found = real.centerline.are_near(said.centerline, tolerance)
    right = said.centerline.are_near(real.centerline, tolerance)
    lines = {
        "Reference": real.centerline.coords[found],
        "Prediction": said.centerline.coords[right],
        "Missed": real.centerline.coords[~found],
        "Extra": said.centerline.coords[~right],
    }
    nodes = {"Reference's nodes": real.nodes.coords, "Prediction's nodes": said.nodes.coords}
    flat = [{name: points[:, axes] for name, points in group.items()} for group in (lines, nodes)]
    return skeleton_plot(flat[0], flat[1], shape[axes])


def _settings(settings: Mapping[str, Any]) -> ResultTable:
    rows = [
        [key, value if isinstance(value, str) else json.dumps(value)]
        for key, value in settings.items()
        if key != "evaluators" and value not in (None, [])
    ]
    for plugin in settings["evaluators"]:
        options = "".join(f", {key}={value}" for key, value in plugin["options"].items())
        rows.append([plugin["name"], f"{plugin['distribution']} {plugin['version']}{options}"])
    about = "Each figure is of a whole image, with no clean-up. summary.json has these too."
    return ResultTable(title="Settings", method=about, columns=["Setting", "Value"], rows=rows)
