"""The gamma and beta functions."""

import math
from typing import Any

import numpy as np

from ...core import Array, Elementwise, chain_mul
from ..base.node import Tensor
from ..base.registry import FORMULA_FUNCTIONS, implements
from ..base.tracing import may_hold
from ..math.elementwise import POSITIVE, cos, log1p, sin, where
from . import approximations
from .asymptotics import Fraction, power_law_slope
from .declaration import AsFraction, Special, scipy_kernel

HUGE = 1e17  # beside which 1 is lost


def is_large(x: Any) -> Any:
    """Return where one term of Stirling's series loses fewer digits than a difference of ψ or of log Γ does."""
    return x > (100 if getattr(x, "dtype", None) == np.float32 else 30_000)


def _polygamma(n: Array | float, x: Array) -> Any:
    return scipy_kernel("polygamma")(n, x).astype(np.result_type(x, 0.5))


def _polygamma_slope(out: Tensor, n: Any, x: Tensor) -> Fraction:
    return power_law_slope(polygamma(n + 1, x), out, x, (x > HUGE) & (n > 0), lambda r: -1.0 * n)


def digamma_rise(a: Any, b: Any) -> Any:
    """Return ψ(a + b) − ψ(a). If both are large they may cancel, and there ψ(x) is log(x − ½)."""
    end = a + b
    a = a if a.dtype == end.dtype else a.astype(end.dtype)
    usual, is_far = digamma(end) - digamma(a), is_large(a) & is_large(end)
    return where(is_far, log1p(b / (a - 0.5)), usual) if may_hold(is_far) else usual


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
polygamma: Special = Special(
    "polygamma",
    None,
    AsFraction(_polygamma_slope),
    shown=[None, lambda out, n, x: polygamma(n + 1, x)],
    sympy="polygamma(a, b)",
)
polygamma.forward = _polygamma
implements("special.psi")(digamma)
FORMULA_FUNCTIONS["Γ"] = gamma


def _times_rise(out: Tensor, a: Tensor, b: Any) -> Fraction:
    """Return out·(ψ(a + b) − ψ(a)), which is the slope in a of a multiple of Γ(a + b)/Γ(a)."""
    return power_law_slope(chain_mul(out, digamma_rise(a, b)), out, a, a > HUGE * (1 + abs(b)), lambda r: b)


def _binom_slope(out: Tensor, n: Tensor, k: Tensor, is_in_n: bool) -> Fraction:
    """Return the slope of n!/(k!·(n − k)!) in n or in k. Where it is 0, as for k > n, the usual form is 0·∞."""
    is_zero = out == 0
    a, b = (where(is_zero, x, 1.0) for x in (n - k + 1, k + 1))
    by_a, by_b = _rgamma_slope(rgamma(a), a) * rgamma(b), rgamma(a) * _rgamma_slope(rgamma(b), b)
    at_pole = gamma(where(is_zero, n + 1, 1.0)) * (by_a if is_in_n else by_b - by_a)
    numerator, denominator = _times_rise(out, n - k + 1, k) if is_in_n else _times_rise(out, k + 1, n - 2 * k)
    return where(is_zero, at_pole, numerator), denominator


betaln = Special(
    "betaln",
    lambda out, a, b: -digamma_rise(a, b),
    lambda out, a, b: -digamma_rise(b, a),
    shown=[lambda out, a, b: digamma(a) - digamma(a + b), lambda out, a, b: digamma(b) - digamma(a + b)],
    sympy="log(Abs(beta(a, b)))",
)
beta = Special(
    "beta",
    AsFraction(lambda out, a, b: _times_rise(-out, a, b)),
    AsFraction(lambda out, a, b: _times_rise(-out, b, a)),
    shown=[
        lambda out, a, b: out * (digamma(a) - digamma(a + b)),
        lambda out, a, b: out * (digamma(b) - digamma(a + b)),
    ],
    sympy="beta(a, b)",
)
binom = Special(
    "binom",
    AsFraction(lambda out, n, k: _binom_slope(out, n, k, is_in_n=True)),
    AsFraction(lambda out, n, k: _binom_slope(out, n, k, is_in_n=False)),
    sympy="binomial(a, b)",
)
