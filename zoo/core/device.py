"""Choosing where tensors live."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from zoo.core.errors import ZooError, first_line


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name` or, by default, CUDA, then MPS, then the CPU."""
    if name is None:
        mps_or_cpu = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else mps_or_cpu
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ZooError(
            f"The device '{name}' cannot be used: {first_line(error)}. Try --device cpu."
        ) from error


def claim_device(name: str | torch.device | None, threads: int | None) -> torch.device:
    """Pick the device `name`, and limit torch to a worker's share of `threads`, if one is given."""
    if threads:
        torch.set_num_threads(threads)
    return pick_device(name)


@contextmanager
def explain_memory(subject: str, remedy: str) -> Iterator[None]:
    """Turn running out of memory inside the block into a `ZooError` about `subject`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise ZooError(f"{subject} needs more memory than is free. {remedy}") from error


def is_out_of_memory(error: Exception) -> bool:
    """The CPU, cuBLAS, cuDNN and MPS raise a plain RuntimeError, so the message is checked too."""
    in_words = re.search("out of memory|ALLOC(ATION)?_FAILED|can't allocate memory", str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(in_words)


def pinned(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`values` as a tensor of `dtype`, page-locked if `device` is a GPU for a direct copy."""
    tensor = torch.as_tensor(values, dtype=dtype)
    if device.type != "cuda" or not tensor.is_cpu:
        return tensor
    with torch.cuda.device(device):  # a new thread would otherwise start up the first GPU too
        return tensor.pin_memory()


def send(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy `values` to `device` as `dtype`, without waiting for the work queued on a GPU."""
    return pinned(values, device, dtype).to(device, non_blocking=device.type == "cuda")
