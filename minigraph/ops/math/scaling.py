"""The engine's own ops for a number that is carried as k·eᵘ. Each has the right slopes where k is zero."""

import math
from typing import Any

import numpy as np

from ...core import Elementwise, Op, chain_mul, exp
from ..base.node import Node, Tensor
from ..base.tracing import reduced_shape
from .elementwise import nan_at, weighted, where


def _times_exp(k: Tensor | float, u: Tensor) -> Tensor:
    return chain_mul(k, np.exp(np.where((k == 0) & (u < math.inf), 0, u)))


def _sign_power(x: Tensor, n: Tensor | float) -> Any:
    number = (x + n).dtype.type if type(x) is Node else np.result_type(x, n, 0.5).type
    one, zero, nan = number(1), number(0), number(math.nan)
    n = n * one
    of_negative = np.where(np.rint(n / 2) == n / 2, one, np.where(np.rint(n) == n, -one, nan))
    of_zero = np.where(n > 0, zero, np.where(n < 0, number(math.inf), nan))
    return np.where((x > 0) | (n == 0), one, np.where(x < 0, of_negative, np.where(x == 0, of_zero, nan)))


def _excess_log(k: Any) -> Any:
    limit = math.log(np.finfo(k.dtype if hasattr(k, "dtype") else float).max)
    size = np.log(np.abs(k))
    is_extreme = (np.abs(size) > limit / 8) & (np.abs(size) < math.inf)
    return np.where(is_extreme, np.maximum(size, 1 - limit), 0)


excess_log = Elementwise(  # log|k| where k is very large or small, and otherwise 0. It is a shift, and needs no slope
    "excess_log", _excess_log, None, expansion=True, internal=True
)
shifted_exp: Elementwise = Elementwise(  # eᵘ, which may underflow where no step of the user's does
    "shifted_exp",
    np.exp,
    lambda out, u: shifted_exp(u),  # not `out`, so that the backward pass sees that
    shown=[lambda out, u: out],
    tails={0: lambda out, u: (1, u)},
    sympy="exp(a)",
    expansion=exp,
    internal=True,
)
scaled: Elementwise = Elementwise(  # k·eᵘ, which is zero at k = 0 even if eᵘ overflows
    "scaled",
    _times_exp,
    lambda out, k, u: exp(u),
    lambda out, k, u: scaled(k, u),
    shown=[lambda out, k, u: exp(u), lambda out, k, u: out],
    tails={0: lambda out, k, u: (1, u), 1: lambda out, k, u: (k, u)},
    sympy="a*exp(b)",
    expansion=True,
    internal=True,
)
sign_power: Elementwise = Elementwise(  # sign(x)ⁿ. At x = 0 it has the slopes of xⁿ
    "sign_power",
    _sign_power,
    lambda out, x, n: where((x == 0) & (n != 0), chain_mul(n, sign_power(x, n - 1.0)), out.dtype.type(0)),
    lambda out, x, n: nan_at((x < 0) | ((x == 0) & (n <= 0)), out),
    kink=lambda x, n: x,
    sympy="sign(a)**b",
    expansion=True,
    internal=True,
)
steep = Elementwise(  # x times a slope that may be infinite, where x is zero
    "steep",
    lambda x, slope: weighted(slope, x),
    lambda out, x, slope: slope,
    None,
    symbol="·",
    sympy="a*b",
    expansion=True,
    internal=True,
)


# How many digits a log form has lost. None of these has a slope, and each is one step, as a loop makes many.


def _correction(log: Any, naive: Any, lost: Any) -> Any:
    """Return what to add to the log where plain arithmetic is better.

    Large logs of opposite sign cancel and lose digits. Where plain arithmetic agrees within that loss, it wins.
    """
    gap = np.log(naive) - log
    return np.where(abs(gap) < 4 * float(np.finfo(gap.dtype).eps) * lost, gap, 0.0)


def _lost_in_sum(lost: Any, u: Any, log: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    """Return the loss in log Σ eᵘ. Each term's counts by its share, and not at all with none, even if it is NaN."""
    share = np.exp(u - (log if keepdims or not log.ndim else log.reshape(reduced_shape(u.shape, axis, keepdims=True))))
    return np.where(share != 0, lost * share, 0).sum(axis, keepdims=keepdims)


_no_slopes: Any = {"expansion": True, "internal": True}
cancelled = Elementwise("cancelled", lambda a, b, total: abs(a) + abs(b) - abs(total), None, None, None, **_no_slopes)
correction = Elementwise("correction", _correction, None, None, None, **_no_slopes)
lost_in_sum = Op("lost_in_sum", _lost_in_sum, None, None, None, shape=lambda lost, u, log, **_: log, **_no_slopes)
