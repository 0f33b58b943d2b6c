"""Five copies of one method, compared: `python -m benchmarks.copies DATA --work FOLDER`.

DATA is the folder that `benchmarks.datasets.tcga` describes. The copies of `mean` differ only in
their seeds, and are trained on the lung slides, with real and with shuffled labels. Each copy is
the reference in turn. Exits with 1 if too many of those tables call any copy different.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.stats import binom

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.core.progress import quietly
from zoo.core.tables.table import read_table, write_table
from zoo.runs.benchmark.statistics import LEVEL

COPIES = [{"name": "mean", "label": f"copy {at}", "seed": 100 * at} for at in range(5)]
TRAIN = {"epochs": 5}


def shuffle(labels: Path, work: Path) -> Path:
    """The same table, with the labels dealt out among the patients at random."""
    table = read_table(labels)
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows.values()]
    real = {row["case_id"]: row["label"] for row in rows}
    dealt = dict(zip(real, np.random.default_rng(0).permutation(list(real.values())), strict=True))
    path = work / "shuffled.csv"
    write_table(path, table.columns, (row | {"label": dealt[row["case_id"]]} for row in rows))
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    features, real = unpack(options.data, "lung", options.work), options.data / "lung.csv"
    called = []
    print("| Labels | Seeds | The copies' AUC | Tables that call a copy different | Lowest p |")
    print("|---|---|---|---|---|")
    for name, labels in {"real": real, "shuffled": shuffle(real, options.work)}.items():
        tasks = {name: {"features": features, "labels": labels, "train": TRAIN}}
        for seeds in (3, 2):
            lowest = []
            for copy in COPIES:
                suite = {"tasks": tasks, "methods": COPIES, "reference": copy["label"]}
                with quietly():
                    table = zoo.benchmark(suite | {"seeds": seeds}, out=options.work / name).table
                lowest.append(table["p_holm"].min())
            auc, own = table.query("metric == 'auc'")["value"], [p < LEVEL for p in lowest]
            cells = f"{auc.min():.3f} to {auc.max():.3f} | {sum(own)} of {len(own)}"
            print(f"| {name} | {seeds} | {cells} | {min(lowest):.2f} |", flush=True)
            called += own
    return int(sum(called) > binom.isf(0.05, len(called), LEVEL))


if __name__ == "__main__":
    sys.exit(main())
