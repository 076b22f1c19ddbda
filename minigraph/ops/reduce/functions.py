"""The one front end of each reduction, under NumPy's signature, and of their kin that leave NaN out."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core import Array, Function, Op, sum_op
from ..arrays.shapes import concatenate, reshape
from ..base.kinds import entry_count, operand_and_axes
from ..base.node import Node, Operand, Tensor
from ..base.registry import Unsupported, implements, in_numpy, public, refuse_options
from ..base.signatures import Axes, Axis, DType, Mask, Number, Numbers, composite_function
from ..base.tracing import reduced_shape
from ..math.elementwise import cast, isnan, maximum, minimum, square, where
from .products import prod_op, running_products
from .reductions import (
    apply_reduction,
    clip_op,
    cumsum_op,
    max_op,
    mean_op,
    min_op,
    norm_op,
    std_op,
    var_op,
)

chosen = where  # NumPy's own signatures have an argument of that name


def _as_dtype(a: Operand, dtype: Any, out: Array | None = None) -> Operand:
    if out is not None:
        refuse_options(out=out)
    return a if dtype is None or getattr(a, "dtype", None) == dtype else cast(a, dtype)


def _where_or(a: Any, mask: Operand, otherwise: Tensor | float) -> Any:
    if mask is True:
        return a
    return chosen(np.broadcast_to(mask, np.shape(a)), a, _as_dtype(otherwise, a.dtype))


def _count_where(a: Node, axis: Any, keepdims: bool, mask: Operand) -> Any:
    a, axes = operand_and_axes(a, axis)
    if mask is True:
        return entry_count(a, axes)
    return np.broadcast_to(mask, a.shape).sum(axes, keepdims=keepdims).astype(np.result_type(a.dtype, 0.5))


@implements(np.sum)
def _sum(
    a: Numbers,
    axis: Axes = None,
    dtype: DType = None,
    out: None = None,
    keepdims: bool = False,
    initial: Number = None,
    where: Mask = True,
) -> Any:
    total = apply_reduction(sum_op, _where_or(_as_dtype(a, dtype, out), where, 0), axis, keepdims)
    return _as_dtype(total if initial is None else total + _as_dtype(initial, total.dtype), dtype)


@implements(np.prod)
def _prod(
    a: Numbers,
    axis: Axes = None,
    dtype: DType = None,
    out: None = None,
    keepdims: bool = False,
    initial: Number = None,
    where: Mask = True,
) -> Any:
    total = apply_reduction(prod_op, _where_or(_as_dtype(a, dtype or _product_dtype(a), out), where, 1), axis, keepdims)
    return total if initial is None else total * _as_dtype(initial, total.dtype)


def _product_dtype(a: Operand) -> DTypeLike | None:
    """Return the dtype in which NumPy multiplies a node's entries up. Plain numbers need none: they go as floats."""
    return np.empty(0, a.dtype).sum().dtype if isinstance(a, Node) else None


def _extreme(op: Op, of_two: Function, worst: float) -> Function:
    def spelled(
        a: Numbers,
        axis: Axes = None,
        out: None = None,
        keepdims: bool = False,
        initial: Number = None,
        where: Mask = True,
    ) -> Any:
        a, axes = operand_and_axes(_as_dtype(a, None, out), axis)
        if initial is None:
            if where is not True:
                raise ValueError(f"With where=, {op.name} also needs initial=, for when no entry is chosen.")
            return apply_reduction(op, a, axes, keepdims)
        initial = _as_dtype(initial, a.dtype)
        if not entry_count(a, axes):
            return np.broadcast_to(initial, reduced_shape(a.shape, axes, keepdims)).copy()
        found = of_two(
            apply_reduction(op, _where_or(a, where, worst if a.dtype.kind == "f" else initial), axes, keepdims), initial
        )
        return _as_dtype(found, a.dtype)

    return spelled


