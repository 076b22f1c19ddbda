"""The two tails of the gamma, beta and t distributions, and their logs, with slopes in the shapes too.

SciPy gives the values. A quadrature takes over where they underflow, and gives the slopes in the shapes.
"""

import functools
import math
from typing import Any

import numpy as np

from ..core.arithmetic import Elementwise, exp, log, times
from .elementwise import abs, log1p, softplus, square, where
from .entropies import xlog1py, xlogy
from .gammas import betaln, digamma, gammaln
from .kinds import plain
from .quadrature import beta_integral, gamma_integral
from .special import scipy_kernel
from .spellings import spells

SMALLEST = 1e-250  # SciPy's tails lose digits a little before they underflow


class Family:
    """A distribution's functions of its shapes and then x."""

    names: tuple[str, str]  # of the lower and the upper tail
    shapes: int

    @classmethod
    def kernel(cls, is_upper: bool, *args: Any) -> Any:
        return scipy_kernel(cls.names[is_upper])(*args)

    @staticmethod
    def log_density(*args: Any) -> Any:
        raise NotImplementedError

    @staticmethod
    def part(i: int | None, *args: Any) -> tuple[Any, Any, Any]:
        """For the mass that the quadrature finds: its log, that log's slope in shape i, and its sign in the CDF."""
        raise NotImplementedError


class Gamma(Family):
    names, shapes = ("gammainc", "gammaincc"), 1

    @staticmethod
    def log_density(*args: Any) -> Any:
        a, x = args
        return xlogy(a - 1, x) - x - gammaln(a)

    @staticmethod
    def part(i: int | None, *args: Any) -> tuple[Any, Any, Any]:
        a, x = args
        side = _sign(x > a + 1, x)
        mass, log_x = gamma_integral(0)(a, x, side), plain(log, x)
        slope = None if i is None else log_x - digamma(a) + gamma_integral(1)(a, x, side) / mass
        return times(a, log_x) - x - gammaln(a) + log(mass), slope, -side


class Beta(Family):
    names, shapes = ("betainc", "betaincc"), 2

    @staticmethod
    def log_density(*args: Any) -> Any:
        a, b, x = args
        return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)

    @staticmethod
    def part(i: int | None, *args: Any) -> tuple[Any, Any, Any]:
        a, b, x = args
        return _beta_part(i, a, b, plain(log, x) - plain(log1p, -x))[:3]


class Student(Family):
    names, shapes = ("stdtr", "stdtrc"), 1

    @classmethod
    def kernel(cls, is_upper: bool, *args: Any) -> Any:
        return scipy_kernel("stdtr")(args[0], -args[1] if is_upper else args[1])

    @staticmethod
    def log_density(*args: Any) -> Any:
        df, t = args
        return -times((df + 1) / 2, plain(log1p, square(t) / df)) - (betaln(df / 2, 0.5) + log(df) / 2)

    @staticmethod
    def part(i: int | None, *args: Any) -> tuple[Any, Any, Any]:
        """Half of a beta's tail at df/(df + t²). At t = 0 that has no slope, so t moves off it by a hair."""
        df, t = args
        t = t + where(t == 0, t.dtype.type(np.finfo(t.dtype).eps ** 2), t.dtype.type(0))
        log_mass, slope, sign, mass = _beta_part(i, df / 2, 0.5, log(df) - 2 * log(abs(t)))
        slope = None if i is None else slope / 2 + sign / times(mass, df)
        return log_mass - math.log(2), slope, times(sign, _sign(t < 0, t))


def _sign(is_positive: Any, like: Any) -> Any:
    return where(is_positive, like.dtype.type(1), like.dtype.type(-1))


def _beta_part(i: int | None, a: Any, b: Any, z: Any) -> tuple[Any, Any, Any, Any]:
    """In the log-odds z. Beyond the mode, the upper tail is the lower tail of the mirror image."""
    is_lower = z < log((a + 1) / (b + 1))
    p, q, s = where(is_lower, a, b), where(is_lower, b, a), where(is_lower, z, -z)
    mass, log_x, log_y = beta_integral(0, 0)(p, q, s), -softplus(-s), -softplus(s)
    log_mass = times(p, log_x) + times(q, log_y) - betaln(a, b) + log(mass)
    if i is None:
        return log_mass, None, _sign(is_lower, mass), mass
    in_p, in_q = log_x + beta_integral(1, 0)(p, q, s) / mass, log_y + beta_integral(0, 1)(p, q, s) / mass
    slope = where(is_lower == (i == 0), in_p, in_q) + (digamma(a + b) - digamma((a, b)[i]))
    return log_mass, slope, _sign(is_lower, mass), mass


@functools.cache
def tail(family: type[Family], is_upper: bool, is_log: bool) -> Elementwise:
    """The op, whose inputs are the shapes and then x. The facts give the stable forms its log and its complement."""
    kernel = functools.partial(_log_tail, family) if is_log else family.kernel
    slopes = (functools.partial(_slope, family, is_upper, is_log, i) for i in range(family.shapes + 1))
    others = {"log": (family, is_upper, True), "complement": (family, not is_upper, False)}
    facts: Any = {} if is_log else {fact: functools.partial(tail, *key) for fact, key in others.items()}
    return Elementwise("log_" * is_log + family.names[is_upper], functools.partial(kernel, is_upper), *slopes, **facts)


def _log_tail(family: type[Family], is_upper: bool, *args: Any) -> Any:
    given = [np.asarray(x, float).ravel() for x in np.broadcast_arrays(*args)]
    mass = family.kernel(is_upper, *given)
    logs = np.log(mass)
    if (is_large := mass > 0.5).any():
        logs[is_large] = np.log1p(-family.kernel(not is_upper, *(x[is_large] for x in given)))
    if (is_far := mass < SMALLEST).any():
        far = family.part(None, *(x[is_far] for x in given))[0]
        logs[is_far] = np.where(np.isnan(far), logs[is_far], far)  # at an end of the support
    return logs.reshape(np.broadcast(*args).shape).astype(np.result_type(*args, 0.5))


def _slope(family: type[Family], is_upper: bool, is_log: bool, i: int, out: Any, *args: Any) -> Any:
    args = tuple(x if x.dtype == out.dtype else x.astype(out.dtype) for x in args)
    if i == family.shapes:
        slope = exp(family.log_density(*args) - out if is_log else family.log_density(*args))
    else:
        log_mass, log_slope, sign = family.part(i, *args)
        slope = times(exp(log_mass - out if is_log else log_mass), times(sign, log_slope))
        slope = where((log_mass > -math.inf) | (out != out), slope, 0)  # at an end of the support, no mass moves
    return -slope if is_upper else slope


def _spelled(family: type[Family], is_upper: bool) -> None:
    spells(f"special.{family.names[is_upper]}")(lambda *args: tail(family, is_upper, False)(*args))


for _family, _is_upper in (Gamma, False), (Gamma, True), (Beta, False), (Beta, True), (Student, False):
    _spelled(_family, _is_upper)
