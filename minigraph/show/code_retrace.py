"""The graph again, on unknown inputs. Stable forms read constants, and the code must hold for other data too."""

from collections.abc import Mapping

import numpy as np

from ..core.node import Node, constant, make
from ..ops.inplace import revisiting
from ..ops.tracing import Traced, is_weak
from .cuts import MAX_LISTED, sources
from .outline import Outline


def inputs_of(outline: Outline) -> list[Node]:
    """The variables, then the data with a name, then the arrays with none."""
    leaves = [node for node in outline.order if not sources(node)]
    leaves = [node for node in leaves if node.requires_grad or node in outline.given or _is_data(node)]
    return sorted(
        leaves, key=lambda node: (not node.requires_grad, not node.requires_grad and node not in outline.given)
    )


def _is_data(node: Node) -> bool:
    """Whether it is more than a number, a short list or an array such as `np.eye(3)`."""
    return (node.ndim > 1 or node.size > MAX_LISTED) and pattern(node.value) is None


def pattern(array: np.ndarray) -> str | None:
    """The call that makes this array, if it is a simple one."""
    dtype = {"f": "", "b": ", dtype=bool"}.get(array.dtype.kind, ", dtype=int")
    if array.ndim == 1 and array.dtype.kind == "i" and np.array_equal(array, np.arange(len(array))):
        return f"np.arange({len(array)})"
    for name, fill in (("zeros", 0), ("ones", 1)):
        if (array == fill).all():
            return f"np.{name}({array.shape[0] if array.ndim == 1 else array.shape}{dtype})"
    if array.ndim == 2 and len(array) == array.shape[1]:
        for name in ("eye", "tri"):
            if np.array_equal(array, getattr(np, name)(len(array))):
                return f"np.{name}({len(array)}{dtype})"
    return None


def retraced(outline: Outline, resized: Mapping[int, int]) -> dict[Node, Node]:
    """A copy of each node. Where an input has an axis whose length is in `resized`, its copy has another."""
    copies: dict[Node, Node] = {}
    for node in inputs_of(outline):
        shape = tuple(resized.get(n, n) for n in node.shape)
        copies[node] = make(None, (), {}, Traced(shape, node.dtype, is_weak(node._value)), node.requires_grad)
    with revisiting():
        for node in outline.order:
            if sources(node):
                copies[node] = node.op.record(tuple(copies[x] for x in node.inputs), node.options)
            elif node not in copies:
                copies[node] = constant(node._value)
    return copies
