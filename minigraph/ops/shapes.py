"""The ops that rearrange and join arrays."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.arithmetic import broadcast_op, reshape_op
from ..core.op import Op
from .elementwise import cast, identity
from .intake import as_operand
from .kinds import MOST_INPUTS, Composite
from .spellings import Unsupported, public, refuse_options, spells
from .tracing import NOTHING, Shape

MOST_RUNS = 4


def on_axis(axis: int, part: Any) -> tuple[Any, ...]:
    """The key that applies `part` to one axis."""
    return (slice(None),) * axis + (part,)


def _unconcatenate(i: int, g: Any, out: Any, *parts: Any, axis: int) -> Any:
    start = sum(part.shape[axis] for part in parts[:i])
    return g[on_axis(axis, slice(start, start + parts[i].shape[axis]))]


transpose_op = Op(
    "transpose",
    np.transpose,
    lambda g, out, x, axes: g.transpose(sorted(range(len(axes)), key=axes.__getitem__)),
    linear=True,
    view=True,
)
concatenate_op = Op(
    "concatenate",
    lambda *parts, axis: np.concatenate(parts, axis),
    *(functools.partial(_unconcatenate, i) for i in range(MOST_INPUTS)),
    shape=lambda *shapes, axis: np.concatenate([np.empty(shape, NOTHING) for shape in shapes], axis).shape,
    linear=True,
    variadic=True,
)


def _stack(*parts: Any, axis: int) -> Any:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


stack_op = Composite("stack", _stack, integers=True)


def _as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)


def _is_by_columns(x: Any, order: Any) -> bool:
    if order not in ("C", "F", "c", "f", None):
        raise Unsupported(f'A node has no layout in memory, so order is "C" or "F", not {order!r}.')
    return order in ("F", "f")


@public
@spells(np.reshape)
def reshape(x: Any, shape: Any, order: str = "C") -> Any:
    if _is_by_columns(x, order):
        return transpose(reshape(transpose(x), _as_shape(shape)[::-1]))
    return reshape_op(x, shape=_as_shape(shape))


@public
def transpose(x: Any, axes: Sequence[int] | None = None) -> Any:
    x = as_operand(x)
    return transpose_op(x, axes=tuple(range(x.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim))


@public
def broadcast_to(x: Any, shape: Any) -> Any:
    return broadcast_op(x, shape=_as_shape(shape))


@public
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    parts = [reshape(part, -1) if axis is None else as_operand(part) for part in arrays]
    if not parts or not parts[0].shape:
        raise ValueError("concatenate needs one or more arrays. To join single numbers, use stack.")
    if len(parts) > MOST_INPUTS:
        groups = [parts[k : k + MOST_INPUTS] for k in range(0, len(parts), MOST_INPUTS)]
        return concatenate([concatenate(group, axis) for group in groups], axis)
    return concatenate_op(*parts, axis=normalize_axis_index(axis or 0, parts[0].ndim))


@public
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [part if type(part) in (int, float) else as_operand(part) for part in arrays]
    if not parts:
        raise ValueError("stack needs one or more arrays.")
    return stack_op(*parts, axis=normalize_axis_index(axis, np.ndim(parts[0]) + 1))


def picked(x: Any, positions: Any, axis: int) -> Any:
    """The entries at known positions along an axis. A few evenly spaced runs are read as slices, which is faster."""
    steps, parts, first = np.diff(positions), list[Any](), 0
    turns = np.flatnonzero(np.diff(steps)) + 1
    if not len(positions) or len(turns) > 2 * MOST_RUNS:
        return x[on_axis(axis, positions)]
    for last in [*turns, len(positions) - 1]:
        if last < first:
            continue
        start, end, step = int(positions[first]), int(positions[last]), int(steps[first]) if last > first else 0
        part = x[on_axis(axis, slice(start, end + 1) if step == 0 else _through(start, end, step))]
        shape = (*x.shape[:axis], last + 1 - first, *x.shape[axis + 1 :])
        parts.append(part if part.shape == shape else broadcast_to(part, shape))
        first = last + 1
    return concatenate(parts, axis) if len(parts) > 1 else parts[0]


def _through(start: int, end: int, step: int) -> slice:
    return slice(start, end + 1 if step > 0 else end - 1 if end else None, None if step == 1 else step)


def _joining(join: Any) -> Any:
    def with_options(arrays: Sequence[Any], axis: Any = 0, out: None = None, *, dtype: Any = None) -> Any:
        refuse_options(out=out)
        return join(arrays, axis) if dtype is None else cast(join(arrays, axis), dtype)

    return with_options


spells(np.concatenate)(_joining(concatenate))
spells(np.stack)(_joining(stack))
spells(np.transpose)(lambda a, axes=None: transpose(a, axes))
spells(np.broadcast_to)(lambda array, shape: broadcast_to(array, shape))
spells("reshape")(lambda x, *shape, order="C": reshape(x, shape[0] if len(shape) == 1 else shape, order))
spells("transpose")(lambda x, *axes: transpose(x, axes[0] if len(axes) == 1 else axes or None))
spells(np.ravel, "ravel")(lambda a, order="C": reshape(a, -1, order))
spells("flatten")(lambda a, order="C": identity(reshape(a, -1, order)))
spells(np.copy, "copy", in_formulas=False)(lambda a, order="K": identity(a))


@spells(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    a = as_operand(a)
    return reshape_op(a, shape=np.expand_dims(np.empty(a.shape, NOTHING), axis).shape)


@spells(np.squeeze, "squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    a = as_operand(a)
    return reshape_op(a, shape=np.squeeze(np.empty(a.shape, NOTHING), axis).shape)


def _reordered(a: Any, move: Any, *args: Any) -> Any:
    """Let NumPy rearrange an array whose axes have lengths 0, 1, 2…, and read the order from its shape."""
    a = as_operand(a)
    return transpose_op(a, axes=move(np.empty(range(a.ndim), NOTHING), *args).shape)


@spells(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    return _reordered(a, np.moveaxis, source, destination)


@spells(np.swapaxes, "swapaxes")
def swapaxes(a: Any, axis1: int = -1, axis2: int = -2) -> Any:
    return _reordered(a, np.swapaxes, axis1, axis2)


def at_least(ndim: int, x: Any) -> Any:
    x = as_operand(x)
    return x if x.ndim >= ndim else reshape(x, (1,) * (ndim - x.ndim) + x.shape)


spells(np.atleast_1d)(lambda a: at_least(1, a))
spells(np.atleast_2d)(lambda a: at_least(2, a))
spells(np.vstack)(lambda tup: concatenate([at_least(2, part) for part in tup]))
spells(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


@spells(np.hstack)
def _hstack(tup: Sequence[Any]) -> Any:
    parts = [at_least(1, part) for part in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@spells(np.column_stack)
def _column_stack(tup: Sequence[Any]) -> Any:
    return concatenate([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in map(as_operand, tup)], 1)


@spells(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"The order of diff cannot be negative, and is {n}.")
    for _ in range(n):
        axis = normalize_axis_index(axis, a.ndim)
        later, earlier = a[on_axis(axis, slice(1, None))], a[on_axis(axis, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _like(fill: Any) -> Any:
    def filled(a: Any, *args: Any, dtype: Any = None, shape: Any = None) -> Any:
        *value, given = (*args, None) if len(args) < 1 + (fill is np.full) else args
        return fill(a.shape if shape is None else shape, *value, given or dtype or a.dtype)

    return filled


# These read no values.
spells(np.shape, in_formulas=False)(lambda a: a.shape)
spells(np.size, in_formulas=False)(lambda a, axis=None: a.size if axis is None else a.shape[axis])
spells(np.result_type, in_formulas=False)(lambda *given: np.result_type(*(getattr(x, "dtype", x) for x in given)))
spells(np.zeros_like, in_formulas=False)(_like(np.zeros))
spells(np.ones_like, in_formulas=False)(_like(np.ones))
spells(np.full_like, in_formulas=False)(_like(np.full))
