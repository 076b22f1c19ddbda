"""The ops that are written in other ops, and so need no derivative rule of their own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import arrays
from . import elementwise as ew
from .kinds import Composite, count, reduced_shape
from .node import as_operand
from .values import shape_of

Axes = tuple[int, ...]


def _kept(y: Any, x: Any, axis: Axes) -> Any:
    """A reduction `y` of `x`, shaped to broadcast against `x`."""
    return arrays.reshape(y, reduced_shape(shape_of(x), axis, keepdims=True)) if shape_of(y) else y


def _mean(x: Any, axis: Axes, keepdims: bool) -> Any:
    return arrays.sum(x, axis, keepdims) / count(x, axis)


def _var(x: Any, axis: Axes, keepdims: bool, ddof: float) -> Any:
    return arrays.sum(ew.square(x - mean(x, axis, True)), axis, keepdims) / (count(x, axis) - ddof)


def _std(x: Any, axis: Axes, keepdims: bool, ddof: float) -> Any:
    return arrays.euclidean(x - mean(x, axis, True), axis, keepdims) / math.sqrt(count(x, axis) - ddof)


def _prod(x: Any, axis: Axes, keepdims: bool) -> Any:
    """Multiply halves together until one entry is left. With no division, zeros need no care."""
    shape = reduced_shape(shape_of(x), axis, keepdims)
    if not count(x, axis):
        return arrays.sum(x, axis, keepdims) + 1
    for k in axis:
        before = (slice(None),) * k
        while (n := x.shape[k]) > 1:
            pairs = ew.times(x[(*before, slice(n // 2))], x[(*before, slice(n // 2, n // 2 * 2))])
            x = arrays.concatenate([pairs, x[(*before, slice(n - 1, n))]], k) if n % 2 else pairs
    return arrays.reshape(x, shape)


def from_the_top(x: Any, axis: Axes) -> tuple[Any, Any, Any, Any]:
    """Split Σ exp(x) as exp(peak)·(1 + rest), so that nothing overflows and log1p keeps a tiny rest.

    Returns the mask of the one largest entry, its value, each entry's gap below it, and the rest. The identity holds
    whichever entry is chosen, so every derivative is right at ties too.
    """
    top = x == arrays.max(x, axis, keepdims=True)
    for k in axis:
        tied = arrays.sum(top, tuple(later for later in axis if later > k), keepdims=True) > 0
        top = top & (arrays.cumsum(tied, k) == 1)
    peak = arrays.sum(ew.where(top, x, 0), axis, keepdims=True)
    gap = ew.where(top, 0, x - ew.where(peak == -math.inf, 0, peak))
    return top, peak, gap, arrays.sum(ew.where(top, 0, ew.exp(gap)), axis, keepdims=True)


def _logsumexp(x: Any, axis: Axes, keepdims: bool) -> Any:
    if not count(x, axis):
        return arrays.sum(x, axis, keepdims) - math.inf
    _, peak, _, rest = from_the_top(x, axis)
    return arrays.reshape(peak + ew.log1p.plain(rest), reduced_shape(shape_of(x), axis, keepdims))


def shares(x: Any, axis: Axes) -> tuple[Any, Any, Any]:
    """The parts of a softmax, which is undefined where every entry is −∞."""
    top, peak, gap, rest = from_the_top(x, axis)
    return top, gap, ew.where(peak == -math.inf, math.nan, rest)


def _softmax(x: Any, axis: Axes) -> Any:
    _, gap, rest = shares(x, axis)
    return ew.div.plain(ew.exp(gap), 1 + rest)


mean_op = Composite("mean", _mean)
var_op = Composite("var", _var)
std_op = Composite("std", _std)
prod_op = Composite("prod", _prod, lambda slope, out, x, axis, keepdims: _kept(slope * out, x, axis) / x)
logsumexp_op = Composite(
    "logsumexp", _logsumexp, lambda slope, out, x, axis, keepdims: _kept(slope, x, axis) * softmax(x, axis)
)
softmax_op = Composite(
    "softmax", _softmax, lambda slope, out, x, axis: out * (slope - arrays.sum(slope * out, axis, keepdims=True))
)
clip_op = Composite("clip", lambda x, low, high: ew.minimum(ew.maximum(x, low), high))
outer: Composite = Composite("outer", lambda a, b: arrays.reshape(a, (-1, 1)) * arrays.reshape(b, -1))
stack_op = Composite(
    "stack", lambda *parts, axis: arrays.concatenate([arrays.expand_dims(p, axis) for p in parts], axis)
)


def _reduce(op: Composite, x: Any, axis: Any, **params: Any) -> Any:
    x, axes = arrays.along(x, axis)
    return op(x, axis=axes, **params)


def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _reduce(mean_op, x, axis, keepdims=keepdims)


def var(x: Any, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return _reduce(var_op, x, axis, keepdims=keepdims, ddof=ddof)


def std(x: Any, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return _reduce(std_op, x, axis, keepdims=keepdims, ddof=ddof)


def prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _reduce(prod_op, x, axis, keepdims=keepdims)


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _reduce(logsumexp_op, x, axis, keepdims=keepdims)


def softmax(x: Any, axis: Any = -1) -> Any:
    """Probabilities that sum to one along `axis`: by default, each row."""
    return _reduce(softmax_op, x, axis)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """The p-norm of a vector, Euclidean by default, or the Frobenius norm of a matrix."""
    x, axes = arrays.along(x, axis)
    if ord in (None, "fro") or (ord == 2 and len(axes) == 1):
        return arrays.euclidean(x, axes, keepdims)
    if len(axes) != 1 or isinstance(ord, str) or ord < 1:
        raise TypeError(f"norm with ord={ord!r} is not supported here. Use ord ≥ 1 on vectors, or the Frobenius norm.")
    if ord == math.inf:
        return arrays.max(ew.abs(x), axes, keepdims)
    taxicab = arrays.sum(ew.abs(x), axes, keepdims)  # at 0 this lends the others its kink
    return (
        taxicab
        if ord == 1
        else ew.where(taxicab == 0, taxicab, arrays.sum(ew.abs(x) ** ord, axes, keepdims) ** (1 / ord))
    )


def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    return clip_op(x, -math.inf if min is None else min, math.inf if max is None else max)


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [as_operand(part) for part in arrays]
    if not parts:
        raise ValueError("stack needs one or more arrays.")
    return stack_op(*parts, axis=normalize_axis_index(axis, np.ndim(parts[0]) + 1))


def dot(a: Any, b: Any) -> Any:
    a, b = as_operand(a), as_operand(b)
    if np.ndim(a) > 1 and np.ndim(b) > 2:
        raise TypeError("dot with a stack of matrices on the right is not supported. Use a @ b.")
    return arrays.matmul(a, b) if shape_of(a) and shape_of(b) else ew.mul(a, b)
