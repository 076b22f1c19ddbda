"""The elementwise ops. Each declaration gives the kernel, then `partial(out, *inputs)` for each input."""

import math
import operator
from typing import Any

import numpy as np

from ...core import Array, Elementwise, chain_mul, div, exp, log, power, sigmoid
from ..base.node import Node, Tensor, constant
from ..base.notes import annotate
from ..base.operands import BOOL, FLOAT32, FLOAT64, NODE_DTYPES, as_operand
from ..base.registry import Unsupported, implements
from ..base.signatures import DType, Numbers
from ..base.underflow import report_underflow

POSITIVE = (0.0, math.inf)


def nan_at(kink: Tensor, like: Tensor) -> Tensor:
    """Return the slope of a step: zero, except on the step itself, where there is none."""
    return where(kink, like.dtype.type(math.nan), like.dtype.type(0))


def _exp_of_minus_abs(x: Any) -> Any:
    """Return exp(−|x|), which never overflows.

    Sigmoid, softplus and their slopes all use it, so `compile` shares it.
    """
    return np.exp(-np.abs(x))


def _softplus(x: Array) -> Any:
    return np.maximum(x, 0) + np.log1p(_exp_of_minus_abs(x))


def _logaddexp(a: Array, b: Array | float) -> Any:
    return np.maximum(a, b) + np.log1p(_exp_of_minus_abs(_gap(a, b)))


def _gap(a: Tensor, b: Tensor | float) -> Tensor:
    """Return a − b, which is 0 for two equal infinities too."""
    gap = a - b
    return gap if type(gap) is not Node and not np.isnan(gap).any() else np.where((a == b) & np.isinf(a), 0, gap)


def _bell(tail: Array) -> Any:
    larger = 1 / (1 + tail)
    return tail * larger * larger


def _step(a: Any, b: Any) -> Any:
    number = np.result_type(a, b, 0.5).type if type(a) is not Node else (a - b).dtype.type
    return np.where(a > b, number(1), np.where(a < b, number(0), np.where(a == b, number(0.5), number(math.nan))))


def _quick_step(a: Array | float, b: Array | float) -> Array:
    above, below = np.greater(a, b), np.less(a, b)
    return above.astype(np.result_type(a, b, 0.5)) if (above | below).all() else _step(a, b)


def _weigh(term: Array | float, weight: Array | float) -> Any:
    """Return term·weight, in which 0·∞ is 0."""
    product = np.multiply(term, weight)
    return product if not np.isnan(product).any() else _weigh_with_care(term, weight)


def _weigh_with_care(term: Any, weight: Any) -> Any:
    return np.where((weight == 0) & np.isinf(term), 0, chain_mul(term, weight))


def _one_after_underflow(*operands: Tensor) -> int:
    """Return a slope of 1, and have the backward pass start again as if it had underflowed itself."""
    report_underflow()
    return 1


identity = Elementwise("identity", np.copy, lambda out, x: 1, symbol="+", sympy="a", internal=True)
square = Elementwise("square", np.square, lambda out, x: 2 * x, sympy="a**2")
sqrt = Elementwise("sqrt", np.sqrt, lambda out, x: 0.5 / out, symbol="√", domain=POSITIVE, sympy="sqrt(a)")
expm1 = Elementwise("expm1", np.expm1, lambda out, x: exp(x), tails={0: lambda out, x: (1, x)}, sympy="exp(a) - 1")
log1p = Elementwise("log1p", np.log1p, lambda out, x: 1 / (1 + x), domain=(-1.0, math.inf), sympy="log(1 + a)")
sin = Elementwise("sin", np.sin, lambda out, x: cos(x), sympy="sin(a)")
cos: Elementwise = Elementwise("cos", np.cos, lambda out, x: -sin(x), sympy="cos(a)")

