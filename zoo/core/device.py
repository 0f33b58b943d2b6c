"""Choosing where tensors live."""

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
