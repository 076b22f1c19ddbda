"""Which arguments are data, and what about them a trace depends on."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..ops import BOOL, FLOAT32, FLOAT64, numeric, placeholder

NODE_DTYPES = (FLOAT64, FLOAT32, BOOL)
READ_IN_PLACE = frozenset([*NODE_DTYPES, *map(np.dtype, np.typecodes["AllInteger"])])


def is_static(x: Any) -> bool:
    """Whether `x` is a setting, which the function sees as it is, rather than data."""
    return x is None or isinstance(x, bool | str) or callable(x)


def on_dask(x: Any) -> bool:
    return hasattr(x, "__dask_graph__")


def signature(branches: Any, data: list[Any]) -> tuple[Hashable, ...]:
    """What a trace holds for: nesting, settings, shapes and dtypes. The arrays themselves are appended to `data`."""
    key: list[Any] = []
    for x in branches:
        if type(x) is np.ndarray and x.dtype in READ_IN_PLACE:
            data.append(x)
            key += x.shape, x.dtype
        elif type(x) in (float, int):
            data.append(np.array(x, FLOAT64))
            key.append(float)
        elif isinstance(x, list | tuple):
            key += type(x), signature(x, data)
        elif isinstance(x, dict):
            key += dict, tuple(x), signature(x.values(), data)
        elif is_static(x):
            key += type(x), x
        else:
            data.append(array := _as_array(x))
            key += (array.shape, array.dtype) if type(array) is np.ndarray else (type(array), array.shape, array.dtype)
    return tuple(key)


def _as_array(x: Any) -> Any:
    if isinstance(x, Node):
        return x
    if on_dask(x):
        if not hasattr(x, "__array_function__"):
            raise TypeError(f"compile takes Dask arrays, not a {type(x).__name__}. Use its .to_dask_array().")
        numeric(x._meta)  # objects to masked partitions
        if x.dtype not in READ_IN_PLACE:
            raise TypeError(f"compile works on float64, float32, integer and boolean arrays, not on {x.dtype}.")
        return x.compute_chunk_sizes() if np.isnan(x.shape).any() else x
    is_plain = not isinstance(x, np.ma.MaskedArray | np.matrix) and (array := np.asarray(x)).dtype in READ_IN_PLACE
    return array if is_plain else numeric(x)


def stand_in(given: Any, array: Any) -> tuple[Node, Node]:
    """The placeholder for an argument, and the node that the function sees. Integers are converted as they are read."""
    source = placeholder(array.shape, array.dtype, weak=type(given) in (float, int))
    return source, source if array.dtype in NODE_DTYPES else ops.cast(source, FLOAT64)
