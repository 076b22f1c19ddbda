"""The gamma and beta functions."""

import functools
import math
from typing import Any

import numpy as np

from ...core import Array, Elementwise, chain_mul
from ..base.kinds import Composite
from ..base.node import Tensor
from ..base.registry import FORMULA_FUNCTIONS, implements
from ..base.tracing import may_hold
from ..math.elementwise import POSITIVE, cos, log1p, sin, where
from . import approximations
from .asymptotics import Fraction, power_law_slope
from .declaration import Special, SpecialWithFractions, scipy_kernel

LARGE = 30_000  # beyond which one term of Stirling's series loses fewer digits than a difference of ψ or log Γ does
HUGE = 1e17  # beside which 1 is lost


def _polygamma(n: Array | float, x: Array) -> Any:
    return scipy_kernel("polygamma")(n, x).astype(np.result_type(x, 0.5))


def _polygamma_slope(out: Tensor, n: Any, x: Tensor) -> Fraction:
    return power_law_slope(polygamma(n + 1, x), out, x, (x > HUGE) & (n > 0), lambda r: -1.0 * n)


def _digamma_rise(a: Any, b: Any) -> Any:
    """Return ψ(a + b) − ψ(a). If both are large they may cancel, and there ψ(x) is log(x − ½)."""
    usual, is_far = digamma(a + b) - digamma(a), (a > LARGE) & (a + b > LARGE)
    return where(is_far, log1p(b / (a - 0.5)), usual) if may_hold(is_far) else usual


digamma_rise = Composite("digamma_rise", _digamma_rise, internal=True)


def _rgamma_slope(out: Tensor, x: Tensor) -> Tensor:
    """Return the slope of 1/Γ. At Γ's poles −ψ/Γ is ∞·0, so the left half goes by the reflection formula."""
    y = where(x > 0, 1.0, 1 - x)
    reflected = chain_mul(gamma(y), cos(math.pi * x) - chain_mul(digamma(y), sin(math.pi * x)) / math.pi)
    return where(x > 0, -chain_mul(out, digamma(x)), reflected)


gamma: Special = Special("gamma", lambda out, x: chain_mul(out, digamma(x)), symbol="Γ", sympy="gamma(a)")
gammaln = Special("gammaln", lambda out, x: digamma(x), sympy="log(Abs(gamma(a)))", expansion=approximations.gammaln)
loggamma = Special("loggamma", lambda out, x: digamma(x), domain=POSITIVE, sympy="loggamma(a)")
rgamma = Special("rgamma", _rgamma_slope, sympy="1/gamma(a)")
gammasgn = Elementwise(
    "gammasgn",
    scipy_kernel("gammasgn"),
    None,
    numpy=["special.gammasgn"],
    sympy="sign(gamma(a))",
    expansion=approximations.gammasgn,
)
digamma: Special = Special(
    "digamma", lambda out, x: trigamma(x), symbol="ψ", sympy="digamma(a)", expansion=approximations.digamma
)
trigamma: Elementwise = Elementwise(
    "trigamma",
    lambda x: approximations.trigamma(np.asarray(x)),  # SciPy's way, through ζ, is slow
    lambda out, x: polygamma(2, x),
    fractions={0: lambda out, x: _polygamma_slope(out, 1, x)},
    symbol="ψ′",
    sympy="trigamma(a)",
    expansion=approximations.trigamma,
)
polygamma: Special = SpecialWithFractions(
    "polygamma",
    None,
    _polygamma_slope,
    shown=[None, lambda out, n, x: polygamma(n + 1, x)],
    sympy="polygamma(a, b)",
)
polygamma.forward = _polygamma
implements("special.psi")(digamma)
FORMULA_FUNCTIONS["Γ"] = gamma


def _times_rise(out: Tensor, a: Tensor, b: Any) -> Fraction:
    """Return out·(ψ(a + b) − ψ(a)), which is the slope in a of a multiple of Γ(a + b)/Γ(a)."""
    return power_law_slope(chain_mul(out, digamma_rise(a, b)), out, a, a > HUGE * (1 + abs(b)), lambda r: b)


def _binom_slope(out: Tensor, n: Any, k: Any, is_in_n: bool) -> Fraction:
    """Return the slope of n!/(k!·(n − k)!) in n or in k. The usual form fails where a factorial is near a pole."""
    numerator, denominator = _times_rise(out, n - k + 1, k) if is_in_n else _times_rise(out, k + 1, n - 2 * k)
    is_k_negative = (k < -0.5) & ((k == np.rint(k)) | (k - n <= 0.5))
    is_reflected = is_k_negative | (k - n > 0.5)
    if not may_hold(is_reflected):
        return numerator, denominator
    # By the reflection formula, binom is B(n + 1, j)·sin(πj)/π there.
    j = where(is_k_negative, -k, k - n)
    sine = cos(math.pi * np.rint(j)) * sin(math.pi * (j - np.rint(j))) / math.pi  # exactly 0 at a whole j
    by_j = cos(math.pi * j) - sine * digamma_rise(j, n + 1)
    slope = by_j * where(is_k_negative, 0.0 if is_in_n else -1.0, -1.0 if is_in_n else 1.0)
    slope = beta(n + 1, j) * (slope - sine * digamma_rise(n + 1, j) if is_in_n else slope)
    if is_in_n:  # for a whole k, the poles of n! and (n − k)! cancel. Their cotangents only have a slope in k
        offset = k - np.rint(k)
        cotangents = math.pi * sin(math.pi * offset) / sin(math.pi * n) / sin(math.pi * (n - offset))
        slope = where((n < -0.5) & (k >= 0) & (offset == 0), out * (cotangents - digamma_rise(-n, k)), slope)
    return where(is_reflected, slope, numerator), where(is_reflected, 1.0, denominator)


betaln = SpecialWithFractions(
    "betaln",
    lambda out, a, b: (-digamma_rise(a, b), 1.0),
    lambda out, a, b: (-digamma_rise(b, a), 1.0),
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
    functools.partial(_binom_slope, is_in_n=True),
    functools.partial(_binom_slope, is_in_n=False),
    shown=[
        lambda out, n, k: out * (digamma(n + 1) - digamma(n - k + 1)),
        lambda out, n, k: out * (digamma(n - k + 1) - digamma(k + 1)),
    ],
    sympy="binomial(a, b)",
)
