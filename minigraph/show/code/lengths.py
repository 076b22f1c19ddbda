"""Where the length of an axis comes from, so that the code reads it from an input and holds for any batch."""

from collections.abc import Collection

from ... import ops
from ...ops import Node
from ..formula.patterns import is_counting

Axis = tuple[Node, int]
MAX_DEPTH = 100


def origin(node: Node, k: int, inputs: Collection[Node]) -> list[Axis]:
    """Return the axis, and then earlier ones that are sure to be as long. The list ends at an input, if it can."""
    found = [(node, k)]
    while found[-1][0] not in inputs and len(found) < MAX_DEPTH:
        earlier = [axis for axis in _earlier(*found[-1]) if ops.is_traced(axis[0])]
        if not earlier:
            break
        found.append(min(earlier, key=lambda axis: (axis[0] not in inputs, axis[0].requires_grad, -axis[0].ndim)))
    return found


def _earlier(node: Node, k: int) -> list[Axis]:
    op, inputs, from_end = node.op, node.inputs, node.ndim - k
    if op is None:
        return []
    if isinstance(op, ops.Elementwise) or op.facts.along:
        return [(x, x.ndim - from_end) for x in inputs if x.ndim >= from_end and x.shape[-from_end] == node.shape[k]]
    if op.facts.reduces:
        return _before_reduction(node, k)
    if op is ops.transpose_op:
        return [(inputs[0], node.options["axes"][k])]
    if op is ops.matmul and all(x.ndim <= 2 for x in inputs):
        return [(inputs[0], 0)] if k == 0 and inputs[0].ndim == 2 else [(inputs[1], 1)]
    if picks_labels(node):
        return [(inputs[2], 0)]
    if op is ops.stack_op:
        return [] if k == node.options["axis"] else [(x, k - (k > node.options["axis"])) for x in inputs]
    if isinstance(op, ops.Composite) and node.equivalent is not None:
        return [(node.equivalent, k)]
    return []


def picks_labels(node: Node) -> bool:
    """Return whether it is `x[np.arange(len(x)), labels]`."""
    if node.op is not ops.index_op or node.options["key"] != (ops.ARRAY, ops.ARRAY):
        return False
    x, rows, labels = node.inputs
    return x.ndim == 2 and labels.shape == x.shape[:1] and is_counting(rows, len(x))


def _before_reduction(node: Node, k: int) -> list[Axis]:
    x, reduced = node.inputs[0], node.options["axis"]
    kept = [j for j in range(x.ndim) if node.options["keepdims"] or j not in reduced]
    return [] if kept[k] in reduced else [(x, kept[k])]
