"""Each job is compared with the same job at a tenth of the size.

Memory is the peak of a new process, and measuring it needs Linux.
"""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import zoo
from benchmarks.speed.aggregators import DIM, built_in, our_pass
from benchmarks.speed.measuring import Figure, Setup, in_new_process, peak_megabytes
from benchmarks.speed.slide_files import APERIO, write_slide
from zoo.core.progress import log
from zoo.core.tables.table import write_table
from zoo.slides.features.bags import read_record, write_features
from zoo.slides.reading.slide import Slide
from zoo.slides.records import Tiling
from zoo.slides.tiling.plan import plan_tiles, read_tiles

TIME, SAME_MEMORY, SLIDE_MEGABYTES = 12, 1.1, 2000


def measure(setup: Setup) -> Iterator[Figure]:
    for part in (_bags, _large_slide, _cohort):
        yield from part(setup)


def _bags(setup: Setup) -> Iterator[Figure]:
    bag = torch.rand(setup.size(88_000, 30), DIM, device=setup.device)
    for name in built_in():
        forms = [our_pass(name, tiles, False) for tiles in (bag[: len(bag) // 10], bag)]
        small, large = setup.seconds(forms, 7)
        case = f"`{name}` on {len(bag):,} tiles"
        yield Figure.growth(case, 1e3 * small, 1e3 * large, "ms", TIME)


def _large_slide(setup: Setup) -> Iterator[Figure]:
    side, path = setup.size(100_000, 1000), setup.folder / "large.svs"
    (small_time, small_peak), (seconds, peak) = (
        in_new_process(_tile_and_read, write_slide(path, setup.slide, APERIO, width, 0.5))
        for width in (round(side / math.sqrt(10)), side)
    )
    case = f"Tiling and reading {side:,} × {side:,} pixels"
    yield Figure.growth(case, small_time, seconds, "s", TIME)
    memory = Figure.growth("Its memory", small_peak, peak, "MB", TIME)
    yield replace(memory, target=f"< {SLIDE_MEGABYTES:,} MB", met=peak < SLIDE_MEGABYTES)


def _tile_and_read(path: Path) -> tuple[float, float]:
    """The worst case: one level, all tissue, and the largest batches and most threads of a GPU."""
    start = time.perf_counter()
    with Slide(path) as slide:
        plan = plan_tiles(slide, 0.5, Tiling())
        assert sum(map(len, read_tiles(slide, plan, 256, 256, 8))) == len(plan.coords) > 0
    return time.perf_counter() - start, peak_megabytes()


def _cohort(setup: Setup) -> Iterator[Figure]:
    count, folder = setup.size(10_000, 200), setup.folder
    slide = write_slide(folder / "one.svs", setup.slide, APERIO, 480, 0.5)
    zoo.extract(slide, out=folder / "one", device="cpu")
    record, _ = read_record(folder / "one" / "one.h5")
    assert record is not None
    rng, coords = np.random.default_rng(0), np.array(list(np.ndindex(5, 6))) * 256
    for number in range(count):
        features = rng.random((len(coords), DIM), np.float32)
        write_features(folder / "cohort" / f"{number}.h5", [features], coords, record)
    few, many = (
        in_new_process(_train, folder, slides, setup.device) for slides in (count // 10, count)
    )
    yield Figure.growth(
        f"A streamed epoch of {count:,} slides, with its report", few[0], many[0], "s", TIME
    )
    yield Figure.growth("Its memory", few[1], many[1], "MB", SAME_MEMORY)


def _train(folder: Path, count: int, device: torch.device) -> tuple[float, float]:
    log.setLevel("ERROR")  # hides the warning about files that have no label
    os.environ["ZOO_BAGS_GB"] = "0"  # as for a cohort that does not fit in memory
    rows = [{"slide_id": n, "case_id": n, "label": n % 2} for n in range(count)]
    write_table(folder / "labels.csv", list(rows[0]), rows)
    start = time.perf_counter()
    zoo.train(
        features=folder / "cohort",
        labels=folder / "labels.csv",
        aggregator="abmil",
        train={"epochs": 1},
        out=folder / f"run-{count}",
        device=str(device),
    )
    return time.perf_counter() - start, peak_megabytes()
