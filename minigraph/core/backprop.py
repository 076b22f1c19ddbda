"""The backward pass: visit each node after everything that uses it, and hand its slope on to its inputs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import faults, masks, skipped
from .node import ACTIVE, Node, raw, walk


class Slopes:
    """The slope of one result at each node, and the mask of live entries where some are not."""

    def __init__(self, on_nodes: bool = False) -> None:
        self.on_nodes = on_nodes  # build the slopes as graphs, to be differentiated again or compiled
        self.at: dict[Node, Any] = {}
        self.live: dict[Node, Any] = {}

    def add(self, node: Node, slope: Any, live: Any) -> None:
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
        at, live = self.at, self.live
        for node in reversed(order):
            op: Any = node.op
            if op is None or (slope := at.get(node)) is None:
                continue
            if node.twin is not None:
                self.add(node.twin, slope, live.get(node))
            elif op.on_floats and isinstance(slope, float) and node not in live and not self.on_nodes:
                self._step_on_floats(node, op, slope)
            else:
                for i in differentiable_inputs(node):
                    self.add(node.inputs[i], *self.pulled_back(node, i))

    def _step_on_floats(self, node: Node, op: Any, slope: float) -> None:
        """The same step for single numbers, which need NumPy and masks only when something is zero or not finite."""
        at, out, inputs = self.at, node.data, node.inputs
        values = (out, inputs[0].data, inputs[1].data) if len(inputs) == 2 else (out, inputs[0].data)
        for i, source in enumerate(inputs):
            if source.traits & ACTIVE:
                try:
                    part = slope * op.shown[i](*values)
                except ArithmeticError:
                    part = None
                if isinstance(part, float) and part * 0 == 0 == out * 0 and (part or not op.selects):
                    at[source] = at[source] + part if source in at else part
                    self.live.pop(source, None)
                else:
                    self.add(source, *self.pulled_back(node, i))


def differentiable_inputs(node: Node) -> list[int]:
    """The positions of the inputs that take a share of the node's slope."""
    assert node.op is not None
    return [i for i, source in enumerate(node.inputs) if source.traits & ACTIVE and node.op.has_slope_in(i)]


def backward(root: Node) -> None:
    slopes, order = _backpropagate(root)
    faults.warn_unless_finite(root, (node for node in order if node.op is None and node.traits & ACTIVE), slopes)
    for node, slope in _finished(root, slopes, order):
        node._grad = slope


def gradients(root: Node) -> dict[Node, Any]:
    """The gradient at every node between a variable and `root`. It neither sets `.grad` nor warns."""
    found = _finished(root, *_backpropagate(root))
    return {node: np.float64(slope) if type(slope) is float else slope for node, slope in found}


def require_single_number(node: Node, caller: str) -> None:
    if node.size != 1:
        raise ValueError(
            f"{caller} needs a single number, but {node.name or 'the result'} has shape {node.shape}. "
            "Reduce it with sum or mean, or use jacobian."
        )


def _backpropagate(root: Node) -> tuple[Slopes, list[Node]]:
    require_single_number(root, "backward")
    slopes = Slopes()
    slopes.at[root] = 1.0 if isinstance(root.value, float) else np.ones_like(root.value)
    order = walk([root], lambda node: node.inputs if node.twin is None else (*node.inputs, node.twin))
    slopes.sweep(order)
    return slopes, order


def _finished(root: Node, slopes: Slopes, order: list[Node]) -> Iterable[tuple[Node, Any]]:
    totals = skipped.with_skipped_nodes(root, slopes, order)
    for node in order:
        if node.traits & ACTIVE:
            slope = totals.get(node)
            yield node, slope if type(slope) is type(node.data) is float else as_gradient(slope, node)


def as_gradient(slope: Any, node: Node) -> Any:
    """The slope as users get it: in the node's dtype, theirs to change, and zero if none arrived."""
    return np.zeros(node.shape, node.dtype)[()] if slope is None else np.array(slope, node.dtype)[()]
