"""Sums, extremes, means and their kin."""

import builtins
import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from ..core.arithmetic import sum_op, times
from ..core.node import Node
from ..core.op import Op
from .elementwise import abs, kink_at, maximum, minimum, square, where
from .kinds import Axes, Composite, Reduction, along, count, with_axes
from .shapes import concatenate, on_axis, reshape, stack
from .signatures import Array
from .signatures import Axes as OneOrMoreAxes
from .spellings import public, spells
from .tracing import reduced_shape

Ord = Annotated[Any, "the order of a norm"]


def _share_of_extreme(out: Any, x: Any, axis: Axes) -> Any:
    """Ties share the gradient equally."""
    chosen = x == out
    if type(x) is not Node and np.count_nonzero(chosen) == out.size and not np.isnan(out).any():
        return chosen
    share = chosen.astype(x.dtype)
    ties = share.sum(axis, keepdims=True)
    return times(share / ties, kink_at(x, (ties > 1) & chosen))


def _norm(x: Any, axis: Axes, keepdims: bool) -> Any:
    """Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing."""
    number, (edge, shift) = x.dtype.type, (400, 600) if x.dtype == np.float64 else (40, 90)
    largest = np.abs(x).max(axis, keepdims=True) if count(x, axis) else x.sum(axis, keepdims=True)
    scale = np.where(largest < 2.0**-edge, number(2.0**shift), number(1))
    scale = np.where(largest > 2.0**edge, number(2.0**-shift), scale)
    length = np.sqrt(np.square(times(x, scale)).sum(axis, keepdims=True)) / scale
    return length.reshape(reduced_shape(x.shape, axis, keepdims))


def _direction(out: Any, x: Any, axis: Axes) -> Any:
    return times(x / (out + (out == 0)), kink_at(out, out == 0))


def _uncumsum(g: Any, out: Any, x: Any, axis: int) -> Any:
    backwards = on_axis(axis, slice(None, None, -1))
    return g[backwards].cumsum(axis)[backwards]


def _freedom(x: Any, axis: Axes, ddof: float) -> float:
    return builtins.max(count(x, axis) - ddof, 0)


def _var(x: Any, axis: Axes, keepdims: bool, ddof: float) -> Any:
    return sum(square(x - mean(x, axis, True)), axis, keepdims) / _freedom(x, axis, ddof)


def _std(x: Any, axis: Axes, keepdims: bool, ddof: float) -> Any:
    length = sum_op if count(x, axis) == 1 else norm_op  # a lone entry always is its mean, so it meets no kink
    return length(x - mean(x, axis, True), axis=axis, keepdims=keepdims) / math.sqrt(_freedom(x, axis, ddof))


def _prod(x: Any, axis: Axes, keepdims: bool) -> Any:
    """With no division, zeros need no care."""
    return in_pairs(times, x, axis, keepdims) if count(x, axis) else sum(x, axis, keepdims) + 1


