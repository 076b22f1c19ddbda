"""The graph again, on unknown inputs. Stable forms read constants, and the code must hold for other data too."""

from collections.abc import Callable, Mapping

import numpy as np

from ... import ops
from ...ops import Node, annotate, op_of
from ...ops.base.scope import revisiting
from ...ops.base.tracing import Traced, is_weak
from ...stable.patterns import equals
from ..outline.boxes import Outline
from ..outline.cuts import MAX_LISTED, sources
from .forward import becomes_float
from .lengths import picks_labels
from .literals import pattern


def inputs_of(outline: Outline) -> list[Node]:
    """Return the variables, then the data with a name, then the arrays with none."""
    leaves = [node for node in outline.order if not sources(node)]
    leaves = [node for node in leaves if node.requires_grad or node in outline.given or _is_data(node)]
    return sorted(
        leaves, key=lambda node: (not node.requires_grad, not node.requires_grad and node not in outline.given)
    )


def _is_data(node: Node) -> bool:
    """Return whether it is more than a number, a short list or an array such as `np.eye(3)`."""
    return (node.ndim > 1 or node.size > MAX_LISTED) and pattern(node.value) is None


def retrace(outline: Outline, resized: Mapping[int, int]) -> dict[Node, Node]:
    """Return a copy of each node. Where an input has an axis whose length is in `resized`, its copy has another."""
    copies: dict[Node, Node] = {}
    labels = _used_only(outline.order, _is_position)  # in a `constant`, those are floats
    factors = _factors(outline.order)
    for node in inputs_of(outline):
        shape = tuple(resized.get(n, n) for n in node.shape)
        is_whole = node in labels or (node.dtype.kind in "iu" and node not in factors)
        value = Traced(
            shape,
            np.dtype(int if is_whole else float if node in factors or node.dtype.kind == "f" else node.dtype),
            float if is_weak(node.raw_value) and not is_whole else None,
        )
        copies[node] = Node.from_op(None, (), {}, value, node.requires_grad)
    with revisiting():
        for node in outline.order:
            if sources(node):
                _refuse_wrapping(node)
                inputs = [copies[x] for x in node.inputs]
                if picks_labels(node) and ops.is_traced(inputs[2]):
                    inputs[1] = ops.as_node(np.arange(len(inputs[0])))
                copies[node] = op_of(node).record(tuple(inputs), node.options)
                if ops.is_traced(copies[node]) and copies[node].dtype == ops.FLOAT32:  # which underflows too soon
                    copies[node] = copies[node].astype(float)
                annotate(copies[node]).is_users_step = True
            elif node not in copies:
                copies[node] = Node.from_op(None, (), {}, node.raw_value, False)
    return copies


def _refuse_wrapping(node: Node) -> None:
    """Raise if a step on narrow integers has wrapped around, which it would not do on the code's wide ones."""
    if node.dtype.kind in "iu" and node.dtype != int:
        inputs = [np.asarray(x.value, int) if x.dtype.kind in "iu" else x.value for x in node.inputs]
        if not np.array_equal(op_of(node).record(tuple(map(ops.as_node, inputs)), node.options).value, node.value):
            raise ValueError(
                f"{node.name or 'A step'} wraps around in {node.dtype}, and the code would not. Use astype(int) first."
            )


def _used_only(order: list[Node], is_such_use: Callable[[Node, int], bool]) -> set[Node]:
    """Return the nodes whose every use, as input i of a step, is of one kind."""
    uses = [(x, is_such_use(node, i)) for node in order for i, x in enumerate(node.inputs)]
    return {x for x, is_such in uses if is_such} - {x for x, is_such in uses if not is_such}


def _factors(order: list[Node]) -> set[Node]:
    """Return the integers that serve only as real numbers. That holds through 1 − y too, so a − y can come out."""
    reals = _used_only(order, becomes_float)
    complements = {x for x in reals if x.op is ops.sub and equals(x.inputs[0], 1)}
    return _used_only(order, lambda node, i: becomes_float(node, i) or (node in complements and i == 1))


def _is_position(node: Node, i: int) -> bool:
    return node.op is ops.index_op and i > 0
