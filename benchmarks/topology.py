"""The experiment of Sheng et al. 2015, and beyond: `python -m benchmarks.topology DATA --work DIR`.

DATA holds stare/ah (Hoover et al. 2000) and chase/first (CHASE_DB1; Fraz et al. 2012): the first
observers' masks. It leaves report.html with the plots, and exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import zoo
from benchmarks.datasets import damage
from zoo.cli.output import print_tables
from zoo.core.numbers.thinning import thin
from zoo.core.results import Plot
from zoo.core.tables.table import ResultTable
from zoo.masks.reading.files import read_raster
from zoo.render.page import write_page

Change = Callable[[np.ndarray], np.ndarray]
PAPERS = ("nmi", "correlation", "node_ratio")
EROSIONS = (2, 4)  # the paper does not give its own
SERIES: dict[str, tuple[Callable[[np.ndarray, int], np.ndarray], Sequence[int]]] = {
    "{} gaps": (damage.gaps, (10, 30, 90)),
    "{} spurs": (damage.spurs, (15, 50, 150)),
    "{} specks": (damage.specks, (50, 200, 800)),
    "{}% of the tree lost": (damage.lost, (10, 25, 50)),
}
SHOWN = ("dice", *PAPERS, "zoo_structure")


def read_masks(folder: Path) -> list[np.ndarray]:
    return [read_raster(file, "").values.astype(float) > 0 for file in sorted(folder.iterdir())]


def erosion_experiment(masks: Sequence[np.ndarray]) -> tuple[ResultTable, list[Plot], bool]:
    def figures(mask: np.ndarray, side: int) -> list[float]:
        eroded = damage.erode(mask, side)
        found = zoo.score(eroded, mask, metrics="topology")
        return [*(found[metric] for metric in PAPERS), float((thin(eroded) == thin(mask)).mean())]

    light, heavy = (np.transpose([figures(mask, side) for mask in masks]) for side in EROSIONS)
    names, wins = [*PAPERS, "accuracy after thinning"], (light > heavy).sum(axis=1)
    titles = [f"{side} × {side} erosion" for side in EROSIONS]
    table = ResultTable(
        title="The paper's experiment",
        method=f"Means over {len(masks)} STARE masks.",
        columns=["Metric", *titles, "Images on which the lighter is higher"],
        rows=[
            [metric, f"{light[at].mean():.4f}", f"{heavy[at].mean():.4f}", str(wins[at])]
            for at, metric in enumerate(names)
        ],
    )
    plots = []
    for at, name in enumerate(names):
        figure = Figure(figsize=(5.4, 3.4), layout="constrained")
        axes = figure.add_subplot(xlabel="Image", ylabel=name, xticks=[1, 5, 10, 15, 20])
        for values, title, marker in zip((light, heavy), titles, "os", strict=True):
            axes.plot(range(1, len(masks) + 1), values[at], f"-{marker}", ms=4, label=title)
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
        plots.append(Plot(name.replace(" ", "-"), figure, f"{name}, for each STARE image."))
    # Accuracy should fail to tell the erosions apart: neither may win on 75% of the images.
    return table, plots, bool((wins[:3] == len(masks)).all() and 0.25 < wins[3] / len(masks) < 0.75)


def damage_experiment(name: str, masks: Sequence[np.ndarray]) -> tuple[ResultTable, bool]:
    changes: dict[str, Change] = {
        "None": lambda mask: mask,
        "Shift of 1 pixel": lambda mask: damage.shift(mask, 1),
    }
    for title, (spoil, amounts) in SERIES.items():
        changes |= {title.format(amount): partial(_by, spoil, amount) for amount in amounts}
    changes["50% lost, and 50 spurs"] = lambda mask: damage.spurs(damage.lost(mask, 50), 50)
    metrics = "pixel,topology,structure"
    scores = [
        [zoo.score(change(mask), mask, metrics=metrics) for mask in masks]
        for change in changes.values()
    ]
    values = np.array([[[found[metric] for metric in SHOWN] for found in row] for row in scores])
    ours = values[..., -1]
    series = ours[2:-1].reshape(len(SERIES), -1, len(masks))
    steady = (np.diff(series, axis=1, prepend=1) < 0).all(axis=(0, 1)) & (ours[-1] < ours[-2])
    forgiving = (ours[0] == 1) & (ours[1] > ours[2:].max(axis=0))
    fooled = values[1, :, 1] < values[-2, :, 1]
    table = ResultTable(
        title=f"Known damage on {name}",
        method=f"Of {len(masks)} images, zoo_structure falls at each step on {steady.sum()}, and "
        f"puts the shift above all damage on {forgiving.sum()}. nmi puts the shift below losing "
        f"half the tree on {fooled.sum()}.",
        columns=["Change", *SHOWN],
        rows=[
            [change, *(f"{mean:.3f}" for mean in row.mean(axis=0))]
            for change, row in zip(changes, values, strict=True)
        ],
    )
    return table, bool(steady.all() and forgiving.all())


def _by(
    spoil: Callable[[np.ndarray, int], np.ndarray], amount: int, mask: np.ndarray
) -> np.ndarray:
    return spoil(mask, amount)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    stare, chase = (read_masks(options.data / folder) for folder in ("stare/ah", "chase/first"))
    paper, plots, repeated = erosion_experiment(stare)
    damaged = [damage_experiment("STARE", stare), damage_experiment("CHASE", chase)]
    tables = [table for table, _ in damaged]
    write_page(options.work, "Topology metrics under known damage", [], [paper, plots, *tables])
    print_tables([paper, *tables], options.work)
    return 0 if repeated and all(met for _, met in damaged) else 1


if __name__ == "__main__":
    sys.exit(main())
