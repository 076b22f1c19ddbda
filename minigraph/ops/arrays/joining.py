"""Joining arrays and splitting them, under NumPy's spellings."""

import itertools
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core import Function
from ..base.kinds import Composite
from ..base.node import Node
from ..base.operands import as_operand
from ..base.registry import implements, in_numpy, refuse_options
from ..base.signatures import Arrays, Axis, Counts, DType, Numbers, as_option
from .shapes import at_least, concatenate, on_axis, reshape, stack

Casting = Literal["safe", "same_kind", "unsafe"]
Blocks = Annotated[Any, "nested lists of arrays"]


def _in_dtype(joined: Any, dtype: Any, casting: str) -> Any:
    return joined if dtype is None else joined.astype(dtype, casting=casting, copy=False)


@implements(np.concatenate)
def _concatenate(
    arrays: Arrays, axis: Axis = 0, out: None = None, *, dtype: DType = None, casting: Casting = "same_kind"
) -> Any:
    refuse_options(out=out)
    return _in_dtype(concatenate(arrays, axis), dtype, casting)


@implements(np.stack)
def _stack(
    arrays: Arrays, axis: Axis = 0, out: None = None, *, dtype: DType = None, casting: Casting = "same_kind"
) -> Any:
    refuse_options(out=out)
    return _in_dtype(stack(arrays, axis), dtype, casting)


@implements(np.vstack)
def _vstack(tup: Arrays, *, dtype: DType = None, casting: Casting = "same_kind") -> Any:
    return _in_dtype(concatenate([at_least(2, part) for part in tup]), dtype, casting)


@implements(np.hstack)
def _hstack(tup: Arrays, *, dtype: DType = None, casting: Casting = "same_kind") -> Any:
    parts = [at_least(1, part) for part in tup]
    return _in_dtype(concatenate(parts, 0 if parts[0].ndim == 1 else 1), dtype, casting)


@implements(np.dstack)
def _dstack(tup: Arrays) -> Any:
    return concatenate([at_least(3, part) for part in tup], 2)


@implements(np.column_stack)
def _column_stack(tup: Arrays) -> Any:
    return concatenate([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in map(as_operand, tup)], 1)


@implements(np.append)
def _append(arr: Numbers, values: Numbers, axis: Axis = None) -> Any:
    return concatenate([arr, values], axis)


def _block(*parts: Node, layout: Any) -> Any:
    """Join the parts as np.block does. `layout` is nested as the lists were, and has the position of each part."""
    arrays, depth = list(map(as_operand, parts)), _depth(layout)
    ndim = max(depth, *(x.ndim for x in arrays))

    def joined(item: Any, level: int) -> Any:
        if level:
            return concatenate([joined(each, level - 1) for each in item], -level)
        x = arrays[item]
        return x if x.ndim == ndim else x.reshape((1,) * (ndim - x.ndim) + x.shape)

    return joined(layout, depth)


def _depth(layout: Any) -> int:
    depths = {_depth(item) for item in layout} if isinstance(layout, tuple) else {-1}
    if len(depths) != 1:
        raise ValueError("In block, every array must lie equally deep in the lists, and no list may be empty.")
    return depths.pop() + 1


block_op = Composite("block", _block, integers=True)


@implements(np.block, in_formulas=False)
def _block_of(arrays: Blocks) -> Any:
    parts: list[Any] = []

    def placed(item: Any) -> Any:
        if isinstance(item, tuple):
            raise TypeError("block takes lists, not tuples.")
        if isinstance(item, list):
            return tuple(map(placed, item))
        parts.append(item)
        return len(parts) - 1

    layout = placed(arrays)
    return block_op(*parts, layout=layout)


@implements(np.array_split, in_formulas=False)
def _array_split(ary: Numbers, indices_or_sections: Counts, axis: Axis = 0) -> list[Node]:
    axis, cuts = normalize_axis_index(axis, ary.ndim), as_option("indices_or_sections", indices_or_sections)
    if isinstance(cuts, tuple):
        ends = [*cuts, None]
    else:
        ends = np.cumsum([len(part) for part in np.array_split(np.empty((ary.shape[axis], 0)), cuts)]).tolist()
    return [ary[on_axis(axis, slice(start, end))] for start, end in itertools.pairwise([0, *ends])]


@implements(np.split, in_formulas=False)
def _split(ary: Numbers, indices_or_sections: Counts, axis: Axis = 0) -> list[Node]:
    parts = _array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and ary.shape[axis] % len(parts):
        raise ValueError(f"{ary.shape[axis]} entries do not split into {len(parts)} equal parts. Use array_split.")
    return parts


def _splitting(axis: Callable[[int], int], least_ndim: int) -> Function:
    def spelled(ary: Numbers, indices_or_sections: Counts) -> list[Node]:
        if ary.ndim < least_ndim:
            raise ValueError(f"This split needs {least_ndim} or more axes, and the array has shape {ary.shape}.")
        return _split(ary, indices_or_sections, axis(ary.ndim))

    return spelled


implements(np.hsplit, in_formulas=False)(_splitting(lambda ndim: min(1, ndim - 1), 1))
implements(np.vsplit, in_formulas=False)(_splitting(lambda ndim: 0, 2))
implements(np.dsplit, in_formulas=False)(_splitting(lambda ndim: 2, 3))


@implements(*in_numpy("unstack"), in_formulas=False)
def _unstack(x: Numbers, *, axis: Axis = 0) -> tuple[Node, ...]:
    return tuple(np.moveaxis(x, axis, 0))
