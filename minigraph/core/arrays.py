"""The ops that reduce, rearrange and multiply arrays."""

import builtins
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import elementwise as ew
from . import masks
from .kinds import Linear, Matmul, Reduction
from .node import TRACED, Node, as_node, as_operand, constant, holds_node
from .op import is_traced, known
from .values import BOOL, Shape, shape_of

NOTHING = np.dtype([])  # an array of these takes no memory, so NumPy can work out shapes for free
MOST_PARTS = 64  # each input's step of the chain rule looks at all the others, so many parts are joined in groups


def along(x: Any, axis: Any) -> tuple[Any, tuple[int, ...]]:
    """`x` ready to be added up, and `axis` as a tuple of positions."""
    if isinstance(axis, Node) and axis.traits != TRACED:
        raise TypeError(
            "An axis is a whole number, not a node. For the larger or smaller of two, use maximum or minimum."
        )
    x = as_operand(x)
    ndim = len(shape_of(x))
    axes = tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))
    return ew.cast(x, np.float64) if getattr(x, "dtype", None) == BOOL else x, axes


def _share_of_extreme(out: Any, x: Any, axis: tuple[int, ...]) -> Any:
    """Ties share the slope equally."""
    chosen = ew.cast(x == out, x.dtype)
    ties = sum(chosen, axis, keepdims=True)
    return ew.times(chosen / ties, ew.kinked(x, (ties > 1) & (x == out)))


