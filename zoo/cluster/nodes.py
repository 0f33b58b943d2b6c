"""Checking, before any work, that every node has the data, the output folder and the plugins."""

import tempfile
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from zoo.cluster.slots import Slot
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, fault_list, first_line, listing

_PATIENCE = 120  # seconds


def check_nodes(
    slot: Slot, out: Path, paths: Iterable[Path], plugins: Iterable[PluginRecord]
) -> None:
    """Raise one error that lists what each node lacks.

    Args:
        slot: A worker's size. Nodes too small to hold one are not checked.
        out: The folder that all nodes must share and be able to write to.
        paths: The files that they must be able to read.
        plugins: The plugins whose packages they must have, in the same versions.
    """
    files = sorted({str(path.absolute()) for path in paths})
    packages = {"medzoo": metadata.version("medzoo")}
    packages |= {plugin.distribution: plugin.version for plugin in plugins}
    nodes = _hosts(slot)
    faults = []
    # A node sees this file only if it really shares the folder, and has not just one of that name.
    with tempfile.NamedTemporaryFile(dir=out, prefix=".seen-") as token:
        answers = _ask(nodes, _node_check(), token.name, files, list(packages))
        for node, answer in zip(nodes, answers, strict=True):
            name = node["NodeManagerHostname"]
            try:
                shares_out, missing, versions = ray.get(answer, timeout=1)
            except RayError as error:
                faults.append(f"{name} does not answer: {first_line(error)}.")
                continue
            if not shares_out:
                faults.append(f"{name} does not share the folder {out}, or cannot write to it.")
            if missing:
                faults.append(f"{name} cannot read {len(missing)} files: {listing(missing, 3)}.")
            faults += [
                f"{name} needs the package {package} {version}, and has {versions[package]}."
                for package, version in packages.items()
                if versions[package] != version
            ]
    if faults:
        heading = "Each node needs the same packages, and the same files at the same paths:"
        raise ZooError(fault_list(heading, list(dict.fromkeys(faults))))


def wait_for_losses(slot: Slot) -> None:
    """Wait until every node with room for `slot` has answered or been declared dead.

    Ray goes on counting a dead node as alive for a while.
    """
    _ask(_hosts(slot), lambda: None)


def _hosts(slot: Slot) -> list[dict]:
    return [node for node in ray.nodes() if node["Alive"] and slot.count_on(node["Resources"])]


def _ask(nodes: list[dict], function: Callable, *arguments: object) -> list[ray.ObjectRef]:
    task = ray.remote(num_cpus=0)(function)
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    answers = [task.options(scheduling_strategy=place).remote(*arguments) for place in places]
    ray.wait(answers, num_returns=len(answers), timeout=_PATIENCE)
    return answers


def _node_check() -> Callable:
    """Return the check to run on a node.

    Ray pickles an inner function with its code, so it also runs on a node that lacks zoo.
    """

    def look(token: str, files: list[str], packages: list[str]) -> tuple:
        import os

        def version(package: str) -> str:
            try:
                return metadata.version(package)
            except metadata.PackageNotFoundError:
                return "none"

        shares_out = Path(token).exists() and os.access(Path(token).parent, os.W_OK)
        missing = [file for file in files if not os.access(file, os.R_OK)]
        return shares_out, missing, {package: version(package) for package in packages}

    return look
