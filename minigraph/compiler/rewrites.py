"""The compiler's table of patterns. A rule takes the graph and an op's inputs, and gives a cheaper node or None."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..core.op import Op
from ..ops import Shape, reduced_shape
from ..stable.forms import equals

if TYPE_CHECKING:
    from .simplify import Graph

Rewrite = Callable[..., Node | None]
SAFE: dict[Op, list[Rewrite]] = {}  # right for every input
HOPEFUL: dict[Op, list[Rewrite]] = {}  # right unless the result is NaN or infinite


def rewrites(table: dict[Op, list[Rewrite]], *ops: Op) -> Callable[[Rewrite], Rewrite]:
    def register(rule: Rewrite) -> Rewrite:
        for op in ops:
            table.setdefault(op, []).append(rule)
        return rule

    return register


def _unsigned(x: Node) -> Node:
    return x.inputs[0] if x.op is ops.neg else x


# Steps that do nothing


@rewrites(SAFE, ops.alias, ops.identity, ops.detach)
def _itself(g: Graph, x: Node) -> Node:
    return x


@rewrites(SAFE, ops.kink_at)
def _one(g: Graph, x: Node, at: Node) -> Node:
    return g.constant(1, x.dtype)


@rewrites(SAFE, ops.masked)
def _keep(g: Graph, x: Node, live: Node) -> Node | None:
    return x if equals(live, 1) else g(ops.where, live, x, g.constant(0, x.dtype))


@rewrites(SAFE, ops.logical_or)
def _or(g: Graph, a: Node, b: Node) -> Node | None:
    return next((x for x in (a, b) if equals(x, 1)), a if a is b else None)


@rewrites(SAFE, ops.reshape_op)
def _reshape(g: Graph, x: Node, shape: Shape) -> Node:
    shape = ops.declared_shape(ops.reshape_op, [x.shape], {"shape": shape}) or ()
    x = x.inputs[0] if x.op is ops.reshape_op else x
    return x if x.shape == shape else g.verbatim(ops.reshape_op, x, shape=shape)


@rewrites(SAFE, ops.transpose_op)
def _transpose(g: Graph, x: Node, axes: Shape) -> Node:
    if x.op is ops.transpose_op:
        x, axes = x.inputs[0], tuple(x.options["axes"][k] for k in axes)
    return x if axes == tuple(range(x.ndim)) else g.verbatim(ops.transpose_op, x, axes=axes)


@rewrites(SAFE, ops.sum_op, ops.max_op, ops.min_op)
def _reduce_nothing(g: Graph, x: Node, axis: Shape, keepdims: bool) -> Node | None:
    if all(x.shape[k] == 1 for k in axis):
        return g(ops.reshape_op, x, shape=reduced_shape(x.shape, axis, keepdims))
    return None


@rewrites(SAFE, ops.matmul)
def _identity_matrix(g: Graph, a: Node, b: Node) -> Node | None:
    square = ops.is_constant(a) and a.shape == (b.shape[0],) * 2 and b.ndim <= 2
    is_identity = square and np.count_nonzero(a._value) == len(a) and (a._value.diagonal() == 1).all()
    return g.cast(b, np.result_type(a.dtype, b.dtype)) if is_identity else None


# The chain rule multiplies its factors in no particular order. In a Hessian, a wide slope meets many narrow
# factors in turn, so gather those first.


def _factored(x: Node) -> tuple[Node, Node | None]:
    if x.op is ops.times and x.inputs[0].size > x.inputs[1].size > 1:
        return x.inputs[0], x.inputs[1]
    return x, None


@rewrites(HOPEFUL, ops.times)
def _gather_factors(g: Graph, a: Node, b: Node) -> Node | None:
    wide, narrow = _factored(_unsigned(a))
    if narrow is not None and math.prod(np.broadcast_shapes(narrow.shape, b.shape)) < wide.size:
        narrow = g(ops.times, narrow, b)
    elif narrow is None and a.op is ops.neg and wide.size > b.size > 1:
        narrow = b
    elif narrow is None and a.size > b.size > 1:
        return g.verbatim(ops.times, a, b)
    else:
        return None
    return g.verbatim(ops.times, wide, g(ops.neg, narrow) if a.op is ops.neg else narrow)


def _common_factor(op: Op) -> Rewrite:
    def rule(g: Graph, a: Node, b: Node) -> Node | None:
        (wide, left), (other, right) = _factored(a), _factored(b)
        if wide is other and left is not None and right is not None:
            return g.verbatim(ops.times, wide, g(op, left, right))
        return None

    return rule


HOPEFUL[ops.add], HOPEFUL[ops.sub] = [_common_factor(ops.add)], [_common_factor(ops.sub)]


@rewrites(HOPEFUL, ops.neg)
def _negate_factor(g: Graph, x: Node) -> Node | None:
    wide, narrow = _factored(x)
    return None if narrow is None else g.verbatim(ops.times, wide, g(ops.neg, narrow))


# Signs move outward, where they cancel or vanish into a subtraction.


@rewrites(SAFE, ops.neg)
def _neg(g: Graph, x: Node) -> Node | None:
    return x.inputs[0] if x.op is ops.neg else None


@rewrites(SAFE, ops.sum_op)
def _sum(g: Graph, x: Node, **params: Any) -> Node | None:
    return g(ops.neg, g(ops.sum_op, x.inputs[0], **params)) if x.op is ops.neg else None


@rewrites(SAFE, ops.abs)
def _abs(g: Graph, x: Node) -> Node | None:
    return g(ops.abs, x.inputs[0]) if x.op is ops.neg else None


@rewrites(SAFE, ops.add)
def _add(g: Graph, a: Node, b: Node) -> Node | None:
    if a.op is b.op is ops.neg:
        return g(ops.neg, g(ops.add, a.inputs[0], b.inputs[0]))
    if b.op is ops.neg:
        return g(ops.sub, a, b.inputs[0])
    return g(ops.sub, b, a.inputs[0]) if a.op is ops.neg else None


@rewrites(SAFE, ops.sub)
def _sub(g: Graph, a: Node, b: Node) -> Node | None:
    return g(ops.add, a, b.inputs[0]) if b.op is ops.neg else a if equals(b, 0) else None


def _product(op: Op) -> Rewrite:
    def rule(g: Graph, a: Node, b: Node) -> Node | None:
        for x, factor in ((a, b), (b, a)):
            if equals(factor, 1):
                return x
            if equals(factor, -1):
                return g(ops.neg, x)
        if ops.neg not in (a.op, b.op):
            return None
        product = g(op, _unsigned(a), _unsigned(b))
        return product if a.op is b.op else g(ops.neg, product)

    return rule


SAFE[ops.mul], SAFE[ops.times] = [_product(ops.mul)], [_product(ops.times)]


# Sigmoid, softplus and their slopes at x and at −x all share one exp(−|x|).


def _tail(g: Graph, x: Node) -> Node:
    return g(ops.exp, g(ops.neg, g(ops.abs, x)))


@rewrites(SAFE, ops.sigmoid)
def _sigmoid(g: Graph, x: Node) -> Node:
    zero, one = g.constant(0, x.dtype), g.constant(1, x.dtype)
    positive = g(ops.less if x.op is ops.neg else ops.greater, _unsigned(x), zero)
    top = g(ops.maximum, _tail(g, x), g.cast(positive, x.dtype))
    return g(ops.mul, top, g(ops.div, one, g(ops.add, one, _tail(g, x))))


@rewrites(SAFE, ops.softplus)
def _softplus(g: Graph, x: Node) -> Node:
    shares_relu = g.hopeful and x.op is ops.neg
    ramp = g(ops.sub, g(ops.relu, x.inputs[0]), x.inputs[0]) if shares_relu else g(ops.relu, x)
    return g(ops.add, ramp, g(ops.log1p, _tail(g, x)))


@rewrites(SAFE, ops.logaddexp)
def _logaddexp(g: Graph, a: Node, b: Node) -> Node:
    gap = g(ops.sub, b, a) if not equals(a, 0) else b
    if not g.hopeful:  # ∞ − ∞
        gap = g(ops.where, g(ops.equal, a, b), g.constant(0, a.dtype), gap)
    return g(ops.add, g(ops.maximum, a, b), g(ops.log1p, _tail(g, gap)))


@rewrites(SAFE, ops.relu)
def _relu(g: Graph, x: Node) -> Node:
    return g(ops.maximum, x, g.constant(0, x.dtype))


@rewrites(SAFE, ops.one_minus_exp)
def _one_minus_exp(g: Graph, x: Node) -> Node:
    return g(ops.sub, g.constant(0, x.dtype), g(ops.expm1, x))


@rewrites(SAFE, ops.square)
def _square(g: Graph, x: Node) -> Node:
    return g(ops.mul, x, x)


@rewrites(SAFE, ops.power)
def _small_power(g: Graph, a: Node, b: Node) -> Node | None:
    if equals(b, -1):
        return g(ops.div, g.constant(1, a.dtype), a)
    n = next((n for n in range(5) if equals(b, n)), None)
    if n is None or n < 2:
        return None if n is None else a if n else g.constant(1, a.dtype)
    return g(ops.mul, *(g(ops.power, a, g.constant(k, a.dtype)) for k in (n // 2, n - n // 2)))


# p[arange(m), labels] picks one entry from each row. As a mask, it splits by rows.


def _label_mask(g: Graph, shape: Shape, keys: tuple[Node, ...], key: tuple[Any, ...]) -> tuple[Node, Node] | None:
    """The mask of the picked entries, and a fill that is NaN for a bad label, so that the careful graph objects."""
    if not (g.hopeful or g.must_split) or key != (ops.ARRAY,) * 2 or keys[1].shape != shape[:1] or shape[1] > 256:
        return None
    if not ops.is_constant(keys[0]) or not np.array_equal(keys[0]._value, np.arange(shape[0])):
        return None
    labels = g(ops.reshape_op, g.cast(keys[1], np.dtype(float)), shape=shape[:1] + (1,) * (len(shape) - 1))
    labels = g(ops.where, g(ops.less, labels, g.constant(0.0)), g(ops.add, labels, g.constant(shape[1], float)), labels)
    mask = g(ops.equal, labels, g.constant(np.arange(shape[1]).reshape(-1, *(1,) * (len(shape) - 2)), float))
    hits = g(ops.sum_op, g.cast(mask, labels.dtype), axis=(1,), keepdims=True)
    return mask, g(ops.div, g.constant(0.0), hits)


@rewrites(SAFE, ops.index_op)
def _pick_by_label(g: Graph, x: Node, *keys: Node, key: tuple[Any, ...]) -> Node | None:
    if x.dtype.kind != "f" or (found := _label_mask(g, x.shape, keys, key)) is None:
        return None
    return g(ops.sum_op, g(ops.where, found[0], x, g.cast(found[1], x.dtype)), axis=(1,), keepdims=False)


@rewrites(SAFE, ops.scatter_op)
def _place_by_label(g: Graph, x: Node, *keys: Node, key: tuple[Any, ...], shape: Shape) -> Node | None:
    if (found := _label_mask(g, shape, keys, key)) is None:
        return None
    column = g(ops.reshape_op, x, shape=(shape[0], 1, *shape[2:]))
    return g(ops.where, found[0], column, g.cast(found[1], x.dtype))