# 1 − out would round to zero in the tails, and σ(x) − σ(−x) near 0. So these slopes are spelled with no subtraction.
tanh: Elementwise = Elementwise(
    "tanh",
    np.tanh,
    lambda out, x: tanh_slope(x),
    tails={0: lambda out, x: (4, -2 * np.abs(x))},
    shown=[lambda out, x: 1 - out**2],
    sympy="tanh(a)",
)
tanh_slope: Elementwise = Elementwise(
    "tanh_slope",
    lambda x: np.square(1 / np.cosh(x)),
    lambda out, x: -2 * chain_mul(out, tanh(x)),
    symbol="tanh′",
    sympy="1 - tanh(a)**2",
    expansion=lambda x: 4 * _bell(np.exp(-2 * np.abs(x))),
    internal=True,
)
sigmoid_slope = Elementwise(
    "sigmoid_slope",
    lambda x: _bell(_exp_of_minus_abs(x)),
    lambda out, x: -chain_mul(out, tanh(x / 2)),
    symbol="σ′",
    expansion=True,
    internal=True,
)
softplus = Elementwise(
    "softplus",
    _softplus,
    lambda out, x: sigmoid(x),
    tails={0: lambda out, x: (1, x)},
    sympy="log(1 + exp(a))",
    expansion=True,
)
logaddexp = Elementwise(
    "logaddexp",
    _logaddexp,
    lambda out, a, b: sigmoid(_gap(a, b)),
    lambda out, a, b: sigmoid(_gap(b, a)),
    tails={0: lambda out, a, b: (1, a - b), 1: lambda out, a, b: (1, b - a)},
    shown=[lambda out, a, b: sigmoid(a - b), lambda out, a, b: sigmoid(b - a)],
    numpy=[np.logaddexp],
    sympy="log(exp(a) + exp(b))",
    expansion=True,
)

# On a kink the slope is the mean of the two sides, and the second derivative is NaN.
abs: Elementwise = Elementwise("abs", np.absolute, lambda out, x: sign(x), kink=lambda x: x, sympy="Abs(a)")
relu = Elementwise(
    "relu",
    lambda x: np.maximum(x, 0.0),
    lambda out, x: step(x, 0),
    kink=lambda x: x,
    selects=True,
    sympy="Max(a, 0)",
    expansion=True,
)
_choice: Any = {"kink": operator.sub, "selects": True}
maximum: Elementwise = Elementwise(
    "maximum", np.maximum, lambda out, a, b: step(a, b), lambda out, a, b: step(b, a), sympy="Max(a, b)", **_choice
)
minimum: Elementwise = Elementwise(
    "minimum", np.minimum, lambda out, a, b: step(b, a), lambda out, a, b: step(a, b), sympy="Min(a, b)", **_choice
)


def _itself_if_twice(node: Node) -> Node | None:
    """Return x for maximum(x, x) or minimum(x, x), which is always on a tie, and yet has no kink."""
    a, b = node.inputs
    return a if a is b else None


maximum.rewrite = _itself_if_twice
minimum.rewrite = _itself_if_twice

sign: Elementwise = Elementwise(
    "sign", np.sign, lambda out, x: nan_at(x == 0, out), kink=lambda x: x, selects=True, sympy="sign(a)"
)
step: Elementwise = Elementwise(  # 1 where a > b, 0 where a < b, and ½ at a tie
    "step",
    _quick_step,
    *[lambda out, a, b: nan_at(a == b, out)] * 2,
    sympy="Heaviside(a - b)",
    expansion=_step,
    internal=True,
    **_choice,
)
where: Elementwise = Elementwise(
    "where",
    np.where,
    None,
    lambda out, c, a, b: c != 0,
    lambda out, c, a, b: c == 0,
    selects=True,
    integers=True,
    sympy="Piecewise((b, Ne(a, 0)), (c, True))",
)


def _predicate_op(name: str, symbol: str, relation: str, inputs: int = 2) -> Elementwise:
    """Return an op that answers True or False, and so has no slope."""
    as_number = f"Piecewise((1, {relation}), (0, True))" if relation else None
    return Elementwise(name, getattr(np, name), *[None] * inputs, symbol=symbol, sympy=as_number)


