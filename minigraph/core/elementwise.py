"""The elementwise ops. Each declaration gives the kernel, then `rule(out, *inputs)` for each partial derivative."""

import math
import operator
from typing import Any

import numpy as np

from . import tails
from .kinds import Elementwise
from .values import BOOL, FLOAT32, FLOAT64

POSITIVE = (0.0, math.inf)


def _step(a: Any, b: Any) -> Any:
    gap = np.subtract(a, b)
    return np.where(a == b, gap.dtype.type(0.5), np.heaviside(gap, 0.5))


def _keep(x: Any, live: Any) -> Any:
    return x if np.isfinite(x).all() else np.where(live, x, 0)


def _nan_at(kink: Any, like: Any) -> Any:
    """The slope of a step: zero, except on the step itself, where there is none."""
    number = getattr(like, "dtype", FLOAT64).type
    return where(kink, number(math.nan), number(0))


identity = Elementwise("identity", np.positive, lambda out, x: 1, symbol="+")
neg = Elementwise("neg", np.negative, lambda out, x: -1, symbol="−", on_floats=operator.neg)
add = Elementwise("add", np.add, lambda out, a, b: 1, lambda out, a, b: 1, symbol="+", on_floats=operator.add)
sub = Elementwise("sub", np.subtract, lambda out, a, b: 1, lambda out, a, b: -1, symbol="−", on_floats=operator.sub)
mul = Elementwise("mul", np.multiply, lambda out, a, b: b, lambda out, a, b: a, symbol="·", on_floats=operator.mul)
div = Elementwise(
    "div", np.divide, lambda out, a, b: 1 / b, lambda out, a, b: -out / b, symbol="/", on_floats=operator.truediv
)
power: Elementwise = Elementwise(
    "power",
    np.power,
    lambda out, a, b: keep(times(b, a ** (b - 1)), (a != 0) | (b != 0)),  # a⁰ is 1 even at a = 0
    lambda out, a, b: keep(times(out, log(a)), (a != 0) | (b <= 0)),  # 0ᵇ is 0 for every positive b
    shown=(lambda out, a, b: b * a ** (b - 1), lambda out, a, b: out * log(a)),
    symbol="^",
    on_floats=math.pow,
)
square = Elementwise("square", np.square, lambda out, x: 2 * x)
sqrt = Elementwise("sqrt", np.sqrt, lambda out, x: 0.5 / out, symbol="√", domain=POSITIVE, on_floats=math.sqrt)
exp = Elementwise("exp", np.exp, lambda out, x: out)
expm1 = Elementwise("expm1", np.expm1, lambda out, x: exp(x))
log: Elementwise = Elementwise("log", np.log, lambda out, x: 1 / x, domain=POSITIVE)
log1p = Elementwise("log1p", np.log1p, lambda out, x: 1 / (1 + x), domain=(-1.0, math.inf))
sin = Elementwise("sin", np.sin, lambda out, x: cos(x), on_floats=math.sin)
cos: Elementwise = Elementwise("cos", np.cos, lambda out, x: -sin(x), on_floats=math.cos)

# 1 − out would round to zero in the tails, so these slopes are spelled without a subtraction.
sigmoid: Elementwise = Elementwise(
    "sigmoid", tails.sigmoid, lambda out, x: out * sigmoid(-x), shown=[lambda out, x: out * (1 - out)], symbol="σ"
)
tanh = Elementwise(
    "tanh", np.tanh, lambda out, x: 4 * sigmoid(2 * x) * sigmoid(-2 * x), shown=[lambda out, x: 1 - out**2]
)
softplus: Elementwise = Elementwise("softplus", tails.softplus, lambda out, x: sigmoid(x))
logaddexp = Elementwise("logaddexp", np.logaddexp, lambda out, a, b: sigmoid(a - b), lambda out, a, b: sigmoid(b - a))

