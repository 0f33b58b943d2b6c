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
from zoo.core.folders.output import stored_rows
from zoo.core.numbers.holm import holm
from zoo.core.tables.table import read_table, write_table
from zoo.runs.benchmark.results.statistics import LEVEL, p_value
from zoo.runs.benchmark.scores import SeedScores

COPIES = [{"name": "mean", "label": f"copy-{at}", "seed": 100 * at} for at in range(5)]
TRAIN = {"epochs": 2, "batch_size": 16, "lr": 1e-3}  # short, which leaves much to the seed


def shuffle(labels: Path, work: Path) -> Path:
    """The same table, with the labels dealt out among the patients at random."""
    table = read_table(labels)
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows.values()]
    real = {row["case_id"]: row["label"] for row in rows}
    dealt = dict(zip(real, np.random.default_rng(0).permutation(list(real.values())), strict=True))
    path = work / "shuffled.csv"
    write_table(path, table.columns, (row | {"label": dealt[row["case_id"]]} for row in rows))
    return path


def stored_aucs(folder: Path) -> np.ndarray:
    """The resampled AUC of the task in `folder`, as (copies, seeds, 1 + resamples)."""
    files = (sorted(copy.glob("seeds/*/scores.json")) for copy in sorted(folder.iterdir()))
    return np.array([[SeedScores.read(one).figures["auc"].values for one in own] for own in files])


def lowest_p(aucs: np.ndarray, reference: int, patients: int) -> float:
    """The lowest corrected p-value in the table that has this `reference`."""
    gaps = np.delete(aucs, reference, axis=0) - aucs[reference]
    return min(p for p in holm([p_value(gap, patients) for gap in gaps]) if p is not None)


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
        out = zoo.benchmark({"tasks": tasks, "methods": COPIES}, out=options.work / name).path
        rows = stored_rows(out / "runs" / name / "copy-0" / "splits.csv")
        patients = len({row["case_id"] for row in rows if row["role"] == "test"})
        for seeds in (3, 2):
            aucs = stored_aucs(out / "runs" / name)[:, :seeds]
            lowest = [lowest_p(aucs, reference, patients) for reference in range(len(COPIES))]
            means, own = aucs[..., 0].mean(axis=1), [p < LEVEL for p in lowest]
            cells = f"{means.min():.3f} to {means.max():.3f} | {sum(own)} of {len(own)}"
            print(f"| {name} | {seeds} | {cells} | {min(lowest):.2f} |", flush=True)
            called += own
    return int(sum(called) > binom.isf(0.05, len(called), LEVEL))


if __name__ == "__main__":
    sys.exit(main())
