"""What a device is, and how much time and memory work takes on it."""

import platform
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def describe_device(device: torch.device) -> str:
    """All that a reader of the speeds needs to know about `device`."""
    if device.type != "cuda":
        return f"{device}, {platform.machine()}, threads: {torch.get_num_threads()}"
    card = torch.cuda.get_device_properties(device)
    toolkit = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
    memory = f"{card.total_memory / 2**30:.0f} GiB"
    return f"{device}, {card.name}, sm_{card.major}{card.minor}, {memory}, {toolkit}"


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """What `work` returns, and its seconds. It must end by reading a result from the device."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def forget_peak_memory(device: torch.device) -> None:
    module = torch.get_device_module(device)
    if hasattr(module, "reset_peak_memory_stats"):
        module.reset_peak_memory_stats(device)


def peak_memory(device: torch.device) -> str:
    """The most that was in use on `device`. Where torch does not count that, the process's."""
    module = torch.get_device_module(device)
    if hasattr(module, "max_memory_allocated"):
        return f"peak {module.max_memory_allocated(device) / 2**20:,.0f} MiB"
    if sys.platform == "win32":
        return "peak memory is not measured on Windows"
    import resource

    unit = 1 if sys.platform == "darwin" else 1024  # Linux counts in kibibytes
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return f"process peak {most / 2**20:,.0f} MiB"
