"""The ops that collapse axes: sums, extremes, means and their kin."""

import math
from typing import Any

import numpy as np

from ...core import Op, chain_mul, sum_op
from ..arrays.shapes import on_axis
from ..base.kinds import Axes, Composite, Reduction, entry_count, operand_and_axes
from ..base.node import Node, Tensor
from ..base.tracing import reduced_shape
from ..math.elementwise import kink_at, maximum, minimum, square


def _slope_of_extreme(out: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """Return the slope of a max or a min in each entry. Ties share the gradient equally."""
    chosen = x == out
    if type(x) is not Node and np.count_nonzero(chosen) == out.size and not np.isnan(out).any():
        return chosen
    is_extreme = chosen.astype(x.dtype)
    ties = is_extreme.sum(axis, keepdims=True)
    return chain_mul(is_extreme / ties, kink_at(x, (ties > 1) & chosen))


def _norm(x: Tensor, axis: Axes, keepdims: bool) -> Any:
    """Return the Euclidean norm.

    Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    """
    number, (edge, shift) = x.dtype.type, (400, 600) if x.dtype == np.float64 else (40, 90)
    largest = np.abs(x).max(axis, keepdims=True) if entry_count(x, axis) else x.sum(axis, keepdims=True)
    scale = np.where(largest < 2.0**-edge, number(2.0**shift), number(1))
    scale = np.where(largest > 2.0**edge, number(2.0**-shift), scale)
    length = np.sqrt(np.square(chain_mul(x, scale)).sum(axis, keepdims=True)) / scale
    return length.reshape(reduced_shape(x.shape, axis, keepdims))


def _direction(out: Tensor, x: Tensor, axis: Axes) -> Tensor:
    return chain_mul(x / (out + (out == 0)), kink_at(out, out == 0))


def _cumsum_rule(g: Tensor, out: Tensor, x: Tensor, axis: int) -> Tensor:
    backwards = on_axis(axis, slice(None, None, -1))
    return g[backwards].cumsum(axis)[backwards]


def _degrees_of_freedom(x: Tensor, axis: Axes, ddof: float) -> float:
    return max(entry_count(x, axis) - ddof, 0)


def _var(x: Tensor, axis: Axes, keepdims: bool, ddof: float) -> Tensor:
    return sum_op(square(_deviations(x, axis)), axis=axis, keepdims=keepdims) / _degrees_of_freedom(x, axis, ddof)


def _deviations(x: Tensor, axis: Axes) -> Tensor:
    return x - mean_op(x, axis=axis, keepdims=True)


def _std(x: Tensor, axis: Axes, keepdims: bool, ddof: float) -> Tensor:
    length = sum_op if entry_count(x, axis) == 1 else norm_op  # a lone entry always is its mean, so it meets no kink
    return length(_deviations(x, axis), axis=axis, keepdims=keepdims) / math.sqrt(_degrees_of_freedom(x, axis, ddof))


max_op = Reduction("max", np.maximum.reduce, _slope_of_extreme, selects=True, integers=True)
min_op = Reduction("min", np.minimum.reduce, _slope_of_extreme, selects=True, integers=True)
norm_op = Reduction("norm", _norm, _direction, tails={0: lambda out, x, axis: (x, -np.log(out))}, expansion=True)
cumsum_op = Op("cumsum", np.cumsum, _cumsum_rule, linear=True, along=True)
mean_op = Composite("mean", lambda x, axis, keepdims: sum_op(x, axis=axis, keepdims=keepdims) / entry_count(x, axis))
var_op, std_op = Composite("var", _var), Composite("std", _std)
clip_op = Composite("clip", lambda x, low, high: minimum(maximum(x, low), high), integers=True)


def apply_reduction(op: Op, x: Tensor, axis: Any, keepdims: bool, **options: Any) -> Any:
    x, axes = operand_and_axes(x, axis)
    if type(x) is not Node and x.dtype.kind != "f":
        x = x.astype(float)
    return op(x, axis=axes, keepdims=bool(keepdims), **options)
