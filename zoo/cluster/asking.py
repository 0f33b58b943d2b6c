"""Running a small function on chosen nodes, whether or not they are busy."""

from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

Node = dict[str, Any]  # as `ray.nodes` describes it
_PATIENCE = 120  # seconds


def live_nodes() -> list[Node]:
    """The nodes that Ray takes to be alive."""
    return [node for node in ray.nodes() if node["Alive"]]


def ask(
    nodes: Sequence[Node], function: Callable, *arguments: object, once: bool = False
) -> list[tuple[Node, Any]]:
    """Return each node with its answer, or with Ray's error. A node that has died is left out.

    Args:
        nodes: The nodes to ask.
        function: What to run on each.
        arguments: Its arguments.
        once: End the process afterwards, rather than let Ray make a worker of it.
    """
    if not nodes:
        return []
    task = ray.remote(num_cpus=0, max_calls=int(once))(function)
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    answers = [task.options(scheduling_strategy=place).remote(*arguments) for place in places]
    ray.wait(answers, num_returns=len(answers), timeout=_PATIENCE)
    alive = {node["NodeID"] for node in live_nodes()}
    pairs = zip(nodes, answers, strict=True)
    return [(node, _read(answer)) for node, answer in pairs if node["NodeID"] in alive]


def _read(answer: ray.ObjectRef) -> Any:
    try:
        return ray.get(answer, timeout=1)
    except RayError as error:
        return error
