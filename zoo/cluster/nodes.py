"""Checking, before it gets work, that a node has the data, the output folder and the plugins."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from zoo.cluster.accelerators import usable_devices
from zoo.cluster.asking import Node, ask, live_nodes
from zoo.cluster.slots import Slot
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, fault_list, first_line, listing


@dataclass
class NodeChecks:
    """What every node needs, and which have passed. It can be pickled and used from a worker."""

    slot: Slot
    out: Path
    token: str  # a file under `out`
    files: list[str]
    packages: dict[str, str]  # their versions, by name
    passed: set[str] = field(default_factory=set)

    def check_new(self) -> None:
        """Check the nodes that have joined since the last call. One error lists what each lacks."""
        new = [node for node in _hosts(self.slot) if node["NodeID"] not in self.passed]
        answers = ask(new, _node_check(), self.out, self.token, self.files, list(self.packages))
        if faults := [fault for node, answer in answers for fault in self._faults(node, answer)]:
            heading = "Each node needs the same packages, and the same files at the same paths:"
            raise ZooError(fault_list(heading, list(dict.fromkeys(faults))))
        if self.slot.device != "cpu":
            self._check_device([node for node, _ in answers])
        self.passed |= {node["NodeID"] for node in new}

    def _faults(self, node: Node, answer: tuple | Exception) -> Iterator[str]:
        name = node["NodeManagerHostname"]
        if isinstance(answer, Exception):
            yield f"{name} does not answer: {first_line(answer)}."
            return
        shares_out, missing, versions = answer
        if not shares_out:
            yield f"{name} does not share the folder {self.out}, or cannot write to it."
        if missing:
            yield f"{name} cannot read {len(missing)} files: {listing(missing, 3)}."
        for package, version in self.packages.items():
            if versions[package] != version:
                yield f"{name} needs the package {package} {version}, and has {versions[package]}."

    def _check_device(self, nodes: list[Node]) -> None:
        wanted, devices = self.slot.device, usable_devices(nodes)
        lacking = {
            node["NodeManagerHostname"]: devices[node["NodeID"]]
            for node in nodes
            if devices.get(node["NodeID"], wanted) != wanted
        }
        if lacking:
            raise ZooError(
                f"torch cannot use {wanted} on {listing(lacking)}. Install a build of torch and a "
                f"driver that can, or pass --device {min(lacking.values())} with no "
                "--gpus-per-worker."
            )


@contextmanager
def node_checks(
    slot: Slot, out: Path, logs: Path, paths: Iterable[Path], plugins: Iterable[PluginRecord]
) -> Iterator[NodeChecks]:
    """Yield the checks for one piece of work. They can be run until the block ends.

    Args:
        slot: A worker's size. Nodes too small to hold one are not checked.
        out: The folder that all nodes must share and be able to write to.
        logs: A folder under `out`, in which a temporary file does no harm.
        paths: The files that they must be able to read.
        plugins: The plugins whose packages they must have, in the same versions.
    """
    files = sorted({str(path.absolute()) for path in paths})
    packages = {"medzoo": metadata.version("medzoo")}
    packages |= {plugin.distribution: plugin.version for plugin in plugins}
    # A node sees this file only if it really shares the folder, and has not just one of that name.
    with tempfile.NamedTemporaryFile(dir=logs, prefix=".seen-") as token:
        yield NodeChecks(slot, out, token.name, files, packages)


def wait_for_losses(slot: Slot) -> None:
    """Wait until every node with room for `slot` has answered or been declared dead.

    Ray goes on counting a dead node as alive for a while.
    """
    ask(_hosts(slot), lambda: None)


def _hosts(slot: Slot) -> list[Node]:
    return [node for node in live_nodes() if slot.count_on(node["Resources"])]


def _node_check() -> Callable:
    """Return the check to run on a node.

    Ray pickles an inner function with its code, so it also runs on a node that lacks zoo.
    """

    def look(out: Path, token: str, files: list[str], packages: list[str]) -> tuple:
        import os

        def version(package: str) -> str:
            try:
                return metadata.version(package)
            except metadata.PackageNotFoundError:
                return "none"

        shares_out = Path(token).exists() and os.access(out, os.W_OK)
        missing = [file for file in files if not os.access(file, os.R_OK)]
        return shares_out, missing, {package: version(package) for package in packages}

    return look
