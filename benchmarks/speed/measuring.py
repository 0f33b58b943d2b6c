"""What the parts share: their settings, their clocks and their rows."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

Result = TypeVar("Result")


@dataclass(frozen=True)
class Setup:
    folder: Path
    device: torch.device
    slide: Path | None
    quick: bool
    tcga: Path | None = None
    earlier: Path | None = None  # a checkout of another commit

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def now(self) -> float:
        """Return the time, after waiting for the device to finish its queued work."""
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        return time.perf_counter()

    def seconds(
        self,
        forms: Sequence[Callable[[], object]],
        rounds: int,
        clock: Callable[[], float] | None = None,
    ) -> list[float]:
        """Return the median time of each function in `forms`, after a warm-up round.

        The functions take turns, so that background noise affects them all alike.
        """
        clock, times = clock or self.now, []
        for form in [*forms] * (1 + self.size(rounds, 1)):
            start = clock()
            form()
            times.append(clock() - start)
        return [statistics.median(times[at :: len(forms)][1:]) for at in range(len(forms))]


@dataclass(frozen=True)
class Figure:
    case: str
    baseline: float | None
    ours: float
    unit: str
    ratio: float | None = None
    target: str = ""
    met: bool = True

    @classmethod
    def gain(cls, case: str, baseline: float, ours: float, unit: str, least: float = 0) -> Self:
        """Compare with a baseline. A unit with a slash is a rate; any other unit is a cost."""
        ratio = ours / baseline if "/" in unit else baseline / ours
        target = f"≥ {least:g}x" if least else ""
        return cls(case, baseline, ours, unit, ratio, target, met=ratio >= least)

    @classmethod
    def growth(cls, case: str, small: float, large: float, unit: str, most: float) -> Self:
        return cls(case, small, large, unit, large / small, f"≤ {most:g}x", large / small <= most)

    def row(self) -> str:
        def amount(value: float | None) -> str:
            if value is None:
                return ""
            digits = ",.0f" if value >= 100 else ".3g" if self.unit else ".7g"
            return f"{value:{digits}} {self.unit}".strip()

        ratio = f"{self.ratio:.2f}x" if self.ratio else ""
        target = self.target if self.met else f"{self.target} MISSED"
        return (
            f"| {self.case} | {amount(self.baseline)} | {amount(self.ours)} | {ratio} | {target} |"
        )


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """Return this process's peak memory on Linux. `getrusage` would count its parent's peak too."""
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1e3