def in_pairs(combine: Callable[[Any, Any], Any], x: Any, axis: Axes, keepdims: bool) -> Any:
    """Combine halves until one entry is left."""
    shape = reduced_shape(x.shape, axis, keepdims)
    for k in axis:
        while (n := x.shape[k]) > 1:
            pairs = combine(x[on_axis(k, slice(n // 2))], x[on_axis(k, slice(n // 2, n // 2 * 2))])
            x = concatenate([pairs, x[on_axis(k, slice(n - 1, n))]], k) if n % 2 else pairs
    return reshape(x, shape)


def running(combine: Callable[[Any, Any], Any], x: Any, axis: int) -> Any:
    """Every prefix along an axis, in log n steps: those that end on a pair come from the prefixes of the pairs."""
    if (n := x.shape[axis]) < 2:
        return x

    def part(y: Any, *ends: Any) -> Any:
        return y[on_axis(axis, slice(*ends))]

    odd = running(combine, combine(part(x, 0, n - 1, 2), part(x, 1, n, 2)), axis)
    even = concatenate([part(x, 1), combine(part(odd, (n - 1) // 2), part(x, 2, n, 2))], axis)
    woven = stack([part(even, n // 2), odd], axis + 1).reshape((*x.shape[:axis], n // 2 * 2, *x.shape[axis + 1 :]))
    return concatenate([woven, part(even, -1, None)], axis) if n % 2 else woven


max_op = Reduction("max", np.maximum.reduce, _share_of_extreme, selects=True, integers=True)
min_op = Reduction("min", np.minimum.reduce, _share_of_extreme, selects=True, integers=True)
norm_op = Reduction("norm", _norm, _direction, expansion=True)
cumsum_op = Op("cumsum", np.cumsum, _uncumsum, linear=True, along=True)
mean_op = Composite("mean", lambda x, axis, keepdims: sum_op(x, axis=axis, keepdims=keepdims) / count(x, axis))
var_op, std_op = Composite("var", _var), Composite("std", _std)
prod_op = Composite("prod", _prod, lambda g, out, x, axis, keepdims: with_axes(g * out, x, axis) / x, integers=True)
clip_op = Composite("clip", lambda x, low, high: minimum(maximum(x, low), high), integers=True)


def reduced(op: Op, x: Any, axis: Any, keepdims: bool, **options: Any) -> Any:
    x, axes = along(x, axis)
    if type(x) is not Node and x.dtype.kind != "f":
        x = x.astype(float)
    return op(x, axis=axes, keepdims=bool(keepdims), **options)


@public
def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return reduced(sum_op, x, axis, keepdims)


@public
def max(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return reduced(max_op, x, axis, keepdims)


@public
def min(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return reduced(min_op, x, axis, keepdims)


@public
def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return reduced(mean_op, x, axis, keepdims)


@public
def prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return reduced(prod_op, x, axis, keepdims)


@public
def var(x: Any, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return reduced(var_op, x, axis, keepdims, ddof=ddof)


@public
def std(x: Any, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return reduced(std_op, x, axis, keepdims, ddof=ddof)


@public
def cumsum(x: Any, axis: int | None = None) -> Any:
    x, (position,) = along(reshape(x, -1) if axis is None else x, axis or 0)
    return cumsum_op(x if type(x) is Node or x.dtype.kind == "f" else x.astype(float), axis=position)


@public
@spells(np.linalg.norm)
def norm(x: Array, ord: Ord = None, axis: OneOrMoreAxes = None, keepdims: bool = False) -> Any:
    """Any of NumPy's norms. By default it is Euclidean, which for a matrix is the Frobenius norm."""
    x, axes = along(x, axis)
    x = x if x.dtype.kind == "f" else x.astype(float)
    if ord is None or (ord, len(axes)) in (("fro", 2), ("f", 2), (2, 1)):
        return reduced(norm_op, x, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2 or ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"There is no norm with ord={ord!r} over {len(axes)} axes.")
    matrices = np.moveaxis(x, axes if axis is None else axis, (-2, -1))
    sizes = np.linalg.svdvals(matrices) if ord in ("nuc", 2, -2) else sum(abs(matrices), -2 if ord in (1, -1) else -1)
    found = sum(sizes, -1) if ord == "nuc" else max(sizes, -1) if ord > 0 else min(sizes, -1)
    return reshape(found, reduced_shape(x.shape, axes, True)) if keepdims else found


def vector_norm(x: Any, ord: float, axes: Axes, keepdims: bool) -> Any:
    if ord == 2 or (ord > 0 and not count(x, axes)):
        return reduced(norm_op, x, axes, keepdims)
    if ord in (math.inf, -math.inf):
        return (max if ord > 0 else min)(abs(x), axes, keepdims)
    if ord == 0:
        return sum(x != 0, axes, keepdims).astype(x.dtype)
    taxicab = sum(abs(x), axes, keepdims)  # at 0 this lends the others its kink
    return taxicab if ord == 1 else where(taxicab == 0, taxicab, sum(abs(x) ** ord, axes, keepdims) ** (1 / ord))


@public
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    low, high = -math.inf, math.inf
    if type(x) is Node and x.dtype.kind in "iu":  # an infinity would turn them into floats
        low, high = np.array([np.iinfo(x.dtype).min, np.iinfo(x.dtype).max], x.dtype)
    return clip_op(x, low if min is None else min, high if max is None else max)
