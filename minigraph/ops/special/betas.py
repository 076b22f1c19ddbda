"""The beta function and the binomial coefficient, which are ratios of gamma functions."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core import chain_mul, div
from ..base.node import Tensor
from ..base.tracing import may_hold
from ..math.elementwise import cos, sin, where
from .asymptotics import power_law_slope
from .declaration import Quotient, Special, SpecialWithFractions
from .gammas import HUGE, digamma, digamma_rise


def _times_rise(out: Any, a: Tensor, b: Any) -> Quotient:
    """Return out·(ψ(a + b) − ψ(a)), which is the slope in a of a multiple of Γ(a + b)/Γ(a)."""
    return power_law_slope(chain_mul(out, digamma_rise(a, b)), out, a, a > HUGE * (1 + abs(b)), lambda r: b)


class _Reflection(NamedTuple):
    """binom(n, k) as B(n + 1, j)·sin(πj)/π, which has no 0·∞ where k! or (n − k)! is at a pole."""

    is_needed: Any
    is_of_k: Any  # where j is −k. Elsewhere it is k − n
    size: Any  # B(n + 1, j)
    by_n: Any  # the slope in n, over the size
    by_j: Any


def _reflection(n: Any, k: Any) -> _Reflection | None:
    is_of_k = (k < -0.5) & ((k == np.rint(k)) | (k - n <= 0.5))
    is_needed = is_of_k | (k - n > 0.5)
    if not may_hold(is_needed):
        return None
    j = where(is_of_k, -k, k - n)
    sine = cos(math.pi * np.rint(j)) * sin(math.pi * (j - np.rint(j))) / math.pi  # exactly 0 at a whole j
    by_j = cos(math.pi * j) - chain_mul(sine, digamma_rise(j, n + 1))
    return _Reflection(is_needed, is_of_k, beta(n + 1, j), -chain_mul(sine, digamma_rise(n + 1, j)), by_j)


def _binom_slope_in_n(out: Tensor, n: Any, k: Any) -> Quotient:
    numerator, denominator = _times_rise(out, n - k + 1, k)
    if (form := _reflection(n, k)) is None:
        return numerator, denominator
    slope = chain_mul(form.size, form.by_n - where(form.is_of_k, 0.0, form.by_j))
    # For a whole k and a negative n, the poles of n! and (n − k)! cancel, so both are reflected. Their cotangents add
    # up to 0, and are kept for the second derivative in n and k.
    offset = k - np.rint(k)
    has_two_poles = (n < -0.5) & (k >= 0) & (offset == 0)
    negative = where(has_two_poles, n, -0.75)
    cotangents = div(math.pi * sin(math.pi * offset), sin(math.pi * negative) * sin(math.pi * (negative - offset)))
    slope = where(has_two_poles, chain_mul(out, cotangents - digamma_rise(-negative, k)), slope)
    return where(form.is_needed, slope, numerator), where(form.is_needed, 1.0, denominator)


def _binom_slope_in_k(out: Tensor, n: Any, k: Any) -> Quotient:
    numerator, denominator = _times_rise(out, k + 1, n - 2 * k)
    if (form := _reflection(n, k)) is None:
        return numerator, denominator
    slope = chain_mul(form.size, form.by_j * where(form.is_of_k, -1.0, 1.0))
    return where(form.is_needed, slope, numerator), where(form.is_needed, 1.0, denominator)


betaln = SpecialWithFractions(
    "betaln",
    lambda out, a, b: _times_rise(-1.0, a, b),
    lambda out, a, b: _times_rise(-1.0, b, a),
    shown=[lambda out, a, b: digamma(a) - digamma(a + b), lambda out, a, b: digamma(b) - digamma(a + b)],
    sympy="log(Abs(beta(a, b)))",
)
beta: Special = SpecialWithFractions(
    "beta",
    lambda out, a, b: _times_rise(-out, a, b),
    lambda out, a, b: _times_rise(-out, b, a),
    shown=[
        lambda out, a, b: out * (digamma(a) - digamma(a + b)),
        lambda out, a, b: out * (digamma(b) - digamma(a + b)),
    ],
    sympy="beta(a, b)",
)
binom = SpecialWithFractions(
    "binom",
    _binom_slope_in_n,
    _binom_slope_in_k,
    sympy="binomial(a, b)",
)
