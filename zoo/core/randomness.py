"""Drawing torch's random numbers from a seed, without moving the caller's generators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def torch_seed(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the CPU and one GPU inside the block, and give their generators back after it.

    `torch.manual_seed` would also reseed every other GPU, which may be running the caller's work.

    Args:
        seed: The seed.
        device: Where the block computes. A CUDA device becomes the current one, which is the one
            that is seeded by default, so a block within this one need not name it.
    """
    with ExitStack() as stack:
        if device is not None and device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        in_use = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices=in_use))
        torch.default_generator.manual_seed(seed)
        if in_use:
            torch.cuda.manual_seed(seed)
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            torch.mps.manual_seed(seed)
        yield
