"""A ufunc's reduce, accumulate and outer, for every ufunc of two inputs that takes nodes."""

import itertools
from typing import Any

import numpy as np

from ...core import Function
from ..arrays.shapes import concatenate, stack
from ..base.kinds import entry_count, operand_and_axes
from ..base.node import Node
from ..base.operands import as_node
from ..base.registry import IMPLEMENTATIONS
from ..base.signatures import Axes, Axis, DType, Mask, Number, Numbers
from ..base.tracing import reduced_shape
from ..reduce.exponentials import logsumexp
from ..reduce.pairwise import prefix_scan, reduce_pairwise, reduced_axes_first

REDUCTIONS = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
ACCUMULATIONS = {np.add: np.cumsum, np.multiply: np.cumprod}
# These may combine their entries in any order.
ASSOCIATIVE = {*REDUCTIONS, np.fmax, np.fmin, np.hypot, np.logaddexp, np.logaddexp2}
ASSOCIATIVE |= {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_and, np.logical_or, np.logical_xor}


def _entries(ufunc: np.ufunc, array: Node, dtype: Any) -> Node:
    array = as_node(array)
    if dtype is None:  # the one that NumPy would work in
        dtype = ufunc.reduce(np.ones(1, array.dtype)).dtype
    return array.astype(dtype, copy=False)


def reduce(
    ufunc: np.ufunc,
    array: Numbers,
    axis: Axes = 0,
    dtype: DType = None,
    keepdims: bool = False,
    initial: Number = None,
    where: Mask = True,
) -> Any:
    x = _entries(ufunc, array, dtype)
    x, axes = operand_and_axes(x, axis if x.shape else None)
    if ufunc in REDUCTIONS:
        return IMPLEMENTATIONS[REDUCTIONS[ufunc]](x, axes, keepdims=keepdims, initial=initial, where=where)
    if len(axes) > 1 and ufunc not in ASSOCIATIVE:
        raise ValueError(f"For {ufunc.__name__} the order matters, so it reduces one axis at a time.")
    if initial is None and ufunc is np.hypot and entry_count(x, axes) == 1:
        initial = 0  # a lone entry loses its sign too
    if initial is None and (where is not True or not entry_count(x, axes)) and (initial := ufunc.identity) is None:
        raise ValueError(f"{ufunc.__name__} has no identity, so it needs initial= for when no entry is chosen.")
    lanes = reduced_axes_first(x, axes)
    chosen = None if where is True else reduced_axes_first(np.broadcast_to(where, x.shape), axes)
    if initial is not None:
        initial = np.broadcast_to(as_node(initial).astype(x.dtype), lanes.shape[1:])
    combine = _combine_in_pairs if ufunc in ASSOCIATIVE else _combine_in_order
    return combine(ufunc, lanes, initial, chosen).reshape(reduced_shape(x.shape, axes, keepdims)).copy()


def _combine_in_order(ufunc: np.ufunc, lanes: Any, initial: Any, chosen: Any) -> Any:
    total = lanes[0] if initial is None else initial
    for k in range(initial is None, len(lanes)):
        total = ufunc(total, lanes[k]) if chosen is None else np.where(chosen[k], ufunc(total, lanes[k]), total)
    return total


def _combine_in_pairs(ufunc: np.ufunc, lanes: Any, initial: Any, chosen: Any) -> Any:
    if chosen is not None:  # those with no identity, such as fmax, do not mind meeting `initial` again
        filler = initial if ufunc.identity is None else np.array(ufunc.identity).astype(lanes.dtype)
        lanes = np.where(chosen, lanes, filler)
    lanes = lanes if initial is None else concatenate([initial[None], lanes])
    total = logsumexp(lanes, 0) if ufunc is np.logaddexp else reduce_pairwise(ufunc, lanes, 0)[0]
    return total if chosen is None else np.where(chosen.any(0), total, initial)


def accumulate(ufunc: np.ufunc, array: Numbers, axis: Axis = 0, dtype: DType = None) -> Any:
    x, (axis,) = operand_and_axes(_entries(ufunc, array, dtype), axis)
    if ufunc in ACCUMULATIONS:
        return IMPLEMENTATIONS[ACCUMULATIONS[ufunc]](x, axis)
    if x.shape[axis] < 2:
        return x.copy()
    if ufunc in ASSOCIATIVE:
        return prefix_scan(ufunc, x, axis)
    return stack(list(itertools.accumulate(np.moveaxis(x, axis, 0), ufunc)), axis)


def outer(ufunc: np.ufunc, a: Numbers, b: Numbers, **options: Any) -> Any:
    a, b = as_node(a), as_node(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b, **options)


METHODS: dict[str, Function] = {"reduce": reduce, "accumulate": accumulate, "outer": outer}
