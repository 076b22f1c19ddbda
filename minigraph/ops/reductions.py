"""Sums, extremes, means and their kin."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arithmetic import sum_op, times
from ..core.node import Node
from ..core.op import Op
from .elementwise import abs, cast, kink_at, maximum, minimum, square, where
from .kinds import Axes, Composite, Reduction, along, count, with_axes
from .shapes import concatenate, on_axis, reshape
from .spellings import Unsupported, public, refuse_options, spells, without_slope
from .tracing import reduced_shape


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
    return norm_op(x - mean(x, axis, True), axis=axis, keepdims=keepdims) / math.sqrt(_freedom(x, axis, ddof))


def _prod(x: Any, axis: Axes, keepdims: bool) -> Any:
    """Multiply halves together until one entry is left. With no division, zeros need no care."""
    shape = reduced_shape(x.shape, axis, keepdims)
    if not count(x, axis):
        return sum(x, axis, keepdims) + 1
    for k in axis:
        while (n := x.shape[k]) > 1:
            pairs = times(x[on_axis(k, slice(n // 2))], x[on_axis(k, slice(n // 2, n // 2 * 2))])
            x = concatenate([pairs, x[on_axis(k, slice(n - 1, n))]], k) if n % 2 else pairs
    return reshape(x, shape)


max_op = Reduction("max", np.maximum.reduce, _share_of_extreme, selects=True, integers=True)
min_op = Reduction("min", np.minimum.reduce, _share_of_extreme, selects=True, integers=True)
norm_op = Reduction("norm", _norm, _direction, expansion=True)
cumsum_op = Op("cumsum", np.cumsum, _uncumsum, linear=True, along=True)
mean_op = Composite("mean", lambda x, axis, keepdims: sum_op(x, axis=axis, keepdims=keepdims) / count(x, axis))
var_op, std_op = Composite("var", _var), Composite("std", _std)
prod_op = Composite("prod", _prod, lambda g, out, x, axis, keepdims: with_axes(g * out, x, axis) / x)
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
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """The p-norm of a vector, Euclidean by default, or the Frobenius norm of a matrix."""
    x, axes = along(x, axis)
    if ord in (None, "fro") or (ord == 2 and len(axes) == 1):
        return reduced(norm_op, x, axes, keepdims)
    if len(axes) != 1 or isinstance(ord, str) or ord < 1:
        raise Unsupported(f"norm with ord={ord!r} is not supported. Use ord ≥ 1 on vectors, or the Frobenius norm.")
    if ord == math.inf:
        return max(abs(x), axes, keepdims)
    taxicab = sum(abs(x), axes, keepdims)  # at 0 this lends the others its kink
    return taxicab if ord == 1 else where(taxicab == 0, taxicab, sum(abs(x) ** ord, axes, keepdims) ** (1 / ord))


@public
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    return clip_op(x, -math.inf if min is None else min, math.inf if max is None else max)


# NumPy's signatures, which a node's methods share.


def as_dtype(a: Any, dtype: Any, out: Any) -> Any:
    refuse_options(out=out)
    return a if dtype is None else cast(a, dtype)


def _with_dtype(reduce: Callable[..., Any]) -> Callable[..., Any]:
    def spelled(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False) -> Any:
        result = reduce(as_dtype(a, dtype, out), axis, keepdims)
        return result if dtype is None or result.dtype == dtype else cast(result, dtype)

    return spelled


def _with_ddof(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, out=None, ddof=0, keepdims=False: reduce(
        as_dtype(a, dtype, out), axis, keepdims, ddof
    )


def _with_out(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axis=None, out=None, keepdims=False: reduce(as_dtype(a, None, out), axis, keepdims)


spells(np.sum, "sum")(_with_dtype(sum))
spells(np.mean, "mean")(_with_dtype(mean))
spells(np.prod, "prod")(_with_dtype(prod))
spells(np.var, "var")(_with_ddof(var))
spells(np.std, "std")(_with_ddof(std))
spells(np.max, np.amax, "max")(_with_out(max))
spells(np.min, np.amin, "min")(_with_out(min))
spells(np.any, "any")(_with_out(lambda a, axis, keepdims: sum(a != 0, axis, keepdims) > 0))
spells(np.all, "all")(_with_out(lambda a, axis, keepdims: sum(a == 0, axis, keepdims) == 0))
spells(np.cumsum, "cumsum")(lambda a, axis=None, dtype=None, out=None: cumsum(as_dtype(a, dtype, out), axis))
spells("clip")(lambda a, min=None, max=None, out=None: clip(as_dtype(a, None, out), min, max))


@spells(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: None = None, *, min: Any = None, max: Any = None) -> Any:
    return clip(as_dtype(a, None, out), min if a_min is None else a_min, max if a_max is None else a_max)


@spells(np.where)
def _where(condition: Any, *branches: Any) -> Any:
    return where(condition, *branches) if branches else without_slope(np.nonzero)(condition)


# These answer with positions or truths, so they may read the value of any node.
for _name in ("argmax", "argmin", "argsort", "nonzero", "count_nonzero", "isclose", "allclose"):
    spells(getattr(np, _name), _name, in_formulas=False)(without_slope(getattr(np, _name)))