less, less_equal = _predicate_op("less", "<", "a < b"), _predicate_op("less_equal", "≤", "a <= b")
greater, greater_equal = _predicate_op("greater", ">", "a > b"), _predicate_op("greater_equal", "≥", "a >= b")
equal, not_equal = _predicate_op("equal", "=", "Eq(a, b)"), _predicate_op("not_equal", "≠", "Ne(a, b)")
logical_and = _predicate_op("logical_and", "∧", "Ne(a, 0) & Ne(b, 0)")
logical_or = _predicate_op("logical_or", "∨", "Ne(a, 0) | Ne(b, 0)")
logical_xor = _predicate_op("logical_xor", "xor", "Ne(a, 0) ^ Ne(b, 0)")
logical_not = _predicate_op("logical_not", "¬", "Eq(a, 0)", 1)
isfinite, isnan, isinf = (_predicate_op(name, name, "", 1) for name in ("isfinite", "isnan", "isinf"))
COMPARISONS = (less, less_equal, greater, greater_equal, equal, not_equal)

# The engine's own ops.
detach = Elementwise("detach", lambda x: x, None, sympy="a", internal=True)
masked: Elementwise = Elementwise(  # x, with zero in the entries that are not live
    "masked",
    lambda x, live: np.where(live, x, 0),
    lambda out, x, live: live,
    None,
    selects=True,
    expansion=True,
    internal=True,
)
# Products with data, through which no gradient passes where the data is 0, not even an infinite one.
_by_data: Any = {"symbol": "·", "selects": True, "internal": True}
gated = Elementwise("gated", operator.mul, lambda out, term, weight: weight, None, expansion=chain_mul, **_by_data)
weighted = Elementwise(  # for a log, so that 0·log 0 is 0
    "weighted", _weigh, lambda out, term, weight: weight, None, expansion=_weigh_with_care, **_by_data
)
BY_DATA = (gated, weighted)
kink_at = Elementwise(  # 1, but with no slope in x where `at` holds
    "kink_at",
    lambda x, at: np.ones(np.broadcast(x, at).shape, np.result_type(x)),
    lambda out, x, at: nan_at(at, out),
    None,
    selects=True,
    expansion=lambda x, at: x.dtype.type(1),
    internal=True,
)
change_in = Elementwise(  # dx: zero, with the slope of x. Where `is_tied` it has no second derivative
    "change_in",
    lambda x, is_tied: x - x,
    lambda out, x, is_tied: kink_at(x, is_tied),
    None,
    expansion=True,
    internal=True,
)
with_error = Elementwise(  # the gradient g, beside its error: see stable/underflow_errors.py
    "with_error", lambda g, error: g, _one_after_underflow, None, sympy="a", expansion=True, internal=True
)
one_minus_exp = Elementwise(
    "one_minus_exp",
    lambda x: 0.0 - np.expm1(x),
    lambda out, x: -exp(x),
    tails={0: lambda out, x: (-1, x)},
    expansion=True,
    internal=True,
)


