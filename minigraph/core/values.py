"""What a node may hold: a real number, a read-only array, or a stand-in for one while a function is traced."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

Shape = tuple[int, ...]
FLOAT64, FLOAT32, BOOL = np.dtype(np.float64), np.dtype(np.float32), np.dtype(bool)


@dataclass(frozen=True)
class Unknown:
    """The shape and dtype of a value that arrives later, when a compiled function is called."""

    shape: Shape
    dtype: np.dtype[Any]


def shape_of(x: Any) -> Shape:
    return getattr(x, "shape", ())


def numeric(x: Any) -> Any:
    """`x` as float64, float32 or bool, copied only if its type must change."""
    if type(x) is float:
        return x
    if type(x) is int:
        return float(x)
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError("A masked array would lose its mask. Use where(mask, ...) or its .filled() values.")
    if isinstance(x, np.matrix):
        raise TypeError("For an np.matrix, * would change its meaning. Use np.asarray, and @ for matrix products.")
    array = np.asarray(x)
    if array.dtype in (FLOAT64, FLOAT32, BOOL):
        return array
    if array.dtype.kind in "iuf" or (array.dtype == object and all(isinstance(v, Real) for v in array.flat)):
        return array.astype(FLOAT64)
    found = {"U": "text", "S": "text", "c": "complex values"}.get(array.dtype.kind, type(x).__name__)
    raise TypeError(f"minigraph works on real numbers and arrays of them, but got {found}: {x!r:.60}")


def frozen(result: Any) -> Any:
    """A fresh result in the form that nodes keep. Python floats are several times quicker than NumPy's."""
    if type(result) is not np.ndarray or result.dtype not in (FLOAT64, FLOAT32, BOOL):
        result = numeric(result)
    if type(result) is float:
        return result
    if result.ndim == 0:
        return float(result) if result.dtype == FLOAT64 else result[()]
    result.flags.writeable = False
    return result


def private(x: Any) -> Any:
    """`x` as a value that nobody can change under the graph."""
    value = numeric(x)
    if isinstance(value, np.ndarray):
        owner: Any = value
        while isinstance(owner, np.ndarray) and not owner.flags.writeable:
            owner = owner.base
        if owner is not None:
            value = value.copy(order="K")
    return frozen(value)
