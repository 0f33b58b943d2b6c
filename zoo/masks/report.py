"""`report.html` of a scoring: the means, the settings, and the worst cases drawn."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.contracts.masks import MaskPair
from zoo.core.tables import ResultTable
from zoo.masks.cases import Case
from zoo.masks.scoring import Scored, Scorer
from zoo.masks.summary import summary_tables
from zoo.render.page import Block, Plot, write_page
from zoo.render.skeletons import skeleton_plot

_WORST = 4  # of each method
_USUAL_TOLERANCE = 2.0


def write_report(
    out: Path,
    scorer: Scorer,
    scored: Mapping[Case, Scored],
    summary: Mapping[str, Any],
    notes: Sequence[str],
) -> None:
    for stale in out.glob("figures/worst-*.svg"):
        stale.unlink()
    blocks: list[Block] = list(summary_tables(summary))
    ideals = summary["ideals"]
    column = next(x for x in ("zoo_structure", "dice", *ideals) if x in ideals)
    tolerances = (
        each.options["tolerance"] for each in scorer.plugins if "tolerance" in each.options
    )
    tolerance = next(tolerances, _USUAL_TOLERANCE)

    def shortfall(case: Case) -> float:
        return np.nan_to_num(abs(scored[case].figures.get(column, np.nan) - ideals[column]), nan=-1)

    for number, method in enumerate(summary["methods"], 1):
        worst = sorted((x for x in scored if x.method == method), key=shortfall, reverse=True)
        about = (
            f"By {column}. A centerline is missed or extra where the other is more than "
            f"{tolerance:g} pixels away. A volume is seen along its shortest axis."
        )
        blocks.append(
            ResultTable(title=f"Worst cases of {method}", method=about, columns=[], rows=[])
        )
        blocks.append(
            [
                Plot(
                    f"worst-{number}-{rank}",
                    _draw(scorer.pair(*case.files), tolerance),
                    _caption(case, scored[case], column),
                )
                for rank, case in enumerate(worst[:_WORST], 1)
            ]
        )
    write_page(out, "Mask scores", notes, [*blocks, _settings(summary["settings"])])


def _caption(case: Case, scored: Scored, column: str) -> str:
    shown = [x for x in scored.figures if x in (column, "dice") or x.startswith("structure_")]
    figures = (f"{x.removeprefix('structure_')} {scored.figures[x]:.2f}" for x in shown)
    return f"{case.id}: {', '.join(figures).replace(' nan', ' undefined')}."


def _draw(pair: MaskPair, tolerance: float) -> Any:
    said, real = pair.prediction, pair.reference
    shape = np.array(real.pixels.shape) * real.scale
    axes = [at for at in range(pair.ndim) if pair.ndim == 2 or at != shape.argmin()]
    found = real.centerline.are_near(said.centerline, tolerance)
    right = said.centerline.are_near(real.centerline, tolerance)
    lines = {
        "Reference": real.centerline.coords[found],
        "Prediction": said.centerline.coords[right],
        "Missed": real.centerline.coords[~found],
        "Extra": said.centerline.coords[~right],
    }
    nodes = {"Reference's nodes": real.nodes.coords, "Prediction's nodes": said.nodes.coords}
    flat = [{name: each[:, axes] for name, each in group.items()} for group in (lines, nodes)]
    return skeleton_plot(flat[0], flat[1], shape[axes])


def _settings(settings: Mapping[str, Any]) -> ResultTable:
    given = {k: x for k, x in settings.items() if k != "evaluators" and x not in (None, [])}
    rows = [[key, x if isinstance(x, str) else json.dumps(x)] for key, x in given.items()]
    for each in settings["evaluators"]:
        options = "".join(f", {key}={value}" for key, value in each["options"].items())
        rows.append([each["name"], f"{each['distribution']} {each['version']}{options}"])
    about = "Each figure is of a whole image, with no clean-up. summary.json has these too."
    return ResultTable(title="Settings", method=about, columns=["Setting", "Value"], rows=rows)
