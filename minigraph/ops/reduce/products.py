"""Products along an axis, in log n steps on whole arrays. With no division, zeros need no care.

NumPy multiplies from left to right. In another order, a run of entries could overflow or underflow where NumPy's
product does not. So a run's product is carried as a mantissa times a power of 4, which changes no digit.
"""

import itertools
from typing import Any

import numpy as np

from ...core import Function, chain_mul, sum_op
from ..arrays.shapes import concatenate, on_axis, reshape, stack
from ..base.kinds import Axes, Composite, entry_count, with_axes
from ..base.node import Tensor
from ..base.tracing import is_traced, known_value, may_hold, reduced_shape
from ..math.elementwise import detach, where
from .pairwise import prefix_scan, reduce_pairwise, reduced_axes_first

FEW_FACTORS = 8  # which are simply taken in NumPy's order, so that a picture or printed code of them is short


def _prod(x: Any, axis: Axes, keepdims: bool) -> Any:
    count, shape = entry_count(x, axis), reduced_shape(x.shape, axis, keepdims)
    if not count:
        return sum_op(x, axis=axis, keepdims=keepdims) + 1
    if len(axis) == 1 and count <= FEW_FACTORS:
        return reshape(_in_order(x, *axis)[-1], shape)
    if len(axis) != 1:
        x, axis = reduced_axes_first(x, axis), (0,)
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

    def multiply(a: Any, b: Any) -> Any:
        return _normalised(chain_mul(a[0], b[0]), a[1] + b[1])

    # Zeros are multiplied in last. They would hide the size of the other factors, which is their slope.
    is_zero = known_value(x) == 0
    others = where(is_zero, 1.0, x) if may_hold(is_zero) else x
    mantissa, exponent = multiply_out(multiply, _normalised(others, np.zeros(x.shape, x.dtype)), axis + 1)
    if may_hold(is_zero):
        mantissa = chain_mul(mantissa, multiply_out(chain_mul, where(is_zero, x, 1.0), axis))
    power = np.exp2(np.minimum(detach(exponent), np.finfo(x.dtype).maxexp - 1))
    return chain_mul(chain_mul(mantissa, power), power)  # 4ᵉ alone could overflow


def _may_leave_range(x: Tensor, axis: int) -> bool:
    """Return whether some choice of the entries could have a product that is out of range."""
    if is_traced(x):
        return True
    sizes = np.abs(known_value(x))
    return bool(np.any(np.abs(np.log2(sizes + (sizes == 0))).sum(axis) > -np.finfo(x.dtype).minexp))


def _normalised(mantissa: Any, exponent: Any) -> Any:
    """Return mantissa·4^exponent as a stack of those two, on a new first axis.

    The mantissa is moved into the middle third of a float's range, so that the product of two cannot leave that range.
    """
    number, third, size = mantissa.dtype.type, np.finfo(mantissa.dtype).maxexp // 3, abs(detach(known_value(mantissa)))
    is_large, is_small = size > 2.0**third, size < 2.0**-third
    if not may_hold(is_large | is_small):
        return stack([mantissa, exponent])

    def by_size(if_large: float, if_small: float, otherwise: float) -> Any:
        return where(is_large, number(if_large), where(is_small, number(if_small), number(otherwise)))

    return stack([chain_mul(mantissa, by_size(4.0**-third, 4.0**third, 1)), exponent + by_size(third, -third, 0)])
