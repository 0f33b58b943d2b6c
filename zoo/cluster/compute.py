"""Where a command's work runs. Ray is imported only if it is wanted, and only once it is needed."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import NonNegativeFloat, PositiveInt

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.schema import Schema

if TYPE_CHECKING:
    from zoo.cluster.connection import Cluster


class Request(Schema):
    device: str | None = None
    workers: PositiveInt | None = None  # in all; with an address, by default as many as fit
    address: str | None = None
    cpus_per_worker: PositiveInt | None = None
    gpus_per_worker: NonNegativeFloat | None = None


class Compute(ExitStack):
    """Holds a command's connection to Ray, if it comes to make one."""

    def __init__(self, out: Path, *, always_ray: bool = False, **request: object) -> None:
        super().__init__()
        device = None if request.get("device") is None else str(request["device"])
        self.request = asked = Request.parse(request | {"device": device}, "The workers")
        self.uses_ray = always_ray or bool(asked.address) or (asked.workers or 1) > 1
        if not self.uses_ray and (asked.cpus_per_worker or asked.gpus_per_worker is not None):
            raise ZooError("--cpus-per-worker and --gpus-per-worker need --workers or --address.")
        self._out = out.resolve()
        self._cluster: Cluster | None = None

    def __enter__(self) -> Self:
        return self

    @property
    def device(self) -> str | None:
        """For this process, which need not have the GPU that its workers have."""
        device = self.request.device
        return None if self.uses_ray and device == "cuda" else device

    def cluster(self, paths: Iterable[Path], plugins: Iterable[PluginRecord]) -> "Cluster":
        """Ray, once every node has been seen to have these files and plugins."""
        from zoo.cluster.connection import connect
        from zoo.cluster.nodes import check_nodes

        if self._cluster is None:
            self._cluster = self.enter_context(connect(self.request, self._out))
        check_nodes(self._cluster.slot, self._out, paths, plugins)
        return self._cluster
