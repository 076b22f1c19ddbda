"""The error function and the normal distribution. Their slopes keep their digits however far out the tail is."""

import math
from typing import Any

import numpy as np

from ...core import Elementwise, chain_mul, exp
from ..base.node import Tensor
from ..base.registry import FORMULA_FUNCTIONS
from ..base.tracing import is_traced, known_value, may_hold
from ..base.underflow import report_underflow
from ..math.elementwise import square, where
from . import approximations
from .approximations import ROOT_2PI, polynomial
from .asymptotics import power_law_slope
from .declaration import Quotient, Special, SpecialWithFractions, scipy_kernel

ROOT_2, ROOT_PI = math.sqrt(2), math.sqrt(math.pi)
FAR = 20  # beyond which x + φ(x)/Φ(x) comes from this asymptotic series, as do the slopes of erfcx and dawsn
GAP_SERIES = [float(c) for c in (12277827850, -576037442, 29752066, -1708394, 110410, -8162, 706, -74, 10, -2, 1)]


def _gap(x: Tensor, ratio: Tensor) -> Any:
    """Return x + φ(x)/Φ(x), given that ratio. In the left tail the two cancel."""
    is_far = known_value(x) < -FAR
    if not may_hold(is_far):
        return x + ratio
    r = -1 / where(is_far, x, -FAR)
    return where(is_far, chain_mul(r, polynomial(square(r), GAP_SERIES)), x + ratio)


def _erfcx_slope(out: Tensor, x: Tensor) -> Quotient:
    """Return the slope of erfcx. That is a multiple of Φ/φ at −√2·x, so its log has a multiple of the gap as slope."""
    usual = 2 * chain_mul(x, out) - 2 / ROOT_PI
    return power_law_slope(usual, out, x, x > FAR, lambda r: -polynomial(square(r) / 2, GAP_SERIES))


def _dawsn_slope(out: Tensor, x: Tensor) -> Quotient:
    """Return the slope of dawsn. Far out that is a multiple of erfcx(ix), so −x² takes the place of x²."""
    usual = 1 - 2 * chain_mul(x, out)
    return power_law_slope(usual, out, x, np.abs(x) > FAR, lambda r: -polynomial(-square(r) / 2, GAP_SERIES))


def _log_ndtr_slope(out: Tensor, x: Tensor) -> Any:
    slope = inverse_mills(x)
    if not is_traced(slope) and may_hold(known_value(slope) == 0):  # of which SciPy tells nobody
        report_underflow()
    return slope


def _bell(x: Tensor) -> Tensor:
    return 2 / ROOT_PI * exp(-square(x))


erf = Special("erf", lambda out, x: _bell(x), tails={0: lambda out, x: (2 / ROOT_PI, -square(x))}, sympy="erf(a)")
erfc = Special("erfc", lambda out, x: -_bell(x), tails={0: lambda out, x: (-2 / ROOT_PI, -square(x))}, sympy="erfc(a)")
erfi = Special("erfi", lambda out, x: 2 / ROOT_PI * exp(square(x)), sympy="erfi(a)")
erfcx = SpecialWithFractions(
    "erfcx",
    _erfcx_slope,
    shown=[lambda out, x: 2 * x * out - 2 / ROOT_PI],
    sympy="exp(a**2)*erfc(a)",
)
erfinv = Special("erfinv", lambda out, y: ROOT_PI / 2 * exp(square(out)), domain=(-1.0, 1.0), sympy="erfinv(a)")
erfcinv = Special("erfcinv", lambda out, y: -ROOT_PI / 2 * exp(square(out)), domain=(0.0, 2.0), sympy="erfcinv(a)")
dawsn = SpecialWithFractions(
    "dawsn", _dawsn_slope, shown=[lambda out, x: 1 - 2 * x * out], sympy="sqrt(pi)/2*exp(-a**2)*erfi(a)"
)

NORMAL_TAIL = {0: lambda out, x: (1 / ROOT_2PI, -square(x) / 2)}
ndtr = Special(
    "ndtr",
    lambda out, x: exp(-square(x) / 2) / ROOT_2PI,
    tails=NORMAL_TAIL,
    symbol="Φ",
    sympy="erfc(-a/sqrt(2))/2",
    expansion=approximations.ndtr,
)
log_ndtr = Special(
    "log_ndtr",
    _log_ndtr_slope,
    tails=NORMAL_TAIL,
    sympy="log(erfc(-a/sqrt(2))/2)",
    expansion=approximations.log_ndtr,
)
inverse_mills: Elementwise = Elementwise(  # φ(x)/Φ(x)
    "inverse_mills",
    lambda x: ROOT_2 / ROOT_PI / scipy_kernel("erfcx")(-x / ROOT_2),
    lambda out, x: -chain_mul(out, _gap(x, out)),
    shown=[lambda out, x: -out * (x + out)],
    sympy="sqrt(2/pi)*exp(-a**2/2)/erfc(-a/sqrt(2))",
    expansion=approximations.inverse_mills,
)
ndtri = Special(
    "ndtri", lambda out, p: ROOT_2PI * exp(square(out) / 2), domain=(0.0, 1.0), sympy="sqrt(2)*erfinv(2*a - 1)"
)
ndtri_exp = Special("ndtri_exp", lambda out, y: 1 / inverse_mills(out), domain=(-math.inf, 0.0))
FORMULA_FUNCTIONS["Φ"] = ndtr
