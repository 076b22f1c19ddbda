"""The compiler's table of patterns. A rule takes the graph and an op's inputs, and gives a cheaper node or None."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import arrays
from ..core import elementwise as ew
from ..core.forms import equals
from ..core.kinds import reduced_shape
from ..core.node import Node
from ..core.op import Op
from ..core.values import Shape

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
    return x.inputs[0] if x.op is ew.neg else x


# Steps that do nothing


@rewrites(SAFE, ew.alias, ew.identity, ew.detach)
def _itself(g: Graph, x: Node) -> Node:
    return x


@rewrites(SAFE, ew.kinked)
def _one(g: Graph, x: Node, at: Node) -> Node:
    return g.constant(1, x.dtype)


@rewrites(SAFE, ew.keep)
def _keep(g: Graph, x: Node, live: Node) -> Node | None:
    return x if g.hopeful or equals(live, 1) else None


@rewrites(SAFE, ew.kept)
def _kept(g: Graph, live: Node) -> Node:
    return g.constant(True) if g.hopeful else live


@rewrites(SAFE, ew.logical_or)
def _or(g: Graph, a: Node, b: Node) -> Node | None:
    return next((x for x in (a, b) if equals(x, 1)), a if a is b else None)


@rewrites(SAFE, arrays.reshape_op)
def _reshape(g: Graph, x: Node, shape: Shape) -> Node:
    shape = arrays.reshape_op.shape([x.shape], shape=shape)
    x = x.inputs[0] if x.op is arrays.reshape_op else x
    return x if x.shape == shape else g.verbatim(arrays.reshape_op, x, shape=shape)


@rewrites(SAFE, arrays.transpose_op)
def _transpose(g: Graph, x: Node, axes: Shape) -> Node:
    if x.op is arrays.transpose_op:
        x, axes = x.inputs[0], tuple(x.params["axes"][k] for k in axes)
    return x if axes == tuple(range(x.ndim)) else g.verbatim(arrays.transpose_op, x, axes=axes)


@rewrites(SAFE, arrays.sum, arrays.max, arrays.min)
def _reduce_nothing(g: Graph, x: Node, axis: Shape, keepdims: bool) -> Node | None:
    if all(x.shape[k] == 1 for k in axis):
        return g(arrays.reshape_op, x, shape=reduced_shape(x.shape, axis, keepdims))
    return None


@rewrites(SAFE, arrays.matmul)
def _identity_matrix(g: Graph, a: Node, b: Node) -> Node | None:
    square = a.is_constant and a.shape == (b.shape[0],) * 2 and b.ndim <= 2
    is_identity = square and np.count_nonzero(a.data) == len(a) and (a.data.diagonal() == 1).all()
    return g.cast(b, np.result_type(a.dtype, b.dtype)) if is_identity else None


# The chain rule multiplies its factors in no particular order. In a Hessian, a wide slope meets many narrow
# factors in turn, so gather those first.


def _factored(x: Node) -> tuple[Node, Node | None]:
    if x.op is ew.times and x.inputs[0].size > x.inputs[1].size > 1:
        return x.inputs[0], x.inputs[1]
    return x, None


@rewrites(HOPEFUL, ew.times)
def _gather_factors(g: Graph, a: Node, b: Node) -> Node | None:
    wide, narrow = _factored(_unsigned(a))
    if narrow is not None and math.prod(np.broadcast_shapes(narrow.shape, b.shape)) < wide.size:
        narrow = g(ew.times, narrow, b)
    elif narrow is None and a.op is ew.neg and wide.size > b.size > 1:
        narrow = b
    elif narrow is None and a.size > b.size > 1:
        return g.verbatim(ew.times, a, b)
    else:
        return None
    return g.verbatim(ew.times, wide, g(ew.neg, narrow) if a.op is ew.neg else narrow)


def _common_factor(op: Op) -> Rewrite:
    def rule(g: Graph, a: Node, b: Node) -> Node | None:
        (wide, left), (other, right) = _factored(a), _factored(b)
        if wide is other and left is not None and right is not None:
            return g.verbatim(ew.times, wide, g(op, left, right))
        return None

    return rule


HOPEFUL[ew.add], HOPEFUL[ew.sub] = [_common_factor(ew.add)], [_common_factor(ew.sub)]


@rewrites(HOPEFUL, ew.neg)
def _negate_factor(g: Graph, x: Node) -> Node | None:
    wide, narrow = _factored(x)
    return None if narrow is None else g.verbatim(ew.times, wide, g(ew.neg, narrow))


# Signs move outward, where they cancel or vanish into a subtraction.


@rewrites(SAFE, ew.neg)
def _neg(g: Graph, x: Node) -> Node | None:
    return x.inputs[0] if x.op is ew.neg else None


@rewrites(SAFE, arrays.sum)
def _sum(g: Graph, x: Node, **params: Any) -> Node | None:
    return g(ew.neg, g(arrays.sum, x.inputs[0], **params)) if x.op is ew.neg else None


@rewrites(SAFE, ew.abs)
def _abs(g: Graph, x: Node) -> Node | None:
    return g(ew.abs, x.inputs[0]) if x.op is ew.neg else None


@rewrites(SAFE, ew.add)
def _add(g: Graph, a: Node, b: Node) -> Node | None:
    if a.op is b.op is ew.neg:
        return g(ew.neg, g(ew.add, a.inputs[0], b.inputs[0]))
    if b.op is ew.neg:
        return g(ew.sub, a, b.inputs[0])
    return g(ew.sub, b, a.inputs[0]) if a.op is ew.neg else None


@rewrites(SAFE, ew.sub)
def _sub(g: Graph, a: Node, b: Node) -> Node | None:
    return g(ew.add, a, b.inputs[0]) if b.op is ew.neg else a if equals(b, 0) else None


def _product(op: Op) -> Rewrite:
    def rule(g: Graph, a: Node, b: Node) -> Node | None:
        for x, factor in ((a, b), (b, a)):
            if equals(factor, 1):
                return x
            if equals(factor, -1):
                return g(ew.neg, x)
        if ew.neg not in (a.op, b.op):
            return None
        product = g(op, _unsigned(a), _unsigned(b))
        return product if a.op is b.op else g(ew.neg, product)

    return rule


SAFE[ew.mul], SAFE[ew.times] = [_product(ew.mul)], [_product(ew.times)]


# Sigmoid, softplus and their slopes at x and at −x all share one exp(−|x|).


def _tail(g: Graph, x: Node) -> Node:
    return g(ew.exp, g(ew.neg, g(ew.abs, x)))


@rewrites(SAFE, ew.sigmoid)
def _sigmoid(g: Graph, x: Node) -> Node:
    zero, one = g.constant(0, x.dtype), g.constant(1, x.dtype)
    positive = g(ew.less if x.op is ew.neg else ew.greater, _unsigned(x), zero)
    top = g(ew.maximum, _tail(g, x), g.cast(positive, x.dtype))
    return g(ew.mul, top, g(ew.div, one, g(ew.add, one, _tail(g, x))))


@rewrites(SAFE, ew.softplus)
def _softplus(g: Graph, x: Node) -> Node:
    shares_relu = g.hopeful and x.op is ew.neg
    ramp = g(ew.sub, g(ew.relu, x.inputs[0]), x.inputs[0]) if shares_relu else g(ew.relu, x)
    return g(ew.add, ramp, g(ew.log1p, _tail(g, x)))


@rewrites(SAFE, ew.logaddexp)
def _logaddexp(g: Graph, a: Node, b: Node) -> Node:
    gap = g(ew.sub, b, a) if not equals(a, 0) else b
    if not g.hopeful:  # ∞ − ∞
        gap = g(ew.where, g(ew.equal, a, b), g.constant(0, a.dtype), gap)
    return g(ew.add, g(ew.maximum, a, b), g(ew.log1p, _tail(g, gap)))


@rewrites(SAFE, ew.relu)
def _relu(g: Graph, x: Node) -> Node:
    return g(ew.maximum, x, g.constant(0, x.dtype))


@rewrites(SAFE, ew.one_minus_exp)
def _one_minus_exp(g: Graph, x: Node) -> Node:
    return g(ew.sub, g.constant(0, x.dtype), g(ew.expm1, x))


@rewrites(SAFE, ew.square)
def _square(g: Graph, x: Node) -> Node:
    return g(ew.mul, x, x)


@rewrites(SAFE, ew.power)
def _small_power(g: Graph, a: Node, b: Node) -> Node | None:
    if equals(b, -1):
        return g(ew.div, g.constant(1, a.dtype), a)
    n = next((n for n in range(5) if equals(b, n)), None)
    if n is None or n < 2:
        return None if n is None else a if n else g.constant(1, a.dtype)
    return g(ew.mul, *(g(ew.power, a, g.constant(k, a.dtype)) for k in (n // 2, n - n // 2)))


# p[arange(m), labels] picks one entry from each row. As a mask, it splits by rows.


def _label_mask(g: Graph, shape: Shape, keys: tuple[Node, ...], key: tuple[Any, ...]) -> tuple[Node, Node] | None:
    """The mask of the picked entries, and a fill that is NaN for a bad label, so that the careful graph objects."""
    if not (g.hopeful or g.must_split) or key != (arrays.ARRAY,) * 2 or keys[1].shape != shape[:1] or shape[1] > 256:
        return None
    if not keys[0].is_constant or not np.array_equal(keys[0].data, np.arange(shape[0])):
        return None
    labels = g(arrays.reshape_op, g.cast(keys[1], np.dtype(float)), shape=shape[:1] + (1,) * (len(shape) - 1))
    labels = g(ew.where, g(ew.less, labels, g.constant(0.0)), g(ew.add, labels, g.constant(shape[1], float)), labels)
    mask = g(ew.equal, labels, g.constant(np.arange(shape[1]).reshape(-1, *(1,) * (len(shape) - 2)), float))
    hits = g(arrays.sum, g.cast(mask, labels.dtype), axis=(1,), keepdims=True)
    return mask, g(ew.div, g.constant(0.0), hits)


@rewrites(SAFE, arrays.index_op)
def _pick_by_label(g: Graph, x: Node, *keys: Node, key: tuple[Any, ...]) -> Node | None:
    if x.dtype.kind != "f" or (found := _label_mask(g, x.shape, keys, key)) is None:
        return None
    return g(arrays.sum, g(ew.where, found[0], x, g.cast(found[1], x.dtype)), axis=(1,), keepdims=False)


@rewrites(SAFE, arrays.scatter_op)
def _place_by_label(g: Graph, x: Node, *keys: Node, key: tuple[Any, ...], shape: Shape) -> Node | None:
    if (found := _label_mask(g, shape, keys, key)) is None:
        return None
    column = g(arrays.reshape_op, x, shape=(shape[0], 1, *shape[2:]))
    return g(ew.where, found[0], column, g.cast(found[1], x.dtype))