def _norm(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    exponent = np.frexp(np.max(np.abs(x), axis, keepdims=True, initial=0))[1]
    length = np.ldexp(np.sqrt(np.sum(np.square(np.ldexp(x, -exponent)), axis, keepdims=True)), exponent)
    return length if keepdims else np.squeeze(length, axis)


def _direction(out: Any, x: Any, axis: tuple[int, ...]) -> Any:
    return ew.times(x / (out + (out == 0)), ew.kinked(out, out == 0))


sum: Reduction = Reduction("sum", np.sum, None)
max: Reduction = Reduction("max", np.max, _share_of_extreme, selects=True)
min: Reduction = Reduction("min", np.min, _share_of_extreme, selects=True)
euclidean = Reduction("norm", _norm, _direction)
matmul: Matmul = Matmul("matmul", np.matmul, symbol="@")


def _shifted(axes: Sequence[int], batch: Shape) -> tuple[int, ...]:
    return tuple(range(len(batch))) + tuple(int(k) + len(batch) for k in axes)


def _on_axis(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def _unconcatenate(i: int, slope: Any, batch: Shape, args: Sequence[Any], axis: int) -> Any:
    start = builtins.sum(arg.shape[axis] for arg in args[:i])
    return index(slope, _on_axis(axis + len(batch), slice(start, start + args[i].shape[axis])))


def _uncumsum(i: int, slope: Any, batch: Shape, args: Sequence[Any], axis: int) -> Any:
    backwards = _on_axis(axis + len(batch), slice(None, None, -1))
    return index(cumsum(index(slope, backwards), axis + len(batch)), backwards)


reshape_op: Linear = Linear(
    "reshape",
    lambda x, shape: np.reshape(x, shape),
    lambda i, slope, batch, args, shape: reshape(slope, batch + shape_of(args[0])),
)
transpose_op: Linear = Linear(
    "transpose",
    np.transpose,
    lambda i, slope, batch, args, axes: transpose(slope, _shifted(np.argsort(axes).tolist(), batch)),
)
broadcast_op: Linear = Linear(
    "broadcast_to",
    np.broadcast_to,
    lambda i, slope, batch, args, shape: masks.sum_to(slope, batch, shape_of(args[0])),
)
concatenate_op = Linear(
    "concatenate",
    lambda *parts, axis: np.concatenate(parts, axis),
    _unconcatenate,
    lambda shapes, axis: np.concatenate([np.empty(shape, NOTHING) for shape in shapes], axis).shape,
)
cumsum_op = Linear("cumsum", np.cumsum, _uncumsum, lambda shapes, axis: shapes[0])


def reshape(x: Any, shape: Any) -> Any:
    return reshape_op(x, shape=_as_shape(shape))


def transpose(x: Any, axes: Sequence[int] | None = None) -> Any:
    x = as_operand(x)
    ndim = len(shape_of(x))
    return transpose_op(x, axes=tuple(reversed(range(ndim))) if axes is None else normalize_axis_tuple(axes, ndim))


def broadcast_to(x: Any, shape: Any) -> Any:
    return broadcast_op(x, shape=_as_shape(shape))


def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Any:
    parts = [reshape(part, -1) if axis is None else as_operand(part) for part in arrays]
    if not parts or not shape_of(parts[0]):
        raise ValueError("concatenate needs one or more arrays. To join single numbers, use stack.")
    if len(parts) > MOST_PARTS:
        groups = [parts[k : k + MOST_PARTS] for k in range(0, len(parts), MOST_PARTS)]
        return concatenate([concatenate(group, axis) for group in groups], axis)
    return concatenate_op(*parts, axis=normalize_axis_index(axis or 0, parts[0].ndim))


def cumsum(x: Any, axis: int | None = None) -> Any:
    x, (position,) = along(reshape(x, -1) if axis is None else x, axis or 0)
    return cumsum_op(x, axis=position)


def expand_dims(x: Any, axis: Any) -> Any:
    x = as_operand(x)
    return reshape(x, np.expand_dims(np.empty(shape_of(x), NOTHING), axis).shape)


def squeeze(x: Any, axis: Any = None) -> Any:
    x = as_operand(x)
    return reshape(x, np.squeeze(np.empty(shape_of(x), NOTHING), axis).shape)


def moveaxis(x: Any, source: int, destination: int) -> Any:
    order = list(range(x.ndim))
    order.insert(normalize_axis_index(destination, x.ndim), order.pop(source))
    return transpose(x, order)


def swapaxes(x: Any, axis1: int = -1, axis2: int = -2) -> Any:
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


def _as_shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)


# Indexing. Index arrays become inputs of the node, and ARRAY marks their places in the key.

ARRAY = "array"


def _filled(key: tuple[Any, ...], arrays: Sequence[Any]) -> tuple[Any, ...]:
    def positions(array: Any) -> Any:
        whole = np.asarray(array).astype(np.intp)
        if (whole != array).any():
            raise IndexError("An index must be a whole number.")
        return whole

    rest = iter(arrays)
    return tuple(positions(next(rest)) if part == ARRAY else part for part in key)


def _scatter(x: Any, *arrays: Any, key: tuple[Any, ...], shape: Shape) -> Any:
    out = np.zeros(shape, np.result_type(x))
    if arrays:
        np.add.at(out, _filled(key, arrays), x)  # an entry that was picked twice gets both slopes
    else:
        out[key] = x
    return out


def _batch_last(op: Linear, slope: Any, batch: Shape, args: Sequence[Any], **params: Any) -> Any:
    """Apply an indexing op with the batch moved to the end, where no key reaches."""
    result = op(moveaxis(slope, 0, -1) if batch else slope, *args[1:], **params)
    return moveaxis(result, -1, 0) if batch else result


def _indexed_shape(shapes: Sequence[Shape], key: tuple[Any, ...]) -> Shape:
    arrays = (np.broadcast_to(np.intp(0), shape) for shape in shapes[1:])
    return shape_of(np.empty(shapes[0], NOTHING)[tuple(next(arrays) if part == ARRAY else part for part in key)])


index_op: Linear = Linear(
    "index",
    lambda x, *arrays, key: np.asarray(x)[_filled(key, arrays)],
    lambda i, slope, batch, args, key: _batch_last(
        scatter_op, slope, batch, args, key=key, shape=shape_of(args[0]) + batch
    ),
    _indexed_shape,
    keyed=True,
    drops=True,
)
scatter_op: Linear = Linear(
    "scatter",
    _scatter,
    lambda i, slope, batch, args, key, shape: _batch_last(index_op, slope, batch, args, key=key),
    lambda shapes, key, shape: shape,
    keyed=True,
)


def index(x: Any, key: Any) -> Any:
    """`x[key]`, with NumPy's meaning."""
    if not isinstance(x, Node) and not holds_node(key):
        return np.asarray(x)[key]
    x = as_node(x)
    key = key if isinstance(key, tuple) else (key,)
    if not any(map(is_traced, key)):
        np.empty(x.shape, NOTHING)[tuple(map(_as_numpy_index, key))]  # NumPy words the errors of a bad key
    parts = list(itertools.chain.from_iterable(map(_index_parts, key)))
    arrays = [part for part in parts if isinstance(part, Node)]
    parts = [ARRAY if isinstance(part, Node) else part for part in parts]
    if ... in parts:
        spanned = x.ndim - builtins.sum(part is not None and part is not ... for part in parts)
        at = parts.index(...)
        parts[at : at + 1] = [slice(None)] * spanned
    return index_op(x, *arrays, key=tuple(parts))


def _as_numpy_index(part: Any) -> Any:
    if not isinstance(part, Node):
        return part
    return part.value if part.dtype == BOOL else part.value.astype(np.intp)


def _index_parts(part: Any) -> list[Any]:
    if part is None or part is ... or isinstance(part, slice):
        return [part]
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return [int(part)]
    if is_traced(part):
        if part.dtype == BOOL:
            raise TypeError("Under compile a mask cannot pick entries, as their number is unknown. Use where.")
        return [part.detach()]
    array = np.asarray(known(part))
    if array.dtype == BOOL and not array.ndim:
        raise IndexError("A node cannot be indexed by a single True or False.")
    return [constant(positions) for positions in (array.nonzero() if array.dtype == BOOL else [array])]
