"""The backward pass: visit each node after everything that uses it, and hand its slope on to its inputs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import elementwise, faults, masks, skipped
from .node import ACTIVE, Node, as_computed, raw, walk


class Slopes:
    """The slope of one result at each node, and the mask of live entries where some are not."""

    def __init__(self, root: Node | None = None, seed: Any = 1.0, live: Any = None, on_nodes: bool = False) -> None:
        self.on_nodes = on_nodes  # build the slopes as graphs, to be differentiated again or compiled
        self.at: dict[Node, Any] = {}
        self.live: dict[Node, Any] = {}
        if root is not None:
            self.add(root, seed, live)

    def add(self, node: Node, slope: Any, live: Any = None) -> None:
        """Where paths meet, their slopes add up."""
        if node in self.at:
            slope, live = self.at[node] + slope, masks.either(self.live.pop(node, None), live)
        self.at[node] = slope
        if live is not None:
            self.live[node] = live

    def pulled_back(self, node: Node, i: int) -> tuple[Any, Any]:
        """One step of the chain rule: the slope and the mask that `node` hands to its input `i`."""
        assert node.op is not None
        slope, live = self.at[node], self.live.get(node)
        if self.on_nodes:
            return node.op.pullback(i, slope, live, node, node.inputs, **node.params)  # type: ignore[no-any-return]
        # NumPy's numbers give an infinity where Python's would raise.
        values = [node.dtype.type(x) if type(x := raw(source)) is float else x for source in node.inputs]
        return node.op.pullback(i, np.asarray(slope), live, node.value, values, **node.params)  # type: ignore[no-any-return]

    @np.errstate(all="ignore")
    def sweep(self, order: Sequence[Node]) -> None:
        """Carry the slopes from the end of `order` to its start."""
        for node in reversed(order):
            if node.op is None or node not in self.at:
                continue
            if node.twin is not None:
                self.add(node.twin, self.at[node], self.live.get(node))
            else:
                for i in differentiable_inputs(node):
                    self.add(node.inputs[i], *self.pulled_back(node, i))

    @np.errstate(all="ignore")
    def quick_sweep(self, order: Sequence[Node]) -> None:
        """The same without masks. Single numbers skip NumPy, which would take ten times as long."""
        at = self.at
        for node in reversed(order):
            op: Any = node.op
            if op is None or (slope := at.get(node)) is None:
                continue
            if node.twin is not None or op is elementwise.alias or op is elementwise.keep:
                self.add(as_computed(node)[0], slope)
            elif not op.on_floats or type(out := node.data) is not float or out != out:
                for i in differentiable_inputs(node):
                    self.add(node.inputs[i], self.pulled_back(node, i)[0])
            elif len(node.inputs) == 1:
                (a,) = node.inputs
                at[a] = at.get(a, 0.0) + slope * float(op.shown[0](out, a.data))
            else:
                a, b = node.inputs
                if a.traits & ACTIVE:
                    at[a] = at.get(a, 0.0) + slope * op.shown[0](out, a.data, b.data)
                if b.traits & ACTIVE:
                    at[b] = at.get(b, 0.0) + slope * op.shown[1](out, a.data, b.data)


def attempts(root: Node, seed: Any, live: Any, order: Sequence[Node]) -> Iterator[Slopes]:
    """Masks only keep a NaN in an unused entry from spreading. So sweep without them, and again if one shows."""
    quick, careful = Slopes(root, seed), Slopes(root, seed, live)
    with contextlib.suppress(ArithmeticError):  # Python raises where NumPy would answer with an infinity
        quick.quick_sweep(order)
        yield quick
    careful.sweep(order)
    yield careful


def differentiable_inputs(node: Node) -> list[int]:
    """The positions of the inputs that take a share of the node's slope."""
    assert node.op is not None
    return [i for i, source in enumerate(node.inputs) if source.traits & ACTIVE and node.op.has_slope_in(i)]


def backward(root: Node) -> None:
    for node, slope in _backpropagate(root, warns=True):
        node._grad = slope


def gradients(root: Node) -> dict[Node, Any]:
    """The gradient at every node between a variable and `root`. It neither sets `.grad` nor warns."""
    return {node: np.float64(x) if type(x) is float else x for node, x in _backpropagate(root, warns=False)}


def require_single_number(node: Node, caller: str) -> None:
    if node.size != 1:
        raise ValueError(
            f"{caller} needs a single number, but {node.name or 'the result'} has shape {node.shape}. "
            "Reduce it with sum or mean, or use jacobian."
        )


def _backpropagate(root: Node, warns: bool) -> Iterator[tuple[Node, Any]]:
    require_single_number(root, "backward")
    order = walk([root], lambda node: node.inputs if node.twin is None else (*node.inputs, node.twin))
    variables = [node for node in order if node.op is None and node.traits & ACTIVE]
    seed = 1.0 if isinstance(root.value, float) else np.ones_like(root.value)
    for slopes in attempts(root, seed, None, order):
        totals = skipped.with_skipped_nodes(root, slopes, order)
        completed = () if totals is slopes.at else (x for node, x in totals.items() if x is not slopes.at.get(node))
        if faults.all_finite(root, variables, slopes) and not any(np.isnan(x).any() for x in completed):
            break
    else:
        if warns:
            faults.warn_unless_finite(root, variables, slopes)
    for node in order:
        if node.traits & ACTIVE:
            slope = totals.get(node)
            yield node, slope if type(slope) is type(node.data) is float else as_gradient(slope, node)


def as_gradient(slope: Any, node: Node) -> Any:
    """The slope as users get it: in the node's dtype, theirs to change, and zero if none arrived."""
    return np.zeros(node.shape, node.dtype)[()] if slope is None else np.array(slope, node.dtype)[()]
