"""A slope that is too small for a float, as that of tanh is at 400. A huge factor elsewhere may make up for it.

An op's fact `tails` gives such a slope as k·eᵘ, and the gradient is multiplied by eᵘ in several equal steps.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...core import chain_mul, exp
from ..base.node import Tensor
from ..base.tracing import known_value, may_hold
from .elementwise import where

TAIL_STEPS = ContextVar("tail steps", default=0)  # the backward pass sets as many as it has range for
FARTHEST = 3000  # that u can matter, in the widest pass


def times_slope(g: Any, slope: Any, tail: Callable[[], tuple[Any, Tensor]]) -> Any:
    """Return g times the slope. Where that has underflowed, `tail()` returns it as k and u."""
    steps = TAIL_STEPS.get()
    if not steps or not may_hold(is_below_normal(slope)):
        return chain_mul(g, slope)
    k, u = tail()
    in_tail = is_tail(slope, u)
    root = exp(where(in_tail, u, 0.0).astype(np.result_type(g.dtype, slope.dtype)) / steps)
    for _ in range(steps):
        g = chain_mul(g, root)
    return chain_mul(g, where(in_tail, k, slope))


def is_tail(slope: Tensor, u: Tensor) -> Any:
    return is_below_normal(slope) & (abs(known_value(u)) < FARTHEST)


def is_below_normal(x: Any) -> Any:
    return abs(known_value(x)) < np.finfo(np.result_type(x.dtype, 0.5)).smallest_normal