# On a kink the slope is the mean of the two sides, and the second derivative is NaN.
abs: Elementwise = Elementwise("abs", np.absolute, lambda out, x: sign(x), kink=lambda x: x)
relu = Elementwise(
    "relu",
    lambda x: np.maximum(x, 0.0),
    lambda out, x: step(x, 0),
    kink=lambda x: x,
    selects=True,
    on_floats=lambda x: 0.0 if x <= 0 else x,
)
maximum: Elementwise = Elementwise(
    "maximum", np.maximum, lambda out, a, b: step(a, b), lambda out, a, b: step(b, a), kink=operator.sub, selects=True
)
minimum: Elementwise = Elementwise(
    "minimum", np.minimum, lambda out, a, b: step(b, a), lambda out, a, b: step(a, b), kink=operator.sub, selects=True
)
sign: Elementwise = Elementwise("sign", np.sign, lambda out, x: _nan_at(x == 0, out), kink=lambda x: x, selects=True)
step: Elementwise = Elementwise(  # 1 where a > b, 0 where a < b, and ½ at a tie
    "step",
    _step,
    lambda out, a, b: _nan_at(a == b, out),
    lambda out, a, b: _nan_at(a == b, out),
    kink=operator.sub,
    selects=True,
    on_floats=lambda a, b: 1.0 if a > b else 0.0 if a < b else 0.5 if a == b else math.nan,
)
where: Elementwise = Elementwise(
    "where", np.where, None, lambda out, c, a, b: c != 0, lambda out, c, a, b: c == 0, selects=True
)

# These have no slope.
less = Elementwise("less", np.less, None, None, symbol="<")
less_equal = Elementwise("less_equal", np.less_equal, None, None, symbol="≤")
greater = Elementwise("greater", np.greater, None, None, symbol=">")
greater_equal = Elementwise("greater_equal", np.greater_equal, None, None, symbol="≥")
equal = Elementwise("equal", np.equal, None, None, symbol="=")
not_equal = Elementwise("not_equal", np.not_equal, None, None, symbol="≠")
logical_and: Elementwise = Elementwise("logical_and", np.logical_and, None, None, symbol="∧")
logical_or: Elementwise = Elementwise("logical_or", np.logical_or, None, None, symbol="∨")
logical_not: Elementwise = Elementwise("logical_not", np.logical_not, None, symbol="¬")
isfinite = Elementwise("isfinite", np.isfinite, None)
isnan = Elementwise("isnan", np.isnan, None)
detach = Elementwise("detach", lambda x: x, None)

# The engine's own ops.
times: Elementwise = Elementwise(
    "times", operator.mul, *mul.partials, symbol="·"
)  # mul as the chain rule needs it: 0 · ∞ is NaN
keep: Elementwise = Elementwise(
    "keep", _keep, lambda out, x, live: kept(live), None, selects=True
)  # see `masks.cleaned`
kept: Elementwise = Elementwise(
    "kept", lambda live: live, None
)  # marks a mask that matters only where something is not finite
alias = Elementwise("alias", lambda x: x, lambda out, x: 1)  # the same value with a gradient of its own
one_minus_exp = Elementwise("one_minus_exp", lambda x: 0.0 - np.expm1(x), lambda out, x: -exp(x))
kinked = Elementwise(  # 1, but with no slope in x where `at` holds
    "kinked",
    lambda x, at: np.ones(np.broadcast(x, at).shape, np.result_type(x)),
    lambda out, x, at: _nan_at(at, out),
    None,
    selects=True,
)
CASTS = {
    FLOAT32: Elementwise("float32", lambda x: np.positive(x, dtype=FLOAT32), lambda out, x: 1),
    FLOAT64: Elementwise("float64", lambda x: np.positive(x, dtype=FLOAT64), lambda out, x: 1),
}


def cast(x: Any, dtype: Any) -> Any:
    if getattr(x, "dtype", None) == BOOL and np.dtype(dtype).kind in "iub":  # nodes keep whole numbers as floats
        return x if np.dtype(dtype) == BOOL else CASTS[FLOAT64](x)
    if np.dtype(dtype) not in CASTS:
        raise TypeError(f"Only float32 and float64 have gradients, not {np.dtype(dtype)}.")
    return CASTS[np.dtype(dtype)](x)
