"""A command from start to exit, beside Python importing torch.

For `zoo predict` the figure is CPU time, less that of answering for the slide in a warm process:
what is left is starting and drawing. With `--earlier`, it stands beside that checkout's.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import zoo
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.slide_files import APERIO, write_slide

COMMANDS, MOST_SECONDS = ("--help", "list"), 1
MODEL, LEAST_GAIN = "transmil-camelyon16.simulated", 2
MOST_TORCH_IMPORTS = 2.5  # the time of starting and drawing, in that of importing torch
_TORCH = ["-c", "import torch"]


def measure(setup: Setup) -> Iterator[Figure]:
    calls = [_TORCH, *(["-m", "zoo", word] for word in COMMANDS)]
    baseline, *times = setup.seconds([partial(_python, setup, call) for call in calls], 5)
    for command, seconds in zip(COMMANDS, times, strict=True):
        figure = Figure.gain(f"`zoo {command}`", baseline, seconds, "s")
        yield replace(figure, target=f"< {MOST_SECONDS} s", met=seconds < MOST_SECONDS)
    yield from measure_prediction(setup)


def measure_prediction(setup: Setup) -> Iterator[Figure]:
    slide = setup.slide or write_slide(setup.folder / "small.svs", None, APERIO, 1920, 0.486)
    model, out, cache = zoo.load(MODEL, device="cpu"), setup.folder / "out", setup.folder / "cache"
    [answering] = setup.seconds([partial(model.predict, slide)], 1, time.process_time)

    def predict(checkout: Path | None = None, is_first: bool = False) -> None:
        for folder in (out, cache) if is_first else (out,):
            shutil.rmtree(folder, ignore_errors=True)
        call = ["-m", "zoo", "predict", MODEL, str(slide.resolve()), "--out", str(out)]
        _python(setup, [*call, "--device", "cpu"], checkout)

    forms: list[Callable[[], object]] = [
        partial(_python, setup, _TORCH),
        partial(predict, is_first=True),
        predict,
    ]
    if setup.earlier:
        forms.append(partial(predict, setup.earlier))
    torch_alone, *whole = setup.seconds(forms, 2, _childrens_cpu_time)
    first, later, *earlier = (seconds - answering for seconds in whole)
    case = "`zoo predict`: starting and drawing"
    yield Figure.growth(f"{case}, beside torch", torch_alone, later, "s", MOST_TORCH_IMPORTS)
    yield Figure(
        "The same, before the encoder is cached", torch_alone, first, "s", first / torch_alone
    )
    for before in earlier:
        yield Figure.gain(f"{case}, beside the earlier checkout", before, later, "s", LEAST_GAIN)
        yield Figure.gain("The same, before the encoder is cached", before, first, "s")


def _python(setup: Setup, arguments: list[str], checkout: Path | None = None) -> None:
    variables = os.environ | {"ZOO_CACHE": str(setup.folder / "cache")}
    if checkout:
        places = checkout.resolve(), checkout.resolve() / "plugins", variables.get("PYTHONPATH", "")
        variables["PYTHONPATH"] = os.pathsep.join(map(str, places))
    call = [sys.executable, *arguments]
    subprocess.run(call, check=True, capture_output=True, env=variables, cwd=checkout)


def _childrens_cpu_time() -> float:
    used = os.times()
    return used.children_user + used.children_system
