"""What a search reads, and its copies of the bags: `python -m benchmarks.cluster.sharing`.

A search of 20 trials runs on two workers, once with its bags in memory and once streaming them. It
needs Linux, and times nothing. Exits with 1 if a target is missed.
"""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import zoo
from benchmarks.cluster.openings import openings
from benchmarks.datasets.bags import random_cohort
from zoo.cluster.private import private_ray
from zoo.core.environment import environment
from zoo.core.tables.table import read_table

SLIDES, TILES, DIM, TRIALS = 40, 300, 256, 20
MOST_COPIES = 1.05  # of the features' bytes; each bag also has a header, and ends on a whole page


@contextmanager
def copies() -> Iterator[tuple[dict[int, int], set[int]]]:
    """Note the bytes of each copy of the bags, and which of our processes hold one."""
    sizes, holders, over = dict[int, int](), set[int](), threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            for process in _family(os.getpid()):
                with suppress(OSError):
                    for link in Path(f"/proc/{process}/fd").iterdir():
                        with suppress(OSError):
                            if "memfd:zoo-cache" in str(link.readlink()):
                                sizes[link.stat().st_ino] = 512 * link.stat().st_blocks
                                holders.add(process)

    (thread := threading.Thread(target=watch)).start()
    try:
        yield sizes, holders
    finally:
        over.set()
        thread.join()


def _family(process: int) -> Iterator[int]:
    yield process
    with suppress(OSError):
        for listed in Path(f"/proc/{process}/task").glob("*/children"):
            for child in listed.read_text().split():
                yield from _family(int(child))


def search(cohort: dict[str, Any], out: Path) -> list[Any]:
    """Each trial's score, and the answers for the test slides."""
    run = zoo.tune(
        out=out,
        trials=TRIALS,
        workers=2,
        cpus_per_worker=1,
        device="cpu",
        aggregator={"name": "abmil", "hidden_dim": 16, "attention_dim": 8},
        search={"train.lr": {"log": [1e-4, 1e-2]}},
        folds=1,
        tune={"sampler": "random", "scheduler": "none", "average": 1},
        train={"epochs": 2},
        **cohort,
    )
    table = read_table(out / "trials.csv")
    seconds = table.columns.index("seconds")
    return [[row[:seconds] + row[seconds + 1 :] for row in table.rows.values()], run.rows]


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        features, labels = random_cohort(folder / "bags", SLIDES, TILES, DIM)
        cohort = {"features": features, "labels": labels}
        with private_ray(folder / "ray-logs"):
            with openings(cohort["features"]) as held, copies() as (sizes, holders):
                from_memory = search(cohort, folder / "held")
            with openings(cohort["features"]) as streamed, environment(ZOO_BAGS_GB="0"):
                from_files = search(cohort, folder / "streamed")
    share = sum(sizes.values()) / (SLIDES * TILES * DIM * 4)
    print(
        f"The search opens each file {min(held.values())} to {max(held.values())} times (target: "
        f"once), and streaming it up to {max(streamed.values())} times.\n"
        f"{len(holders)} processes hold {len(sizes)} copies, of {share:.3f}x the features' bytes "
        f"(target: at most {MOST_COPIES:g}x).\n"
        f"The trials and the answers equal those of streaming: {from_memory == from_files}."
    )
    is_read_once = set(held.values()) == {1}
    is_shared = len(holders) >= 3 and share <= MOST_COPIES  # the command and both workers
    return 0 if is_read_once and is_shared and from_memory == from_files else 1


if __name__ == "__main__":
    sys.exit(main())
