"""The backward pass: visit each node after everything that uses it, and hand its gradient on to its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from .hooks import Cotangent, hooks, quiet_errors

if TYPE_CHECKING:
    from .graph import AnyNode, Node


def backward(root: Node, upstream: Any = None) -> None:
    """Set `.grad` on every node between a variable and `root`, whose own gradient is `upstream`, or 1."""
    seed = initial_gradient(root, upstream)
    sweep = hooks.around_backprop or backprop
    gradients = sweep({root: seed}, steps_to(root))
    store_gradients(gradients)


def initial_gradient(root: Node, upstream: Any = None, caller: str = "backward") -> Any:
    """Return the gradient that a sweep starts from, which is called its seed. For a loss, that is ∂L/∂L = 1."""
    if upstream is None:
        require_single_number(root, caller)
        return np.ones(root.shape, root.dtype)[()]
    seed = np.asarray(upstream, root.dtype)
    if seed.shape != root.shape:
        raise ValueError(f"The gradient from upstream has shape {seed.shape}, and the node has shape {root.shape}.")
    return seed[()]


def require_single_number(node: Node, caller: str) -> None:
    """Refuse an array, whose derivative is a Jacobian and not a gradient."""
    if node.size != 1:
        raise ValueError(
            f"{caller} needs a single number, but {node.name or 'the result'} has shape {node.shape}. "
            "Reduce it with sum or mean, or use jacobian."
        )


def steps_to(root: AnyNode) -> list[AnyNode]:
    """Return the nodes between the variables and `root`, inputs first."""
    return [node for node in walk([root], _inputs_and_equivalent) if node.requires_grad]


def walk(
    roots: Iterable[AnyNode], follow: Callable[[AnyNode], Iterable[AnyNode]] = attrgetter("inputs")
) -> list[AnyNode]:
    """Return every node that the roots depend on, inputs first. `follow(node)` gives the nodes to go on to."""
    found = set(roots)
    pending = list(found)
    while pending:  # a loop, since recursion would overflow Python's stack on a deep graph
        for source in follow(pending.pop()):
            if source not in found:
                found.add(source)
                pending.append(source)
    return sorted(found, key=attrgetter("serial"))


def as_computed(node: AnyNode) -> Sequence[AnyNode]:
    """Return the nodes that the value really came from: the inputs, unless an equivalent stood in."""
    return node.inputs if node.equivalent is None else (node.equivalent,)


def _inputs_and_equivalent(node: AnyNode) -> Sequence[AnyNode]:
    return node.inputs if node.equivalent is None else (*node.inputs, node.equivalent)


def input_gradients(node: AnyNode, g: Any, on_nodes: bool = False) -> list[tuple[AnyNode, Any]]:
    """Return what each input gets of g, the gradient at `node`, by the rules of the node's op.

    Given values, the rules compute. Given the nodes themselves, the same rules build the gradient as a graph.
    """
    op = node.op
    assert op is not None
    if on_nodes:
        out: Any = node
        inputs: Sequence[Any] = node.inputs
    else:
        out = node.raw_value
        inputs = [_numpy_value(source, out) for source in node.inputs]
    gradients = []
    for i, source in enumerate(node.inputs):
        if not source.requires_grad or not op.rules[i]:
            continue
        if isinstance(g, Cotangent):
            gradient = g.vjp(op, i, out, inputs, node.options)
        else:
            gradient = op.vjp(i, g, out, inputs, node.options)
        gradients.append((source, gradient))
    return gradients


def _numpy_value(source: Node, out: Any) -> Any:
    """Return the value as a NumPy number, since with a Python float a rule such as 1/x would raise at 0."""
    value = source.raw_value
    return out.dtype.type(value) if type(value) in (int, float) else value


def step_on_values(node: AnyNode, g: Any) -> list[tuple[AnyNode, Any]]:
    """Take one step back from `node`, in numbers. An equivalent gets the whole gradient."""
    if node.equivalent is not None:
        return [(node.equivalent, g)]
    return input_gradients(node, g)


def step_on_nodes(node: AnyNode, g: Any) -> list[tuple[AnyNode, Any]]:
    """Take the same step in nodes, so that the gradient can be differentiated in turn."""
    if node.equivalent is not None:
        return [(node.equivalent, g)]
    return input_gradients(node, g, on_nodes=True)


@quiet_errors()
def backprop(
    seeds: Mapping[AnyNode, Any],
    steps: Sequence[AnyNode],
    step_back: Callable[[AnyNode, Any], Iterable[tuple[AnyNode, Any]]] = step_on_values,
    keep: bool = True,
) -> dict[AnyNode, Any]:
    """Return the gradient at each node, given the `seeds`: the gradients to start from.

    `steps` has inputs before their results. So in reverse, all the users of a node have had their turn before it, and
    its gradient is complete. Without `keep`, a step's gradient is dropped once it is handed on, which saves memory.
    """
    gradients = dict(seeds)
    for node in reversed(steps):
        if node.op is None or node not in gradients:
            continue
        g = gradients[node] if keep else gradients.pop(node)
        for source, gradient in step_back(node, g):
            if source in gradients:  # where paths meet, their gradients add up
                gradient = gradients[source] + gradient
            gradients[source] = gradient
    return gradients


def store_gradients(gradients: Mapping[AnyNode, Any]) -> None:
    """Put each gradient where its node's `.grad` reads it."""
    for node, gradient in gradients.items():
        node._grad = gradient
