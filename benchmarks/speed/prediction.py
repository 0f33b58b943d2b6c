"""`zoo predict` on two workers beside one, and with the four CAMELYON16 models beside one.

Each worker has one core and one thread. The single worker is this process, bound to one core where
the system allows it, and so are both sides of the comparison of models. It needs two idle cores.
"""

import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import zoo
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.slide_files import APERIO, write_slide
from zoo.core.progress import log

MODELS = [f"{name}-camelyon16" for name in ("transmil", "abmil", "dsmil", "clam")]
LEAST_GAIN, MOST_COST = 1.7, 1.3
_TILE = 192  # of those models, in the slides' pixels


@dataclass(frozen=True)
class Timed:
    """A call's `rows`, its `seconds` in all, and the time at which each slide was answered."""

    rows: list[dict[str, object]]
    seconds: float
    answered_at: list[float]

    @property
    def seconds_a_slide(self) -> float:
        """From the second answer to the last, which leaves out starting Ray and loading."""
        return (self.answered_at[-1] - self.answered_at[1]) / (len(self.answered_at) - 2)


def measure(setup: Setup) -> Iterator[Figure]:
    small = _slides(setup, "small", setup.size(20, 4), across=setup.size(20, 2))
    large = _slides(setup, "large", 1, across=setup.size(40, 2))
    with _one_core():
        _predict(setup, MODELS[:1], _slides(setup, "first", 1, across=2))  # which imports the rest
        one = _predict(setup, MODELS[:1], small)
        for slides in (large, small[:2]):
            single, four = (_predict(setup, models, slides) for models in (MODELS[:1], MODELS))
            case = f"Four models beside one, on slides of {single.rows[0]['tiles']:,} tiles"
            if slides is large:
                yield Figure.growth(case, single.seconds, four.seconds, "s", MOST_COST)
            else:
                yield Figure(case, single.seconds, four.seconds, "s", four.seconds / single.seconds)
    two = _predict(setup, MODELS[:1], small, workers=2, cpus_per_worker=1)
    case = f"Two workers beside one, on {len(small)} slides of {one.rows[0]['tiles']:,} tiles"
    a_slide = one.seconds_a_slide, two.seconds_a_slide
    yield Figure.gain(f"{case}: a slide, once started", *a_slide, "s", LEAST_GAIN)
    yield Figure.gain("The whole call, with Ray's start and end", one.seconds, two.seconds, "s")
    yield Figure.gain("The most that two cores give: encoding alone", *_encoding_times(setup), "s")
    differing = sum(mine != theirs for mine, theirs in zip(one.rows, two.rows, strict=True))
    yield Figure("Rows that differ", None, differing, "", target="0", met=not differing)


def _encoding_times(setup: Setup) -> tuple[float, float]:
    """Seconds to encode some tiles in one thread, and in two that share no work and no lock.

    A virtual machine's two cores may be one core's two threads, and then no two workers gain more.
    """
    model = zoo.load(MODELS[0], device="cpu")
    assert isinstance(model, zoo.SlideModel)
    side, usual, seconds = model.preprocessing.tiling.tile_size, torch.get_num_threads(), []
    tiles = np.random.default_rng(0).integers(
        0, 256, (setup.size(560, 14), side, side, 3), np.uint8
    )
    model.encode_tiles(tiles[:1])
    for threads in (1, 2):
        torch.set_num_threads(threads)
        start = time.perf_counter()
        model.encode_tiles(tiles)
        seconds.append(time.perf_counter() - start)
    torch.set_num_threads(usual)
    return seconds[0], seconds[1]


def _slides(setup: Setup, name: str, count: int, across: int) -> list[Path]:
    """So many copies of a slide that is all tissue, with `across` tiles to a side."""
    first = write_slide(setup.folder / f"{name}.svs", setup.slide, APERIO, across * _TILE, 0.486)
    return [Path(shutil.copy(first, setup.folder / f"{name}{at}.svs")) for at in range(count)]


def _predict(
    setup: Setup,
    models: Sequence[str],
    slides: Sequence[Path],
    workers: int | None = None,
    cpus_per_worker: int | None = None,
) -> Timed:
    out, answered_at = setup.folder / "answers", []
    shutil.rmtree(out, ignore_errors=True)  # or the call would skip what is answered

    class Clock(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage().startswith("["):  # the line of a slide's outcome
                answered_at.append(time.perf_counter())

    level, start = log.level, time.perf_counter()
    log.setLevel(logging.INFO)
    log.addHandler(clock := Clock())
    try:
        result = zoo.predict(
            models,
            slides,
            out=out,
            device=str(setup.device),
            workers=workers,
            cpus_per_worker=cpus_per_worker,
        )
    finally:
        log.removeHandler(clock)
        log.setLevel(level)
    return Timed(result.outcomes, time.perf_counter() - start, answered_at)


@contextmanager
def _one_core() -> Iterator[None]:
    """Without the binding, the threads that read would use the second worker's core."""
    threads = torch.get_num_threads()
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    torch.set_num_threads(1)
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        if cores:
            os.sched_setaffinity(0, cores)
