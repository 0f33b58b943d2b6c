"""What a second worker gains a suite: `python -m benchmarks.cluster.suite_workers`.

One worker is this process, with no Ray. Each has one thread, and the bags are random. It needs two
idle cores for two minutes. Exits with 1 if the target is missed, or if the tables differ.
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import zoo
from benchmarks.cluster.search import make_cohort
from zoo.core.progress import log

TARGET = 1.8


class FirstTraining(logging.Handler):
    """Notes when a worker first says what it trains on."""

    at: float | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.at is None and "for training" in record.getMessage():
            self.at = time.perf_counter()


def timed(suite: dict[str, Any], out: Path, **compute: Any) -> tuple[zoo.Benchmark, float, float]:
    """The result, the seconds of the whole call, and those until its first training began."""
    first, start = FirstTraining(), time.perf_counter()
    log.addHandler(first)
    try:
        result = zoo.benchmark(suite, out=out, device="cpu", **compute)
    finally:
        log.removeHandler(first)
    return result, time.perf_counter() - start, (first.at or start) - start


def suite_of(cohort: dict[str, Any], epochs: int, seeds: int) -> dict[str, Any]:
    task = cohort | {"folds": 2, "train": {"epochs": epochs, "patience": None}}
    return {"tasks": {"random": task}, "methods": ["abmil", "mean"], "seeds": seeds}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=7)
    options = parser.parse_args()
    torch.set_num_threads(1)
    log.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as name:
        cohort, out = make_cohort(Path(name)), Path(name, ".runs")
        timed(suite_of(cohort, 1, 2), out / "warm")  # so that no side pays for this one's imports
        suite = suite_of(cohort, options.epochs, 3)
        paired, two, waiting = timed(suite, out / "two", workers=2, cpus_per_worker=1)
        alone, one, reading = timed(suite, out / "one")
    start, is_same = waiting - reading, alone.table.equals(paired.table)
    print(
        f"The suite takes {one:.1f} s on one worker and {two:.1f} s on two: {one / two:.2f}x.\n"
        f"Starting Ray and its workers is {start:.1f} s of that. Without it: "
        f"{one / (two - start):.2f}x (target: {TARGET:g}x).\n"
        f"The tables are {'equal' if is_same else 'NOT EQUAL'}."
    )
    return 0 if is_same and one / (two - start) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
