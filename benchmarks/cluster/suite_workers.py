"""What a second worker gains a suite: `python -m benchmarks.cluster.suite_workers --work FOLDER`.

It times the whole `zoo benchmark` command, from its imports to its report, with one worker and with
two. Each worker has one thread. The target leaves out only the start of Ray and its workers, which
is how much later the first training begins. Two plain processes show what the machine can gain.

It needs two idle cores for five minutes. Each part keeps its times in the folder, so the parts may
be run one at a time. Exits with 1 if the target is missed, or if the tables differ.
"""

import argparse
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional as F

import zoo
from benchmarks.datasets.bags import random_cohort
from benchmarks.datasets.tcga import unpack
from zoo.core.files import read_json, write_json
from zoo.core.settings.recipes import write_yaml

TARGET = 1.8
PARTS = ("plain", "two", "one")
SLIDES, TILES, DIM = 958, 40, 192  # as TCGA lung has
PLAIN_STEPS, PLAIN_ROUNDS = 1500, 3


def write_suite(work: Path, tcga: Path | None, epochs: int) -> Path:
    """The longer method comes last, which is the order that leaves a worker idle longest."""
    if tcga:
        features, labels = unpack(tcga, "lung", work), tcga.resolve() / "lung.csv"
    else:
        shutil.rmtree(work / "bags", ignore_errors=True)
        features, labels = random_cohort(work / "bags", SLIDES, TILES, DIM)
    task = {"features": str(features), "labels": str(labels), "folds": 3}
    train = {"train": {"epochs": epochs, "patience": None}}
    suite = {"tasks": {"lung": task | train}, "methods": ["mean", "abmil"], "seeds": 3}
    write_yaml(file := work / "suite.yaml", suite)
    return file


def time_command(suite: Path, out: Path, *flags: str) -> dict[str, Any]:
    """The command's seconds, in all and until its first training, and the table that it wrote."""
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "zoo", "benchmark", str(suite), "--out", str(out), *flags]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--device", "cpu"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    ) as process:
        said = [(time.perf_counter() - start, line.rstrip()) for line in process.stderr or ()]
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit("\n".join(line for _, line in said))
    first = next(at for at, line in said if line.startswith("Starting lung"))
    table = (out / "table.csv").read_text(encoding="utf-8")
    return {"seconds": seconds, "until_training": first, "table": table, "log": said}


def plain_seconds(steps: int) -> float:
    """The time of a bare training loop, which waits for no file and no other process."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = zoo.create("abmil", in_dim=DIM, num_outputs=2).train()
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    bags, start = torch.rand(SLIDES, TILES, DIM), time.perf_counter()
    for step in range(steps):
        F.cross_entropy(network(bags[step % SLIDES]).logits, torch.tensor(step % 2)).backward()
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - start


def time_plain() -> dict[str, Any]:
    """How much more two independent processes do than one, in rounds that take turns."""
    gains = []
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(plain_seconds, [PLAIN_STEPS // 10] * 2)  # both import, and warm up
        for _ in range(PLAIN_ROUNDS):
            alone = pool.apply(plain_seconds, [PLAIN_STEPS])
            gains.append(2 * alone / statistics.fmean(pool.map(plain_seconds, [PLAIN_STEPS] * 2)))
    return {"gains": gains}


def report(plain: dict[str, Any], two: dict[str, Any], one: dict[str, Any]) -> bool:
    """Print the result, and return whether it meets the target."""
    start, is_same = two["until_training"] - one["until_training"], one["table"] == two["table"]
    gain, gains = one["seconds"] / (two["seconds"] - start), plain["gains"]
    print(
        f"The command takes {one['seconds']:.1f} s on one worker and {two['seconds']:.1f} s on "
        f"two: {one['seconds'] / two['seconds']:.2f}x.\n"
        f"Starting Ray and its workers is {start:.1f} s of that. Without it: {gain:.2f}x "
        f"(target: {TARGET:g}x).\n"
        f"Two plain processes gain {statistics.median(gains):.2f}x here "
        f"({min(gains):.2f}x to {max(gains):.2f}x).\n"
        f"The tables are {'equal' if is_same else 'NOT EQUAL'}."
    )
    return bool(is_same and gain >= TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="For the bags, runs and times.")
    parser.add_argument("--tcga", type=Path, help="Train on its lung.zip, in place of drawn bags.")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--only", choices=PARTS, help="Time this part, and keep the others' times.")
    options = parser.parse_args()
    (work := options.work.resolve()).mkdir(parents=True, exist_ok=True)
    suite = write_suite(work, options.tcga, options.epochs)
    timers = {
        "plain": time_plain,
        "two": lambda: time_command(suite, work / "two", "--workers=2", "--cpus-per-worker=1"),
        "one": lambda: time_command(suite, work / "one"),
    }
    files = {part: work / f"{part}.json" for part in PARTS}
    for part in [options.only] if options.only else PARTS:
        write_json(files[part], timers[part]())
    if lacking := [part for part in PARTS if not files[part].is_file()]:
        print(f"Still to be timed: {', '.join(lacking)}.")
        return 0
    return 0 if report(*map(read_json, files.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
