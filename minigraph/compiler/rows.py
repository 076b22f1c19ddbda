"""How each kind of op splits by rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..ops import Elementwise


@dataclass(frozen=True)
class Split:
    """A way to compute a node block by block."""

    inputs: tuple[int | None, ...]  # the axis along which each input is cut; None if it is needed whole
    axis: int | None = None  # the axis along which the blocks of the result line up...
    merge: Any = None  # ...or else the reduction that merges them


def split(node: Node, i: int, axis: int) -> Split | None:
    """How `node` splits if its input `i` is cut along `axis`, or None if it does not."""
    op, x = node.op, node.inputs[i]
    if isinstance(op, Elementwise) or op is ops.broadcast_op:
        return _aligned(node, axis - x.ndim, x.shape[axis])
    if op.facts.get("reduces"):
        reduced = node.options["axis"]
        if axis in reduced:
            return Split((axis,), merge=op)
        return Split((axis,), axis if node.options["keepdims"] else axis - sum(k < axis for k in reduced))
    if op is ops.matmul:
        return _product(node, i, axis)
    if op is ops.transpose_op:
        return Split((axis,), node.options["axes"].index(axis))
    if op is ops.reshape_op:
        before = math.prod(x.shape[:axis])
        same = (k for k, n in enumerate(node.shape) if n == x.shape[axis] and math.prod(node.shape[:k]) == before)
        return next((Split((axis,), k) for k in same), None)
    if op in (ops.concatenate_op, ops.cumsum_op) and axis != node.options["axis"]:
        return Split((axis,) * len(node.inputs), axis)
    if op in (ops.index_op, ops.scatter_op):
        return _indexing(node, i, axis)
    return None


def _aligned(node: Node, from_end: int, rows: int) -> Split:
    """Broadcasting lines axes up from the end."""
    cuts = (x.ndim + from_end if x.ndim >= -from_end and x.shape[from_end] == rows else None for x in node.inputs)
    return Split(tuple(cuts), node.ndim + from_end)


def _product(node: Node, i: int, axis: int) -> Split | None:
    a, b = node.inputs
    inner = (a.ndim - 1, max(b.ndim - 2, 0))
    if axis == inner[i]:
        return Split(inner, merge=ops.sum_op)
    if i == 0 and axis == a.ndim - 2:
        return Split((axis, None), node.ndim - 1 - (b.ndim > 1))
    if i == 1 and axis == b.ndim - 1:
        return Split((None, axis), node.ndim - 1)
    stacked = _aligned(node, axis - node.inputs[i].ndim, node.inputs[i].shape[axis])
    assert stacked.axis is not None
    return Split(stacked.inputs, stacked.axis + (a.ndim == 1) + (b.ndim == 1))


def _indexing(node: Node, i: int, axis: int) -> Split | None:
    key, x, whole_keys = node.options["key"], node.inputs[0], (None,) * (len(node.inputs) - 1)
    picking = node.op is ops.index_op
    if key[:1] == (ops.ARRAY,) and len(key) == 1 and axis < node.inputs[1].ndim and (i == 1 or not picking):
        # A lookup such as w[group], and its transpose.
        return Split((None, axis), axis) if picking else Split((axis, axis), merge=ops.sum_op)
    if i != 0:
        return None
    # An axis that the key leaves alone is the one that grows in the result when it grows in the array.
    source, picked = (x, node) if picking else (node, x)
    parts = [part for part in key if part is not None] + [slice(None)] * source.ndim
    for k in range(source.ndim):
        if parts[k] == slice(None):
            grown = (*source.shape[:k], source.shape[k] + 1, *source.shape[k + 1 :])
            result = ops.index_op.facts["shape"](*[grown, *(x.shape for x in node.inputs[1:])], key=key)
            (j,) = np.flatnonzero(np.not_equal(result, picked.shape)).tolist()
            if axis == (k if picking else j):
                return Split((axis, *whole_keys), j if picking else k)
    return None
