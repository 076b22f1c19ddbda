"""The rest of the trigonometric, hyperbolic and exponential families."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core import Array, Elementwise, Op, chain_mul, div
from ..base.kinds import apply_without_rewrite
from ..base.node import Tensor
from ..base.registry import IMPLEMENTATIONS, implements
from ..base.signatures import Numbers, composite_function
from .elementwise import kink_at, logaddexp

UNIT = (-1.0, 1.0)
LOG_2 = math.log(2)
SERIES_TERMS = 60


def _cosh(x: Any) -> Any:
    """Return cosh(x), in halves, as exp(x) overflows a little before cosh(x) does."""
    half = np.exp(np.abs(x) / 2)
    return chain_mul(half, half / 2) + apply_without_rewrite(div, apply_without_rewrite(div, 0.5, half), half)


def _over_length(side: Tensor, length: Tensor) -> Tensor:
    """Return side/length. As for `norm`, the slope at the origin is 0, and the curvature NaN."""
    return chain_mul(side / (length + (length == 0)), kink_at(length, length == 0))


def _over_square(side: Tensor | float, a: Tensor, b: Tensor | float) -> tuple[Tensor, Tensor]:
    """Return side/(a² + b²) as side/r over r, where r = √(a² + b²), so that no square overflows."""
    length = hypot(a, b)
    return side / length, length


def _sinc_derivative(x: Array, order: Array | float) -> Array:
    """Return a derivative of sinc. The quotient rule cancels near 0, so there the series serves."""
    t, orders = np.broadcast_arrays(np.pi * np.asarray(x, float), order)
    out = np.empty(t.shape)
    for n in map(int, np.unique(order)):
        powers = range(n % 2, SERIES_TERMS, 2)
        terms = [(-1) ** ((n + k) // 2) / ((n + k + 1) * math.factorial(k)) for k in powers]
        near = np.polyval(terms[::-1], t * t) * t ** (n % 2)
        far = np.sin(t) / t
        for k in range(1, n + 1):
            far = ((-1) ** (k // 2) * (np.cos(t) if k % 2 else np.sin(t)) - k * far) / t
        np.copyto(out, np.pi**n * np.where(np.abs(t) < 1 + n / 3, near, far), where=orders == n)
    return out.astype(np.result_type(x, 0.5))


tan = Elementwise("tan", np.tan, lambda out, x: 1 + out**2, sympy="tan(a)", expansion=lambda x: np.sin(x) / np.cos(x))
# (1 − x)(1 + x) keeps its digits near the ends of the domain, where 1 − x² does not.
arcsin = Elementwise(
    "arcsin",
    np.arcsin,
    lambda out, x: 1 / np.sqrt((1 - x) * (1 + x)),
    shown=[lambda out, x: 1 / np.sqrt(1 - x**2)],
    domain=UNIT,
    sympy="asin(a)",
)
arccos = Elementwise(
    "arccos",
    np.arccos,
    lambda out, x: -1 / np.sqrt((1 - x) * (1 + x)),
    shown=[lambda out, x: -1 / np.sqrt(1 - x**2)],
    domain=UNIT,
    sympy="acos(a)",
)
arctan = Elementwise(
    "arctan",
    np.arctan,
    lambda out, x: 1 / (1 + x**2),
    fractions={0: lambda out, x: _over_square(1.0, x, 1.0)},
    sympy="atan(a)",
)
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    lambda out, a, b: div(*_over_square(b, a, b)),
    lambda out, a, b: div(*_over_square(-1.0 * a, a, b)),
    fractions={0: lambda out, a, b: _over_square(b, a, b), 1: lambda out, a, b: _over_square(-1.0 * a, a, b)},
    tails={
        0: lambda out, a, b: (b, -2 * np.log(hypot(a, b))),
        1: lambda out, a, b: (-1.0 * a, -2 * np.log(hypot(a, b))),
    },
    shown=[lambda out, a, b: b / (a**2 + b**2), lambda out, a, b: -a / (a**2 + b**2)],
    kink=lambda a, b: np.hypot(a, np.maximum(b, 0)),  # the cut along the negative axis
    sympy="atan2(a, b)",
)
hypot: Elementwise = Elementwise(
    "hypot",
    np.hypot,
    lambda out, a, b: _over_length(a, out),
    lambda out, a, b: _over_length(b, out),
    tails={0: lambda out, a, b: (a, -np.log(out)), 1: lambda out, a, b: (b, -np.log(out))},
    shown=[lambda out, a, b: a / out, lambda out, a, b: b / out],
    kink=np.hypot,
    sympy="sqrt(a**2 + b**2)",
)
sinc = Elementwise(
    "sinc", lambda x: np.sinc(x), lambda out, x: sinc_derivative(x, 1), numpy=[np.sinc], sympy="sinc(pi*a)"
)
sinc_derivative: Elementwise = Elementwise(
    "sinc_derivative", _sinc_derivative, lambda out, x, order: sinc_derivative(x, order + 1), None, internal=True
)

sinh: Elementwise = Elementwise(
    "sinh", np.sinh, lambda out, x: cosh(x), sympy="sinh(a)", expansion=lambda x: chain_mul(np.tanh(x), _cosh(x))
)
cosh: Elementwise = Elementwise("cosh", np.cosh, lambda out, x: sinh(x), sympy="cosh(a)", expansion=_cosh)
arcsinh = Elementwise(
    "arcsinh",
    np.arcsinh,
    lambda out, x: 1 / hypot(x, 1.0),
    shown=[lambda out, x: 1 / np.sqrt(x**2 + 1)],
    sympy="asinh(a)",
)
arccosh = Elementwise(
    "arccosh",
    np.arccosh,
    lambda out, x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1)),
    shown=[lambda out, x: 1 / np.sqrt(x**2 - 1)],
    domain=(1.0, math.inf),
    sympy="acosh(a)",
)
arctanh = Elementwise(
    "arctanh",
    np.arctanh,
    lambda out, x: 1 / ((1 - x) * (1 + x)),
    shown=[lambda out, x: 1 / (1 - x**2)],
    domain=UNIT,
    sympy="atanh(a)",
    expansion=lambda x: (np.log1p(x) - np.log1p(-x)) / 2,
)

exp2 = Elementwise("exp2", np.exp2, lambda out, x: out * LOG_2, sympy="2**a", expansion=lambda x: 2.0**x)
cbrt = Elementwise(
    "cbrt", np.cbrt, lambda out, x: 1 / (3 * out**2), kink=lambda x: x, sympy="sign(a)*Abs(a)**Rational(1, 3)"
)


@composite_function(np.logaddexp2)
def _logaddexp2(x1: Numbers, x2: Numbers) -> Any:
    return logaddexp(x1 * LOG_2, x2 * LOG_2) / LOG_2


@composite_function(np.deg2rad, np.radians)
def _deg2rad(x: Numbers) -> Any:
    return x * (math.pi / 180)


@composite_function(np.rad2deg, np.degrees)
def _rad2deg(x: Numbers) -> Any:
    return x * (180 / math.pi)


@composite_function(np.angle)
def _angle(z: Numbers, deg: bool = False) -> Any:
    turn = arctan2(0.0, z.detach())
    return _rad2deg(turn) if deg else turn


@implements(np.real, in_formulas=False)
def _real(val: Numbers) -> Any:
    return val


@implements(np.real_if_close, in_formulas=False)
def _real_if_close(a: Numbers, tol: float = 100) -> Any:
    return a


@implements(np.i0)
def _i0(x: Numbers) -> Any:
    return IMPLEMENTATIONS["special.i0"](x)


@implements(np.imag, in_formulas=False)
def _imag(val: Numbers) -> Any:
    return np.zeros_like(val)


def _whole_turns(p: Array, **options: Any) -> Any:
    """Return what `np.unwrap` adds to each angle."""
    unwrapped = np.unwrap(p, **options)
    return np.subtract(unwrapped, p, out=np.zeros_like(unwrapped), where=unwrapped != p)  # even where p is infinite


whole_turns = Op("whole_turns", _whole_turns, None, along=True, integers=True, internal=True)


@composite_function(np.unwrap)
def _unwrap(p: Numbers, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi) -> Any:
    return p + whole_turns(p, discont=discont, axis=normalize_axis_index(axis, p.ndim), period=period)
