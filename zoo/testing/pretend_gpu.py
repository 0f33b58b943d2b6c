"""A process in which torch believes that it has one CUDA GPU."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace
from typing import Any

import torch

from zoo.testing.pretend_backward import run_backward
from zoo.testing.pretend_tensor import PretendMode, PretendTensor

_CARD = SimpleNamespace(
    name="Pretend GPU", major=8, minor=0, total_memory=2**31, multi_processor_count=1
)


def pretend_gpu_process() -> ProcessPoolExecutor:
    """Start a process with a pretend `cuda:0`, which computes on the CPU.

    As on a real GPU, mixing devices or calling `numpy()` raises an error, and autocast follows
    CUDA's rules. The changes to torch cannot be undone, so they get a process of their own.

    Examples:
        >>> with pretend_gpu_process() as process:
        ...     process.submit(a_function_that_uses_cuda, "its argument").result()
    """
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_install)


def _install() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a real GPU is left alone
    # Torch's own fake tensors use these two to work without a driver.
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    _answer_for_the_driver()
    torch.autograd._engine_run_backward = run_backward  # type: ignore[attr-defined, assignment]
    torch.Tensor.pin_memory = lambda tensor: tensor  # type: ignore[method-assign, assignment, misc]
    _keep_parameters_when_they_move()
    # Fused Adam and the other operators over lists are used only for types that torch knows.
    torch.utils._foreach_utils._foreach_supported_types.append(PretendTensor)  # type: ignore[arg-type]
    # The other kinds of attention have kernels for CUDA alone.
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.backends.cudnn.enabled = False
    _enter_the_mode_in_every_thread()


def _answer_for_the_driver() -> None:
    answers = {
        "_lazy_init": None,
        "is_available": True,
        "is_initialized": True,
        "device_count": 1,
        "current_device": 0,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "set_device": None,
        "synchronize": None,
        "empty_cache": None,
        "is_current_stream_capturing": False,
        "is_bf16_supported": True,
        "get_device_properties": _CARD,
        "reset_peak_memory_stats": None,
        "max_memory_allocated": 0,
        "mem_get_info": (_CARD.total_memory, _CARD.total_memory),
        # Random numbers come from the CPU's generator, which torch seeds and restores too.
        "manual_seed": None,
        "manual_seed_all": None,
        "get_rng_state": torch.empty(0, dtype=torch.uint8),
        "set_rng_state": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _returning(answer))


def _returning(answer: object) -> Any:
    return lambda *arguments, **options: answer


def _keep_parameters_when_they_move() -> None:
    """A parameter must stay the same object, as on a GPU, or tied weights would come apart."""
    convert = torch.nn.Module._apply

    def convert_by_swapping(*arguments: Any, **options: Any) -> Any:
        # Left on, it would also change `load_state_dict`, which then fails for recurrent layers.
        was_on = torch.__future__.get_swap_module_params_on_conversion()
        torch.__future__.set_swap_module_params_on_conversion(True)
        try:
            return convert(*arguments, **options)
        finally:
            torch.__future__.set_swap_module_params_on_conversion(was_on)

    torch.nn.Module._apply = convert_by_swapping  # type: ignore[method-assign]


def _enter_the_mode_in_every_thread() -> None:
    run = threading.Thread.run

    def run_in_the_mode(thread: threading.Thread) -> None:
        torch._C._set_only_lift_cpu_tensors(True)
        with PretendMode():
            run(thread)

    threading.Thread.run = run_in_the_mode  # type: ignore[method-assign, assignment]
    PretendMode().__enter__()
