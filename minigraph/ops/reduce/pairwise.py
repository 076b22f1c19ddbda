"""Reductions and scans by any associative op, in log n steps on whole arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.shapes import concatenate, on_axis, stack
from ..base.kinds import Axes, entry_count
from ..base.tracing import reduced_shape

Combine = Callable[[Any, Any], Any]


def reduced_axes_first(x: Any, axes: Axes) -> Any:
    """Return x with all that one reduction combines along the first axis."""
    return np.moveaxis(x, axes, range(len(axes))).reshape((entry_count(x, axes), *reduced_shape(x.shape, axes, False)))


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


def _last(x: Any, axis: int) -> Any:
    return x[on_axis(axis, slice(-1, None))]