_max = implements(np.max, np.amax, "max")(_extreme(max_op, maximum, -math.inf))
_min = implements(np.min, np.amin, "min")(_extreme(min_op, minimum, math.inf))


@implements(np.mean)
def _mean(
    a: Numbers, axis: Axes = None, dtype: DType = None, out: None = None, keepdims: bool = False, *, where: Mask = True
) -> Any:
    a = _as_dtype(a, dtype, out)
    if where is True:
        return _as_dtype(apply_reduction(mean_op, a, axis, keepdims), dtype)
    return _as_dtype(_sum(a, axis, keepdims=keepdims, where=where) / _count_where(a, axis, keepdims, where), dtype)


def _var_or_std(is_root: bool) -> Function:
    def spelled(
        a: Numbers,
        axis: Axes = None,
        dtype: DType = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Mask = True,
        mean: Numbers = None,
        correction: float | None = None,
    ) -> Any:
        (a, axes), ddof = operand_and_axes(_as_dtype(a, dtype, out), axis), ddof if correction is None else correction
        if where is True and mean is None:
            return _as_dtype(apply_reduction(std_op if is_root else var_op, a, axes, keepdims, ddof=ddof), dtype)
        gaps = _where_or(a - (_mean(a, axes, keepdims=True, where=where) if mean is None else mean * 1.0), where, 0)
        freedom = _as_dtype(maximum(_count_where(a, axes, keepdims, where) - ddof, 0), np.result_type(gaps.dtype, 0.5))
        if gaps.shape != a.shape:
            raise Unsupported(f"The mean must broadcast to the array's shape, {a.shape}. Find it with keepdims=True.")
        if is_root:
            return norm_op(gaps, axis=axes, keepdims=bool(keepdims)) / np.sqrt(freedom)
        return apply_reduction(sum_op, square(gaps), axes, keepdims) / freedom

    return spelled


_var, _std = implements(np.var, "var")(_var_or_std(False)), implements(np.std, "std")(_var_or_std(True))


@implements(np.any)
def _any(a: Numbers, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: Mask = True) -> Any:
    return _sum(a != 0, axis, None, out, keepdims, where=where) > 0


@implements(np.all)
def _all(a: Numbers, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: Mask = True) -> Any:
    return _sum(a == 0, axis, None, out, keepdims, where=where) == 0


@composite_function(np.ptp)
def _ptp(a: Numbers, axis: Axes = None, out: None = None, keepdims: bool = False) -> Any:
    return _max(a, axis, keepdims=keepdims) - _min(a, axis, keepdims=keepdims)


@implements(np.cumsum)
def _cumsum(a: Numbers, axis: Axis = None, dtype: DType = None, out: None = None) -> Any:
    a = _as_dtype(a, dtype, out)
    a, (position,) = operand_and_axes(reshape(a, -1) if axis is None else a, axis or 0)
    return _as_dtype(cumsum_op(a if type(a) is Node or a.dtype.kind == "f" else a.astype(float), axis=position), dtype)


@composite_function(np.cumprod)
def _cumprod(a: Numbers, axis: Axis = None, dtype: DType = None, out: None = None) -> Any:
    a, (position,) = operand_and_axes(a.ravel() if axis is None or not a.shape else a, axis or 0)
    return running_products(_as_dtype(a, dtype or _product_dtype(a)), position)


def _cumulative(accumulate: Function, first: int) -> Function:
    def spelled(
        x: Numbers, *, axis: Axis = None, dtype: DType = None, out: None = None, include_initial: bool = False
    ) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError(f"An array of shape {x.shape} needs an axis to accumulate along.")
        found = accumulate(np.atleast_1d(x), axis or 0, dtype, out)
        start = np.full(reduced_shape(found.shape, operand_and_axes(found, axis or 0)[1], True), first, found.dtype)
        return concatenate([start, found], axis or 0) if include_initial else found

    return spelled


