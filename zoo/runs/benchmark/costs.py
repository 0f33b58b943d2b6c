"""The time and the memory that one training takes, kept so that a kill does not reset them."""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil
import torch

from zoo.core.files import read_json, write_json

_LOOK_EVERY, _SAVE_EVERY = 0.02, 5.0  # seconds
_MB = 2**20

Trained = TypeVar("Trained")


@dataclass(frozen=True)
class Cost:
    """Both are None for a training that was not measured from its start."""

    seconds: float | None = None
    peak_mb: float | None = None


def measured(
    train: Callable[[], Trained], record: Path, device: torch.device, has_begun: bool
) -> tuple[Trained, Cost]:
    """Call `train`, and add what it takes to the `record`, unless that is of a finished training.

    Args:
        train: Trains, resumes, or only reads a finished checkpoint.
        record: A JSON file.
        device: On CUDA the memory is the GPU's, and elsewhere the process's.
        has_begun: Whether there is a checkpoint already.
    """
    if not has_begun:
        write_json(record, {"seconds": 0.0, "peak_mb": 0.0, "is_finished": False})
    elif not record.is_file():
        return train(), Cost()
    before = read_json(record, "Delete it.")
    if before["is_finished"]:
        return train(), Cost(before["seconds"], before["peak_mb"])
    meter = _Meter(record, device, before["seconds"], before["peak_mb"])
    meter.start()
    try:
        trained = train()
    finally:
        meter.has_ended.set()
        meter.join()
    return trained, meter.save(is_finished=True)


class _Meter(threading.Thread):
    """Watches how far the memory rises above what was in use when the training began."""

    def __init__(self, record: Path, device: torch.device, seconds: float, peak_mb: float) -> None:
        super().__init__(daemon=True)
        self.has_ended = threading.Event()
        self._record, self._device, self._process = record, device, psutil.Process()
        gc.collect(1)
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        elif sys.platform == "linux":
            # glibc keeps freed memory for reuse, which would hide what a later training needs.
            getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        self._base, self._peak_mb = self._bytes(), peak_mb
        self._origin = time.perf_counter() - seconds

    def run(self) -> None:
        saved = time.perf_counter()
        while not self.has_ended.wait(_LOOK_EVERY):
            self._look()
            if time.perf_counter() - saved > _SAVE_EVERY:
                self.save(is_finished=False)
                saved = time.perf_counter()

    def save(self, *, is_finished: bool) -> Cost:
        self._look()
        cost = Cost(round(time.perf_counter() - self._origin, 3), round(self._peak_mb, 1))
        write_json(self._record, vars(cost) | {"is_finished": is_finished})
        return cost

    def _look(self) -> None:
        self._peak_mb = max(self._peak_mb, (self._bytes() - self._base) / _MB)

    def _bytes(self) -> int:
        if self._device.type == "cuda":
            return torch.cuda.max_memory_allocated(self._device)
        return self._process.memory_info().rss