def _power_slope_as_fraction(out: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return b·aᵇ⁻¹ as b·aᵇ over a where aᵇ⁻¹ is further out of range than aᵇ, and else over 1."""
    divides = (b < 0) | ((b < 1) & (a > 1))
    numerator = chain_mul(b, a ** where(divides, b, b - 1.0))
    return masked(numerator, (a != 0) | (b != 0)), where(divides, a, a.dtype.type(1))


any_power: Elementwise = Elementwise(  # power, for an exponent that may be 0 or negative, or a base that may be 0
    "any_power",
    lambda a, b: np.power(a, b),
    lambda out, a, b: masked(chain_mul(b, a ** (b - 1.0)), (a != 0) | (b != 0)),  # a⁰ is 1 even at a = 0
    lambda out, a, b: masked(chain_mul(out, log(a)), (a != 0) | (b <= 0)),  # 0ᵇ is 0 for every positive b
    fractions={0: _power_slope_as_fraction},
    tails={1: lambda out, a, b: (log(a), chain_mul(b, log(a)))},
    symbol="^",
    internal=True,
)


def _cast_op(dtype: np.dtype) -> Elementwise:
    partial = (lambda out, x: 1) if dtype.kind == "f" else None
    return Elementwise(dtype.name, lambda x: np.array(x).astype(dtype, copy=False), partial, internal=True)


CASTS: dict[Any, Elementwise] = {
    np.dtype(name): _cast_op(np.dtype(name)) for name in sorted({dtype.name for dtype in NODE_DTYPES})
}


def cast(x: Any, dtype: Any) -> Any:
    dtype = np.dtype(dtype)
    if dtype not in CASTS or (type(x) is Node and x.requires_grad and dtype not in (FLOAT32, FLOAT64, BOOL)):
        raise Unsupported(f"Only float32 and float64 have gradients, not {dtype}. To drop one, use node.detach().")
    return CASTS[dtype](x)


@implements("astype")
def _astype(
    x: Numbers, dtype: DType, order: Any = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> Any:
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"Cannot cast {x.dtype} to {np.dtype(dtype)} by the rule {casting!r}.")
    return x if not copy and x.dtype == dtype else cast(x, dtype)


def _bitwise(ufunc: np.ufunc, on_truths: Elementwise) -> None:
    on_integers = Elementwise(ufunc.__name__, ufunc, *[None] * ufunc.nin, internal=True)

    @implements(ufunc, in_formulas=False)
    def apply(*args: Numbers) -> Any:
        kinds = {as_operand(x).dtype.kind for x in args}
        if "f" in kinds:
            raise TypeError("&, |, ^ and ~ take masks or integer arrays, and this holds floats. Compare first: x != 0.")
        return (on_truths if kinds == {"b"} else on_integers)(*args)


_bitwise(np.bitwise_and, logical_and)
_bitwise(np.bitwise_or, logical_or)
_bitwise(np.bitwise_xor, logical_xor)
_bitwise(np.invert, logical_not)

floor_divide = Elementwise("floor_divide", np.floor_divide, None, None, sympy="floor(a/b)")
remainder = Elementwise(
    "remainder", np.remainder, lambda out, a, b: 1, lambda out, a, b: -(a // b), symbol="mod", sympy="Mod(a, b)"
)

implements(np.positive, np.conjugate, in_formulas=False)(identity)
implements("special.expit")(sigmoid)
implements("special.log_expit")(lambda x: -softplus(-x))


@implements(np.float_power)
def _float_power(x1: Numbers, x2: Numbers) -> Any:
    return power(cast(x1, FLOAT64), x2)


@implements(np.fabs)
def _fabs(x: Numbers) -> Any:
    return abs(x if x.dtype.kind == "f" else cast(x, FLOAT64))


@implements(np.reciprocal)
def _reciprocal(x: Numbers) -> Any:
    return div(1, x) if x.dtype.kind == "f" else cast(div(1, x), x.dtype)


def _log_to_base(ufunc: np.ufunc, base: int) -> None:
    """Declare the log to this base as log(x)/log(base), which the stable forms know, with NumPy's exact values."""
    scale = math.log(base)
    exact = Elementwise(ufunc.__name__, ufunc, lambda out, x: 1 / x / scale, domain=POSITIVE, internal=True)

    @implements(ufunc)
    def spelled(x: Numbers) -> Any:
        natural = log(x)
        if type(natural) is not Node or natural.equivalent is not None:
            return natural / scale
        found = exact(x)
        node = Node.from_op(div, (natural, constant(scale)), {}, found.raw_value, found.requires_grad)
        node.equivalent = found
        annotate(node).bypassed = (natural,)
        return node


_log_to_base(np.log2, 2)
_log_to_base(np.log10, 10)