implements(*in_numpy("cumulative_sum"))(_cumulative(_cumsum, 0))
implements(*in_numpy("cumulative_prod"))(_cumulative(_cumprod, 1))


@implements(np.clip)
def _clip(
    a: Numbers,
    a_min: Numbers = None,
    a_max: Numbers = None,
    out: None = None,
    *,
    min: Numbers = None,
    max: Numbers = None,
) -> Any:
    a = _as_dtype(a, None, out)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    lowest, highest = -math.inf, math.inf
    if type(a) is Node and a.dtype.kind in "iu":  # an infinity would turn them into floats
        lowest, highest = np.array([np.iinfo(a.dtype).min, np.iinfo(a.dtype).max], a.dtype)
    return clip_op(a, lowest if low is None else low, highest if high is None else high)


def _is_not_nan(a: Node, mask: Any = True) -> Node:
    return ~isnan(a) if mask is True else np.logical_and(~isnan(a), mask)


def _leaving_nan_out(function: Function, reduce: Function) -> None:
    @functools.wraps(reduce)  # which lends it the signature
    def expand(a: Node, where: Any = True, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
        present = _is_not_nan(a, where)
        if reduce in (_max, _min) and options.get("initial") is None:
            if a.dtype.kind != "f" or not a.size:
                return reduce(a, axis, keepdims=keepdims, where=where)
            options["initial"], too_few = -math.inf if reduce is _max else math.inf, 0
        elif reduce in (_var, _std):
            too_few = options.get("ddof", 0) if options.get("correction") is None else options["correction"]
        else:
            return reduce(a, axis, keepdims=keepdims, where=present, **options)
        found = reduce(a, axis, keepdims=keepdims, where=present, **options)
        return chosen(_count_where(a, axis, keepdims, present) > too_few, found, math.nan)

    composite_function(function)(expand)


_leaving_nan_out(np.nansum, _sum)
_leaving_nan_out(np.nanprod, _prod)
_leaving_nan_out(np.nanmean, _mean)
_leaving_nan_out(np.nanvar, _var)
_leaving_nan_out(np.nanstd, _std)
_leaving_nan_out(np.nanmax, _max)
_leaving_nan_out(np.nanmin, _min)


@composite_function(np.nancumsum)
def _nancumsum(a: Numbers, axis: Axis = None, dtype: DType = None, out: None = None) -> Any:
    return _cumsum(_where_or(a, _is_not_nan(a), 0), axis, dtype)


@composite_function(np.nancumprod)
def _nancumprod(a: Numbers, axis: Axis = None, dtype: DType = None, out: None = None) -> Any:
    return _cumprod(_where_or(a, _is_not_nan(a), 1), axis, dtype)


# minigraph's own names for the same functions take fewer options, with `keepdims` right after `axis`.


def _short_form(name: str, reduce: Function, summary: str) -> Function:
    def short(x: Operand, axis: Axes = None, keepdims: bool = False) -> Any:
        return reduce(x, axis, keepdims=keepdims)

    def short_with_ddof(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> Any:
        return reduce(x, axis, keepdims=keepdims, ddof=ddof)

    function: Function = short_with_ddof if reduce in (_var, _std) else short
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return {summary} along `axis`, or of all the entries."
    return public(function)


sum = _short_form("sum", _sum, "the sum")
prod = _short_form("prod", _prod, "the product")
max = _short_form("max", _max, "the largest")
min = _short_form("min", _min, "the smallest")
mean = _short_form("mean", _mean, "the mean")
var = _short_form("var", _var, "the variance")
std = _short_form("std", _std, "the standard deviation")


@public
def cumsum(x: Operand, axis: int | None = None) -> Any:
    """Return the running sums along `axis`, or through the flattened array."""
    return _cumsum(x, axis)


@public
def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Any:
    """Return the entries, each limited to the range from `min` to `max`."""
    return _clip(x, min, max)
