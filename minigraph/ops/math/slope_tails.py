"""Multiply by a slope that is too small for a float, as that of tanh is at 400. A huge gradient may make up for it.

An op's fact `tails` gives such a slope as k·eᵘ, and eᵘ is split into equal factors that a float can hold.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...core import chain_mul, exp
from ..base.node import Tensor
from ..base.tracing import known_value, may_hold
from .elementwise import where

TAIL_FACTORS = ContextVar("tail factors", default=0)  # set by the backward pass. The plain one splits nothing
FARTHEST = 3000  # beyond this |u|, even the largest gradient comes out below the range of a wide pass


def times_slope(g: Any, slope: Any, tail: Callable[[], tuple[Any, Tensor]]) -> Any:
    """Return g times the slope. Where that has underflowed, `tail()` returns it as k and u."""
    factors = TAIL_FACTORS.get()
    if not factors or not may_hold(is_below_normal(slope)):
        return chain_mul(g, slope)
    k, u = tail()
    in_tail = is_tail(slope, u)
    root = exp(where(in_tail, u, 0.0).astype(np.result_type(g.dtype, slope.dtype)) / factors)
    for _ in range(factors):
        g = chain_mul(g, root)
    return chain_mul(g, where(in_tail, k, slope))


def is_tail(slope: Tensor, u: Tensor) -> Any:
    return is_below_normal(slope) & (abs(known_value(u)) < FARTHEST)


def is_below_normal(x: Any) -> Any:
    return abs(known_value(x)) < np.finfo(np.result_type(x.dtype, 0.5)).smallest_normal
