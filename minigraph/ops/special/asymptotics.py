"""Slopes far from the origin, where the terms of the usual formula cancel, and a series has all the digits."""

from collections.abc import Callable
from typing import Any

from ...core import chain_mul
from ..base.node import Tensor
from ..base.tracing import may_hold
from ..math.elementwise import where
from .declaration import Quotient


def power_law_slope(usual: Tensor, out: Tensor, x: Tensor, is_far: Any, exponent: Callable[[Any], Any]) -> Quotient:
    """Return the slope of a function that goes like xᵖ where x `is_far`. There it is p·out/x, and elsewhere `usual`.

    `exponent(1/x)` gives p. The quotient is left undivided, as it may be too small for a float where `out` is not.
    """
    if not may_hold(is_far):
        return usual, 1.0
    denominator = where(is_far, x, 1.0)
    return where(is_far, chain_mul(out, exponent(1 / denominator)), usual), denominator
