"""Choosing where tensors live."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from zoo.core.errors import ZooError, first_line, says_device_is_full

SomeModule = TypeVar("SomeModule", bound=nn.Module)
_FREE_THE_GPU = "Stop other programs that use the GPU, or try --device cpu."


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name` or, by default, CUDA, then MPS, then the CPU."""
    if name is None:
        mps_or_cpu = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else mps_or_cpu
    try:
        # Allocating alone succeeds on a card that this torch has no kernels for. Reading the sum
        # waits for the kernel, whose failure would otherwise be reported by some later call.
        probe = torch.ones(2, device=name)
        probe.sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ZooError(f"The device '{name}' cannot be used: {_explain(name, error)}") from error
    return probe.device


def _explain(name: str | torch.device, error: Exception) -> str:
    """The cause of a failed probe, and its remedy."""
    if is_out_of_memory(error):
        return f"it has no free memory. {_FREE_THE_GPU}"
    if "no kernel image is available" not in str(error):
        return f"{first_line(error)}. Try --device cpu."
    major, minor = torch.cuda.get_device_capability(name)
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(name)}, "
        f"which is sm_{major}{minor}. It was built for {', '.join(torch.cuda.get_arch_list())}. "
        "Install a build for this card (https://pytorch.org/get-started), or try --device cpu."
    )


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
        message = f"{subject} needs more memory than is free. {remedy}"
        if isinstance(error, torch.OutOfMemoryError) or re.search(
            "CUDA|CUBLAS|CUDNN|MPS", str(error)
        ):
            message += f" It is the GPU's memory that ran out. {_FREE_THE_GPU}"
        raise ZooError(message) from error


def place(module: SomeModule, device: torch.device) -> SomeModule:
    """Move `module` to `device`, and raise a `ZooError` if its weights do not fit there."""
    with explain_memory("The model", "Choose a smaller one."):
        return module.to(device)


def is_out_of_memory(error: Exception) -> bool:
    """The CPU, cuBLAS, cuDNN and MPS raise a plain RuntimeError, so the message is checked too."""
    in_words = says_device_is_full(error) or "can't allocate memory" in str(error)
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or in_words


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


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the CUDA `device` computes in bfloat16 itself, and does not emulate it."""
    with torch.cuda.device(device):  # torch answers for the current GPU
        return torch.cuda.is_bf16_supported(including_emulation=False)
