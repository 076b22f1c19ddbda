"""Products that have a slope where their factors have none: at tied singular values and eigenvalues.

Tied vectors may turn freely in their plane, so their rules leave that turning out. In U @ Vh and in V·f(w) @ Vᵀ it has
a limit, which is added here as a term whose value is 0.
"""

from typing import Any

import numpy as np

from .. import ops
from ..core import Elementwise, Op, backprop, input_gradients, walk
from ..ops import Node, apply_without_rewrite
from ..ops.linalg.decompositions import are_close, eigh_op, guard_ties, rounding_of, svd_op, tied_vectors
from ..ops.math.elementwise import change_in
from .patterns import Found


def product_at_ties(a: Node, b: Node) -> Found:
    """Rewrite a @ b, if it is the polar factor or a function of a symmetric matrix, and values may be tied."""
    if b.op is not ops.transpose_op or b.inputs[0].op is not tied_vectors or a.ndim != 2 or b.ndim != 2:
        return None
    vectors = b.inputs[0].inputs[0]
    if not vectors.requires_grad:
        return None
    if vectors.op is ops.transpose_op:
        return _polar_factor(a.inputs[0] if a.op is tied_vectors else a, vectors.inputs[0])
    return _matrix_function(a, b.inputs[0])


def _is_result(x: Node, op: Op, position: int, beside: Node) -> bool:
    """Return whether x is this result of the same call of `op` as `beside` is."""
    if x.op is not op or beside.op is not op or x.options["result"] != position:
        return False
    return _all_results(x) is _all_results(beside)


def _all_results(result: Node) -> Node:
    assert result.equivalent is not None
    return result.equivalent.inputs[0]


def _tied_pairs(values: Any) -> Any:
    return are_close(values) & ~np.eye(values.size, dtype=bool)


def _sandwich(left: Node, middle: Node, right: Node) -> Any:
    return apply_without_rewrite(ops.matmul, apply_without_rewrite(ops.matmul, left, middle), right)


def _polar_factor(u: Node, vh: Node) -> Found:
    """Rewrite U @ Vh. With M = Uᵀ·dA·V, a tied pair turns it by (Mᵢⱼ − Mⱼᵢ)/(sᵢ + sⱼ)."""
    if not _is_result(u, svd_op, 0, vh) or vh.options["result"] != 2:
        return None
    packed, [matrix] = _all_results(u), u.inputs
    s = ops.detach(svd_op.parts(packed, [matrix], packed.options["shapes"], {"full_matrices": False})[1])
    is_zero = s <= rounding_of(s)  # such a vector is free in earnest
    is_tied = _tied_pairs(s) & ~is_zero
    moved = _sandwich(u.T, change_in(matrix, is_tied.any()), vh.T)
    turns = ops.chain_mul(moved - moved.T, ops.where(is_tied, 1 / (s + s[:, None]), 0.0))
    is_free = is_zero & ((is_zero.sum() > 1) | (matrix.shape[0] != matrix.shape[1]))
    return (apply_without_rewrite(ops.matmul, guard_ties(u, is_free), vh) + _sandwich(u, turns, vh),)


def _matrix_function(scaled: Node, guarded: Node) -> Found:
    """Rewrite V·f(w) @ Vᵀ. With M = Vᵀ·dA·V, a tied pair moves it by f′(w)·Mᵢⱼ."""
    vectors, scale = guarded.inputs[0], _column_scale(scaled, guarded)
    if scale is None or vectors.op is not eigh_op or (found := _entrywise_slope(scale, vectors)) is None:
        return None
    values, slope = found
    [matrix] = vectors.inputs
    is_tied = _tied_pairs(values)
    change = change_in(matrix.T if vectors.options.get("UPLO") == "U" else matrix, np.any(is_tied))
    moved = _sandwich(vectors.T, np.tril(change) + np.tril(change, -1).T, vectors)
    turns = ops.chain_mul(moved, ops.where(is_tied & ops.isfinite(slope), slope, 0.0))
    product = apply_without_rewrite(ops.matmul, ops.chain_mul(vectors, scale), vectors.T)
    return product + _sandwich(vectors, turns, vectors.T), scaled, guarded


def _column_scale(x: Node, vectors: Node) -> Node | None:
    """Return d, if x spells V·d, V/(1/d) or V @ diag(d)."""
    if x.op is ops.mul and x.inputs[1] is vectors:
        scale = x.inputs[0]
    elif x.op in (ops.mul, ops.div, ops.matmul) and x.inputs[0] is vectors:
        scale = x.inputs[1]
    else:
        return None
    if x.op is ops.matmul:
        if scale.op is None or scale.op.name != "diag" or not ops.is_built_in(scale.op):
            return None
        scale = scale.inputs[0]
    if scale.shape != vectors.shape[1:]:
        return None
    return 1 / scale if x.op is ops.div else scale


def _entrywise_slope(scale: Node, vectors: Node) -> tuple[Node, Any] | None:
    """Return the eigenvalues w and f′(w), if the scale is f(w) for one function f of each entry."""
    entrywise = walk([scale], lambda x: [y for y in x.inputs if y.shape] if isinstance(x.op, Elementwise) else ())
    values, *steps = entrywise
    if not _is_result(values, eigh_op, 0, vectors) or not all(isinstance(x.op, Elementwise) for x in steps):
        return None
    # As written, since a stable form may go around w.
    seed = ops.as_node(np.ones(scale.shape, scale.dtype))
    slopes = backprop({scale: seed}, steps, lambda node, g: input_gradients(node, g, on_nodes=True))
    return values, slopes.get(values, 0 * seed)
