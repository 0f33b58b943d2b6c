"""A command from start to exit, beside Python importing torch."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.speed.measuring import Figure, Setup

COMMANDS, MOST_SECONDS = ("--help", "list"), 1


def measure(setup: Setup) -> Iterator[Figure]:
    calls = [["-c", "import torch"], *(["-m", "zoo", word] for word in COMMANDS)]
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    baseline, *times = setup.seconds([partial(run, [sys.executable, *call]) for call in calls], 5)
    for command, seconds in zip(COMMANDS, times, strict=True):
        figure = Figure.gain(f"`zoo {command}`", baseline, seconds, "s")
        yield replace(figure, target=f"< {MOST_SECONDS} s", met=seconds < MOST_SECONDS)
