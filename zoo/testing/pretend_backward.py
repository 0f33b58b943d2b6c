"""Back-propagation on the pretend GPU.

Torch's engine asks the driver for each GPU's streams, and there is no driver. So the graph is
walked here. Each gradient is still computed by torch's own node. Hooks on tensors are not called.
"""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge


def run_backward(
    outputs: Sequence[Tensor],
    gradients: Sequence[Tensor],
    retain_graph: bool,
    create_graph: bool,
    inputs: Sequence[Tensor],
    allow_unreachable: bool,
    accumulate_grad: bool,
) -> tuple[Tensor | None, ...]:
    """Stand in for the engine behind `Tensor.backward` and `torch.autograd.grad`.

    Args:
        outputs: The tensors to start from.
        gradients: The gradient of each of them.
        retain_graph: Not used, since the graph is always kept.
        create_graph: Whether the gradients can themselves be differentiated.
        inputs: The tensors whose gradients are returned.
        allow_unreachable: Not used. An input that no gradient reaches gets None.
        accumulate_grad: Whether the gradients are added to each leaf's `grad`.
    """
    arrived: dict[Any, dict[int, Tensor]] = defaultdict(dict)

    def deliver(node: Any, slot: int, gradient: Tensor) -> None:
        wanted = node._input_metadata[slot]
        gradient = gradient.sum_to_size(wanted.shape).to(wanted.dtype)  # undoes broadcasting
        arrived[node][slot] = arrived[node][slot] + gradient if slot in arrived[node] else gradient

    roots, asked = ([get_gradient_edge(one) for one in side] for side in (outputs, inputs))
    with torch.set_grad_enabled(create_graph):
        for root, gradient in zip(roots, gradients, strict=True):
            deliver(root.node, root.output_nr, gradient)
        for node in _from_the_outputs([root.node for root in roots]):
            is_leaf = not node.next_functions
            if not arrived[node] or (is_leaf and not accumulate_grad):
                continue
            edges = [edge for edge in node.next_functions if edge[0] is not None]
            for edge, result in zip(edges, _call(node, arrived[node]), strict=True):
                if result is not None:
                    deliver(edge[0], edge[1], result)
            if all(node is not edge.node for edge in asked):
                del arrived[node]
    return tuple(arrived[edge.node].get(edge.output_nr) for edge in asked)


def _from_the_outputs(roots: list[Any]) -> list[Any]:
    """Every node of the graph, each after all those that send it a gradient."""
    receivers: dict[Any, list[Any]] = {}
    while roots:
        if (node := roots.pop()) not in receivers:
            receivers[node] = [other for other, _ in node.next_functions if other is not None]
            roots += receivers[node]
    return list(TopologicalSorter(receivers).static_order())[::-1]


def _call(node: Any, arrived: dict[int, Tensor]) -> list[Tensor | None]:
    """The gradients that `node` gives to those of its inputs that need one."""
    gradients = [arrived.get(slot) for slot in range(len(node._input_metadata))]
    if isinstance(node, BackwardCFunction):  # one written in Python is given zeros, and not None
        device = next(iter(arrived.values())).device
        gradients = [
            torch.zeros(wanted.shape, dtype=wanted.dtype, device=device) if given is None else given
            for given, wanted in zip(gradients, node._input_metadata, strict=True)  # type: ignore[attr-defined]
        ]
        results, needed = node.apply(*gradients), list(node.needs_input_grad)
    else:
        results, needed = node(*gradients), [other is not None for other, _ in node.next_functions]
    results = results if isinstance(results, tuple) else (results,)
    return [result for result, is_needed in zip(results, needed, strict=False) if is_needed]
