"""Products along an axis, in log n steps on whole arrays. With no division, zeros need no care.

NumPy multiplies from left to right. In another order, a run of entries could overflow or underflow where NumPy's
product does not. So a run's product is carried as a mantissa times a power of 4, which changes no digit.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import Function, chain_mul, sum_op
from ..arrays.shapes import concatenate, on_axis, reshape, stack
from ..base.kinds import Axes, Composite, entry_count, with_axes
from ..base.node import Tensor
from ..base.tracing import is_traced, known_value, reduced_shape
from ..math.elementwise import detach, where

Combine = Callable[[Any, Any], Any]
FEW_FACTORS = 8  # which are simply taken in NumPy's order


def _prod(x: Any, axis: Axes, keepdims: bool) -> Any:
    count, shape = entry_count(x, axis), reduced_shape(x.shape, axis, keepdims)
    if not count:
        return sum_op(x, axis=axis, keepdims=keepdims) + 1
    if len(axis) != 1:
        x, axis = np.moveaxis(x, axis, range(len(axis))).reshape((count, *reduced_shape(x.shape, axis, False))), (0,)
    if count <= FEW_FACTORS:
        return reshape(_in_order(x, *axis)[-1], shape)
    return reshape(_in_range(reduce_pairwise, x, *axis), shape)


prod_op = Composite("prod", _prod, lambda g, out, x, axis, keepdims: with_axes(g * out, x, axis) / x, integers=True)


def running_products(x: Any, axis: int) -> Any:
    """Return what `np.cumprod` does."""
    if 1 < x.shape[axis] <= FEW_FACTORS:
        return concatenate(_in_order(x, axis), axis)
    return _in_range(prefix_scan, x, axis)


def _in_order(x: Tensor, axis: int) -> list[Any]:
    return list(itertools.accumulate((x[on_axis(axis, slice(k, k + 1))] for k in range(x.shape[axis])), chain_mul))


def _in_range(multiply_out: Function, x: Any, axis: int) -> Any:
    """Return `multiply_out(chain_mul, x, axis)`, with no run's product out of range on the way."""
    if x.dtype.kind != "f" or not _may_leave_range(x, axis):
        return multiply_out(chain_mul, x, axis)
    mantissa, exponent = multiply_out(lambda a, b: _split(chain_mul(a[0], b[0]), a[1] + b[1]), _split(x, 0), axis + 1)
    power = np.exp2(np.minimum(detach(exponent), np.finfo(x.dtype).maxexp - 1))
    return chain_mul(chain_mul(mantissa, power), power)


def _may_leave_range(x: Tensor, axis: int) -> bool:
    if is_traced(x):
        return True
    sizes = np.abs(known_value(x))
    return bool(np.any(np.abs(np.log2(sizes + (sizes == 0))).sum(axis) > -np.finfo(x.dtype).minexp))


def _split(x: Any, exponent: Any) -> Any:
    """Return x·4ᵉ as a stack of the same form, whose mantissa is near enough to 1 to be multiplied by another."""
    number, third, size = x.dtype.type, np.finfo(x.dtype).maxexp // 3, abs(detach(x))

    def by_size(if_large: float, if_small: float, otherwise: float) -> Any:
        is_small = (size > 0) & (size < 2.0**-third)
        return where(size > 2.0**third, number(if_large), where(is_small, number(if_small), number(otherwise)))

    return stack([chain_mul(x, by_size(4.0**-third, 4.0**third, 1)), exponent + by_size(third, -third, 0)])


def _last(x: Any, axis: int) -> Any:
    return x[on_axis(axis, slice(-1, None))]


def reduce_pairwise(combine: Combine, x: Any, axis: int) -> Any:
    """Combine neighbours along the axis, until one entry is left there."""
    while (n := x.shape[axis]) > 1:
        pairs = combine(x[on_axis(axis, slice(0, n - 1, 2))], x[on_axis(axis, slice(1, n, 2))])
        x = concatenate([pairs, _last(x, axis)], axis) if n % 2 else pairs
    return x


def prefix_scan(combine: Combine, x: Any, axis: int) -> Any:
    """Return every prefix along an axis. Those that end on a pair come from the pairs' prefixes."""
    if (n := x.shape[axis]) < 2:
        return x

    def part(y: Any, *ends: int | None) -> Any:
        return y[on_axis(axis, slice(*ends))]

    odd = prefix_scan(combine, combine(part(x, 0, n - 1, 2), part(x, 1, n, 2)), axis)
    even = concatenate([part(x, 1), combine(part(odd, (n - 1) // 2), part(x, 2, n, 2))], axis)
    woven = stack([part(even, n // 2), odd], axis + 1).reshape((*x.shape[:axis], n // 2 * 2, *x.shape[axis + 1 :]))
    return concatenate([woven, _last(even, axis)], axis) if n % 2 else woven
