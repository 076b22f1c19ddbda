"""Live masks: what went unused contributes nothing, even if it is NaN.

Multiplying by zero cannot say that, since 0 · NaN is NaN. Letting zero win would be worse: it gives sqrt(x)**2 a
slope of 0 at 0. So a mask travels beside each slope, and None stands for the usual case that every entry is live.
"""

from typing import Any

import numpy as np

from . import arrays, elementwise
from .op import is_traced
from .values import Shape, shape_of


def simplest(live: Any) -> Any:
    return live if live is None or is_traced(live) or not np.all(live) else None


def both(a: Any, b: Any) -> Any:
    return simplest(b if a is None else a & b)


def either(a: Any, b: Any) -> Any:
    return None if a is None or b is None else simplest(a | b)


def cleaned(x: Any, live: Any) -> Any:
    """`x` with nothing but finite numbers in its dead entries."""
    return x if live is None else elementwise.keep(x, live)


def nan_unless(condition: Any, dtype: Any) -> Any:
    return elementwise.where(condition, dtype.type(1), dtype.type(np.nan))


def unbroadcast(slope: Any, live: Any, batch: Shape, shape: Shape) -> tuple[Any, Any]:
    """Undo broadcasting: an entry that was used many times gets the sum of their slopes, and lives if any does."""
    if shape_of(slope) == batch + shape:
        return slope, live
    if live is not None:
        live = any_to(aligned(live, slope), batch, shape)
    return sum_to(slope, batch, shape), live


def aligned(live: Any, slope: Any) -> Any:
    """The mask with as many axes as the slope. Those along which it does not vary stay of length one."""
    return arrays.reshape(live, (1,) * (np.ndim(slope) - np.ndim(live)) + shape_of(live))


def any_to(live: Any, batch: Shape, shape: Shape) -> Any:
    return simplest(sum_to(live, batch, shape) != 0)


def sum_to(x: Any, batch: Shape, shape: Shape) -> Any:
    start = x.ndim - len(shape)
    if added := tuple(range(len(batch), start)):
        x = arrays.sum(x, added)
    stretched = tuple(k for k in range(-len(shape), 0) if shape[k] == 1 != x.shape[k])
    return arrays.sum(x, stretched, keepdims=True) if stretched else x
