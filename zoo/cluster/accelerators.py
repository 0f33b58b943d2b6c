"""What a node's GPUs are to torch.

Ray's `GPU` resource also counts Apple's and Intel's chips, and cards that the installed torch
cannot drive. So torch is asked, in a process on the node: the caller's never imports it.
"""

from collections.abc import Callable, Sequence

from zoo.cluster.asking import Node, ask, live_nodes
from zoo.core.progress import log

_known: dict[str, str] = {}  # by node id, since each question costs an import of torch


def usable_devices(nodes: Sequence[Node]) -> dict[str, str]:
    """The best device of each of `nodes` that answers, by its id: "cuda", "mps" or "cpu"."""
    new = [node for node in nodes if node["NodeID"] not in _known]
    # A process that has started CUDA would ignore the GPUs that Ray later assigns to it.
    for node, device in ask(new, _device_check(), once=True):
        if isinstance(device, str):
            _known[node["NodeID"]] = device
    return {node["NodeID"]: _known[node["NodeID"]] for node in nodes if node["NodeID"] in _known}


def default_device() -> str:
    """The device for workers if none is named: CUDA on any node, MPS on all, or else the CPU."""
    nodes = [node for node in live_nodes() if node["Resources"].get("CPU")]
    with_gpus = [node for node in nodes if node["Resources"].get("GPU")]
    devices = list(usable_devices(with_gpus).values())
    if "cuda" in devices:
        return "cuda"
    if devices and devices.count("mps") == len(nodes):
        return "mps"
    if with_gpus:
        log.warning(
            "Ray has GPUs, but torch finds no CUDA there, so the workers use the CPU. "
            "`zoo doctor` on such a node shows what its torch can use."
        )
    return "cpu"


def _device_check() -> Callable[[], str]:
    """Ray pickles an inner function with its code, so it also runs on a node that lacks zoo."""

    def best_device() -> str:
        import importlib
        import os

        # Ray may hide the GPUs from a task that has reserved none, and a busy node has none free.
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
            del os.environ["CUDA_VISIBLE_DEVICES"]
        torch = importlib.import_module("torch")
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"

    return best_device
