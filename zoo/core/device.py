"""Choosing where tensors live."""

import torch

from zoo.core.errors import ZooError, first_line


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device or, by default, CUDA, then MPS, then the CPU."""
    if name is None:
        mps_or_cpu = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else mps_or_cpu
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ZooError(
            f"The device '{name}' cannot be used: {first_line(error)}. Try --device cpu."
        ) from error


def claim_device(name: str | torch.device, threads: int) -> torch.device:
    """For a worker, which must keep to its share of the cores."""
    torch.set_num_threads(threads)
    return pick_device(name)
