"""What Ray costs a search, and what a second worker gains: `python -m benchmarks.cluster.search`.

Every worker has one thread, and the bags are random. It needs two idle cores for ten minutes.
Exits with 1 if a target is missed.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

import zoo
from zoo.core.tables.table import write_table

OVERHEAD_TARGET, SPEEDUP_TARGET = 2.0, 1.7
FEW, MANY = 4, 34  # one-epoch trials
LONG_TRIALS, LONG_EPOCHS = 12, 60


def make_cohort(folder: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    rows = [{"slide_id": f"s{n}", "case_id": f"p{n}", "label": n % 2} for n in range(120)]
    for row in rows:
        np.save(folder / f"{row['slide_id']}.npy", rng.random((200, 384), np.float32))
    write_table(folder / "labels.csv", list(rows[0]), rows)
    return {"features": folder, "labels": folder / "labels.csv", "aggregator": "abmil"}


def search_seconds(cohort: dict[str, Any], trials: int, epochs: int, workers: int) -> float:
    """Time a whole search, from starting Ray to writing the report.

    Each trial has one fold and runs to its end, so that it does the work of a plain training.
    """
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        zoo.tune(
            out=out,
            trials=trials,
            workers=workers,
            cpus_per_worker=1,
            device="cpu",
            search={"train.lr": {"log": [1e-5, 1e-4]}},
            folds=1,
            tune={"scheduler": "none", "average": 1, "default_first": False},
            train={"epochs": epochs, "patience": None},
            **cohort,
        )
        return time.perf_counter() - start


def plain_seconds(cohort: dict[str, Any], epochs: int) -> float:
    """Return the seconds that `epochs` extra epochs add to a training run without Ray."""
    torch.set_num_threads(1)
    seconds = []
    for count in (1, 1, 1 + epochs):  # the first warms up
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            train = {"epochs": count, "patience": None, "lr": 3e-5}
            zoo.train(out=out, device="cpu", train=train, **cohort)
            seconds.append(time.perf_counter() - start)
    return seconds[2] - seconds[1]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        cohort = make_cohort(Path(folder))
        alone = plain_seconds(cohort, LONG_EPOCHS)
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            paired = np.mean(pool.starmap(plain_seconds, [(cohort, LONG_EPOCHS)] * 2))
        few, many = (search_seconds(cohort, trials, 1, 1) for trials in (FEW, MANY))
        one, two = (search_seconds(cohort, LONG_TRIALS, LONG_EPOCHS, workers) for workers in (1, 2))
    trial, epoch = (many - few) / (MANY - FEW), alone / LONG_EPOCHS
    print(
        f"An extra trial takes {trial:.2f} s, and its epoch {epoch:.2f} s with no Ray: "
        f"{trial - epoch:.2f} s of overhead (target: under {OVERHEAD_TARGET:g}).\n"
        f"A search takes {one:.0f} s on one worker and {two:.0f} s on two: {one / two:.2f}x "
        f"(target: {SPEEDUP_TARGET:g}x). Two plain processes gain {2 * alone / paired:.2f}x here."
    )
    return 0 if trial - epoch < OVERHEAD_TARGET and one / two >= SPEEDUP_TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
