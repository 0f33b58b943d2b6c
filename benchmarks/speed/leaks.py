"""Extracting many small slides beside a tenth as many, each in a new process. It needs Linux."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import torch

import zoo
from benchmarks.speed.growth import SAME_MEMORY
from benchmarks.speed.measuring import Figure, Setup, in_new_process, peak_megabytes
from benchmarks.speed.slide_files import APERIO, write_slide


def measure(setup: Setup) -> Iterator[Figure]:
    count = setup.size(1000, 10)
    slide = write_slide(setup.folder / "small.svs", setup.slide, APERIO, 480, 0.5)
    few, many = (
        in_new_process(_extract, slide, slides, setup.device) for slides in (count // 10, count)
    )
    yield Figure.growth(
        f"Memory to extract {count:,} small slides", few[0], many[0], "MB", SAME_MEMORY
    )
    yield Figure.growth("Files left open", few[1], many[1], "", 1)


def _extract(slide: Path, count: int, device: torch.device) -> tuple[float, int]:
    folder = slide.parent / f"slides-{count}"
    folder.mkdir()
    for number in range(count):
        shutil.copy(slide, folder / f"{number}.svs")
    outcomes = zoo.extract(folder, out=folder / "out", mpp=2, tile_size=48, device=str(device))
    assert {outcome.status for outcome in outcomes} == {"done"}
    return peak_megabytes(), len(list(Path("/proc/self/fd").iterdir()))
