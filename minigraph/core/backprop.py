"""The backward pass: visit each node after everything that uses it, and hand its gradient on to its inputs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from .arithmetic import Elementwise
from .node import SPELLINGS, Node, constant, make

alias = Elementwise("alias", lambda x: x, lambda out, x: 1, internal=True, sympy="a")  # with a gradient of its own


class Cotangent:
    """Seam: a gradient that is more than an array. It adds up by `+`, and takes the step that an op's `vjp` would."""

    vjp: Callable[..., Any]  # with the op as its first argument, and no g


def as_computed(node: Node) -> Sequence[Node]:
    return node.inputs if node.equivalent is None else (node.equivalent,)


def walk(roots: Iterable[Node], follow: Callable[[Node], Iterable[Node]] = attrgetter("inputs")) -> list[Node]:
    """Every node that the roots depend on, inputs first. It is a loop, so depth is no obstacle."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for source in follow(node):
            if source not in seen:
                seen.add(source)
                found.append(source)
    return sorted(found, key=attrgetter("serial"))


@np.errstate(all="ignore")
def backprop(root: Node, seed: Any, steps: Sequence[Node], on_nodes: bool = False, keep: bool = True) -> Any:
    """The gradient at each node, given `seed` at the root. Without `keep`, the steps' own are dropped once used."""
    cotangents = {root: seed}
    for node in reversed(steps):
        if node.op is None or node not in cotangents:
            continue
        g = cotangents[node] if keep else cotangents.pop(node)
        for source, share in shares(node, g, on_nodes) if node.equivalent is None else [(node.equivalent, g)]:
            cotangents[source] = cotangents[source] + share if source in cotangents else share  # paths add up
    return cotangents


def shares(node: Node, g: Any, on_nodes: bool = False) -> list[tuple[Node, Any]]:
    """What each input gets of g. On nodes, the same rules build the gradient as a graph."""
    op, found = node.op, []
    out, inputs = (node, node.inputs) if on_nodes else (node._value, [x._value for x in node.inputs])
    if not on_nodes:  # a Python number would raise where NumPy's gives an infinity
        inputs = [out.dtype.type(x) if type(x) in (int, float) else x for x in inputs]
    for i, source in enumerate(node.inputs):
        if source.requires_grad and op.rules[i]:
            is_special = isinstance(g, Cotangent)
            share = g.vjp(op, i, out, inputs, node.options) if is_special else op.vjp(i, g, out, inputs, node.options)
            found.append((source, share))
    return found


def backward(root: Node, upstream: Any = None) -> None:
    seed = np.ones(root.shape)[()] if upstream is None else np.asarray(upstream)
    for node, g in backprop(root, seed, walk([root], as_computed)).items():
        node._grad = g


def variable(source: Node) -> Node:
    """A new variable at the value of `source`, which may itself depend on the variables of an outer `grad`."""
    value = np.float64(source._value) if type(source._value) in (int, float) else source._value
    return make(alias, (source,), {}, value, True)


def steps_between(variables: Collection[Node], result: Node) -> tuple[list[Node], list[Node]]:
    """The steps that lead from the variables to the result, and the nodes that feed them from outside."""
    start, outside = min((x.serial for x in variables), default=result.serial), {}

    def sources(node: Node) -> Sequence[Node]:
        if node.op is not None and node.requires_grad and node.serial > start and node not in variables:
            return as_computed(node)
        outside[node] = node.inputs[0] if node in variables else node
        return ()

    return [node for node in walk([result], sources) if node not in outside], list(outside.values())


def grad(f: Callable[[Node], Node]) -> Callable[[Any], Any]:
    """The derivative of f. Inside another `grad` it answers with a node, and that is all there is to nesting."""

    def derivative(at: Any) -> Any:
        x = variable(at if isinstance(at, Node) else constant(np.asarray(at, float)))
        result = y if isinstance(y := f(x), Node) else constant(y)
        steps, outside = steps_between({x}, result)
        is_nested = any(node.requires_grad for node in outside)
        return backprop(result, np.ones(result.shape)[()], steps, is_nested).get(x, np.zeros(x.shape)[()])

    return derivative


SPELLINGS["backward"] = backward
