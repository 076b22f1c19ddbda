"""The gamma function, its log and their derivatives."""

import math
from typing import Any

import numpy as np

from ...core import Array, Elementwise, chain_mul
from ..base.kinds import Composite
from ..base.node import Tensor
from ..base.registry import FORMULA_FUNCTIONS, implements
from ..base.tracing import may_hold
from ..math.elementwise import POSITIVE, cos, detach, log1p, sin, where
from . import approximations
from .asymptotics import power_law_slope
from .declaration import Quotient, Special, SpecialWithFractions, scipy_kernel

LARGE = 30_000  # beyond which one term of Stirling's series loses fewer digits than a difference of ψ or log Γ does
TINY_STEP = 1e-5  # relative to a, below which ψ′ at the midpoint loses fewer digits than a difference of ψ does
HUGE = 1e17  # beside which 1 is lost


def _polygamma(n: Array | float, x: Array) -> Any:
    return scipy_kernel("polygamma")(n, x).astype(np.result_type(x, 0.5))


def _polygamma_slope(out: Tensor, n: Any, x: Tensor) -> Quotient:
    return power_law_slope(polygamma(n + 1, x), out, x, (x > HUGE) & (n > 0), lambda r: -1.0 * n)


def _digamma_rise(a: Any, b: Any) -> Any:
    """Return ψ(a + b) − ψ(a). Its terms cancel if both are large, where ψ(x) is log(x − ½), or if b is tiny."""
    rise, is_far = digamma(a + b) - digamma(a), (a > LARGE) & (a + b > LARGE)
    is_near = (b != 0) & (abs(b) < TINY_STEP * where(a > 0, a, abs(a - np.rint(a))))
    if may_hold(is_near):
        step = detach(b)  # the slopes in b cancel nothing, so they stay as they were
        by_midpoint = step / a / (a + step) + chain_mul(step, trigamma(a + 1 + step / 2))
        rise = where(is_near, by_midpoint + (digamma(a + b) - digamma(a + step)), rise)
    return where(is_far, log1p(b / (a - 0.5)), rise) if may_hold(is_far) else rise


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
