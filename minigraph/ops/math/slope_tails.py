"""Multiply by a slope that is too small for a float, as that of tanh is at 400. A huge gradient may make up for it.

An op's fact `tails` gives such a slope as k·eᵘ. The plain backward pass never asks for that.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...core import chain_mul, exp
from ..base.node import Tensor
from ..base.tracing import known_value, may_hold
from .elementwise import detach, where

TailRule = Callable[..., Any]  # one of the two below
TAIL_RULE: ContextVar[TailRule | None] = ContextVar("tail rule", default=None)  # set by the backward pass
FARTHEST = 3000  # beyond this |u|, even the largest gradient comes out below the range of a wide pass


def times_slope(g: Any, slope: Any, tail: Callable[[], tuple[Any, Tensor]]) -> Any:
    """Return g times the slope. Where that has underflowed, `tail()` returns it as k and u."""
    rule = TAIL_RULE.get()
    if rule is None or not may_hold(is_below_normal(slope)):
        return chain_mul(g, slope)
    k, u = tail()
    in_tail = is_tail(slope, u)
    return rule(g, slope, in_tail, k, where(in_tail, u, 0.0).astype(np.result_type(g.dtype, slope.dtype)))


def keep_tail(g: Any, slope: Any, in_tail: Any, k: Any, u: Tensor) -> Any:
    """Return g times the slope, with eᵘ in four factors. Each spans the range of a float."""
    root = exp(u / 4)
    for _ in range(4):
        g = chain_mul(g, root)
    return chain_mul(g, where(in_tail, k, slope))


def lose_tail(error: Any, slope: Any, in_tail: Any, k: Any, u: Tensor) -> Any:
    """Return the error times the slope, which in a tail is itself off by its smallest float. That varies as eᵘ does."""
    units = np.finfo(slope.dtype).smallest_subnormal / np.finfo(u.dtype).smallest_subnormal
    return chain_mul(error, where(in_tail, chain_mul(exp(u - detach(u)), units), slope))


def is_tail(slope: Tensor, u: Tensor) -> Any:
    return is_below_normal(slope) & (abs(known_value(u)) < FARTHEST)


def is_below_normal(x: Any) -> Any:
    return abs(known_value(x)) < np.finfo(np.result_type(x.dtype, 0.5)).smallest_normal
