"""What each worker gets, and whether the cluster has room for the workers asked for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ray

from zoo.cluster.request import Request
from zoo.core.errors import ZooError

Resources = Mapping[str, float]  # of one node


@dataclass(frozen=True)
class Slot:
    """The CPUs, the share of a GPU and the device that one worker gets."""

    cpus: int
    gpus: float
    device: str

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    def count_on(self, node: Resources) -> int:
        """How many such workers fit on a `node` with these resources."""
        by_cpu = int(node.get("CPU", 0) // self.cpus)
        if not self.gpus:
            return by_cpu
        return min(by_cpu, int(node.get("GPU", 0)) * int(1 / self.gpus + 1e-6))

    def room(self) -> int:
        """How many such workers the live nodes could hold, were they idle."""
        return sum(map(self.count_on, _live_nodes()))

    def check_room(self, wanted: int = 1) -> None:
        """Raise if the live nodes cannot hold `wanted` such workers."""
        if self.room() < wanted:
            raise ZooError(
                f"Nodes have left, and the rest have no room for a worker with {self}. When they "
                "are back, the same command resumes."
            )


def plan_workers(request: Request, nodes: Sequence[Resources] | None = None) -> tuple[int, Slot]:
    """The number of workers and the size of each, for `request` on `nodes` (by default Ray's)."""
    nodes = _live_nodes() if nodes is None else nodes
    cpus, gpus = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
    # On this machine the workers divide all the cores. On a cluster each gets one unless asked.
    wanted = request.workers or (None if request.address else 1)
    threads = request.cpus_per_worker or 1
    if wanted and not request.address and len(nodes) == 1:
        threads = request.cpus_per_worker or max(1, cpus // wanted)
    share = _gpu_share(request, gpus, wanted)
    slot = Slot(threads, share, request.device or ("cuda" if share else "cpu"))
    room = sum(map(slot.count_on, nodes))
    if room < (wanted or 1):
        raise ZooError(
            f"There is room for {room} workers with {slot} each, not {wanted or 1}: Ray has {cpus} "
            f"CPU and {gpus} GPU in all. Lower --workers, --cpus-per-worker or --gpus-per-worker."
        )
    return wanted or room, slot


def _gpu_share(request: Request, gpus: int, workers: int | None) -> float:
    device, share = request.device, request.gpus_per_worker
    if device not in (None, "cpu", "cuda", "mps"):
        raise ZooError(
            f"With workers, --device is cpu, cuda or mps, not '{device}'. Choose among GPUs with "
            "CUDA_VISIBLE_DEVICES."
        )
    if share is None:
        if device == "cuda" or (device is None and gpus):
            return math.floor(1e4 / math.ceil((workers or 1) / max(gpus, 1))) / 1e4 if gpus else 1
        return 0
    if share > 1:
        raise ZooError("A worker uses one GPU or part of one. For more GPUs, raise --workers.")
    if device is not None and (device == "cuda") != (share > 0):
        raise ZooError(f"--device {device} contradicts --gpus-per-worker {share:g}. Give one.")
    return share


def _live_nodes() -> list[Resources]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
