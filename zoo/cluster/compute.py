"""Where a command's work runs. Ray is imported only if it is wanted, and only once it is needed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from zoo.cluster.request import Request
from zoo.cluster.work import Backlog, Item, Result, Work
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError

if TYPE_CHECKING:
    from zoo.cluster.connection import Cluster


class Compute(ExitStack):
    """Runs work in this process or on Ray. Use it in a `with` block, which ends the connection.

    Args:
        out: The command's output folder. Every node must share it, and Ray's logs go there.
        always_ray: Use Ray even for one worker.
        request: The fields of a `Request`.
    """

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
        """The device for this process, which may lack the GPU that its workers have."""
        device = self.request.device
        return None if self.uses_ray and device == "cuda" else device

    def map(
        self,
        work: Work[Item, Result],
        items: Sequence[Item],
        *,
        files: Iterable[Path] = (),
        plugins: Iterable[PluginRecord] = (),
        names: Sequence[str] = (),
    ) -> Iterator[tuple[int, Result]]:
        """Yield each item's index and result as it ends: in order here, in any order on Ray.

        Args:
            work: What to do with an item.
            items: The items. For Ray they must be picklable, and their paths absolute.
            files: The files that every node must be able to read. Not iterated without Ray.
            plugins: The plugins that every node must have. Not iterated without Ray.
            names: A name for each item, shown before the messages of its Ray worker.
        """
        if not (self.uses_ray and items):
            work.check(work.start(self.device, None))
            return enumerate(work.run_in_order(items))
        backlog = Backlog[Item]()
        for item, name in zip(items, names or [""] * len(items), strict=True):
            backlog.add(item, name)
        return self._on_pool(work, backlog, files, plugins)

    def work_off(
        self,
        work: Work[Item, Result],
        backlog: Backlog[Item],
        *,
        files: Iterable[Path] = (),
        plugins: Iterable[PluginRecord] = (),
    ) -> Iterator[tuple[Item, Result]]:
        """As `map`, but yield the item itself. The caller may add to the `backlog` after each."""
        if self.uses_ray and backlog.waiting:
            for number, result in self._on_pool(work, backlog, files, plugins):
                yield backlog.items.pop(number), result
            return
        work.check(work.start(self.device, None))
        while backlog.waiting:
            item = backlog.items.pop(backlog.take())
            yield item, work.run(item)

    def _on_pool(
        self,
        work: Work[Item, Result],
        backlog: Backlog[Item],
        files: Iterable[Path],
        plugins: Iterable[PluginRecord],
    ) -> Iterator[tuple[int, Result]]:
        from zoo.cluster.pool import run_on_pool

        results = run_on_pool(self.cluster(files, plugins), work, backlog)
        # If the caller stops early, the pool must end before Ray does: a call to a stopped Ray
        # would start a new one, with Ray's default settings.
        return self.enter_context(closing(results))

    def cluster(self, paths: Iterable[Path], plugins: Iterable[PluginRecord]) -> "Cluster":
        """Connect to Ray once, and check that every node has these `paths` and `plugins`.

        The result can check the nodes that join later for the same.
        """
        from zoo.cluster.connection import connect
        from zoo.cluster.nodes import node_checks

        if self._cluster is None:
            self._cluster = self.enter_context(connect(self.request, self._out))
        slot, logs = self._cluster.slot, self._cluster.logs
        checks = self.enter_context(node_checks(slot, self._out, logs, paths, plugins))
        checks.check_new()
        return replace(self._cluster, checks=checks)
