"""Slopes far from the origin, where the terms of the usual formula cancel, and a series has all the digits."""

from collections.abc import Callable
from typing import Any

from ...core import chain_mul
from ..base.node import Tensor
from ..base.tracing import may_hold
from ..math.elementwise import where

Fraction = tuple[Any, Any]  # a numerator and a denominator


def power_law_slope(near: Tensor, out: Tensor, x: Tensor, is_far: Any, exponent: Callable[[Tensor], Any]) -> Fraction:
    """Return the slope of a function that goes like xᵖ where x `is_far`. There it is p·out/x, and elsewhere `near`.

    `exponent(1/x)` gives p. The fraction is left undivided, as it may be too small for a float where `out` is not.
    """
    if not may_hold(is_far):
        return near, 1.0
    far = where(is_far, x, 1.0)
    return where(is_far, chain_mul(out, exponent(1 / far)), near), far
