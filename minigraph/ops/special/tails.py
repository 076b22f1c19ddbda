"""The two tails of the gamma, beta and t distributions, and their logs, with slopes in the shapes too.

SciPy gives the values. A quadrature takes over where they underflow, and gives the slopes in the shapes.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Elementwise, Op, chain_mul, exp, log, sigmoid
from ..base.kinds import Composite, apply_without_rewrite
from ..base.node import Tensor
from ..base.registry import implements
from ..base.tracing import may_hold
from ..math.elementwise import abs, kink_at, log1p, softplus, square, where
from .betas import betaln
from .declaration import as_float64, scipy_kernel
from .entropies import xlog1py, xlogy
from .gammas import HUGE, LARGE, digamma, digamma_rise, gammaln
from .quadrature import beta_integral, gamma_integral

SMALLEST = 1e-250  # SciPy's tails lose digits a little before they underflow
LEAST_REST = 1e-9  # a tiny shape can bring a mass nearer than this to 1. The slope of the rest then loses its digits
FAR = -100  # the log of a tail


class TailMass(NamedTuple):
    """The mass that the quadrature finds, which lies to one side of x."""

    log: Any
    slope: Any  # of that log, in one of the shapes
    sign: Any  # with which it enters the CDF
    width: Any  # the mass over the density at x


class Family:
    """A distribution's functions of its shapes and then x."""

    names: tuple[str, str]  # of the lower and the upper tail
    shapes: int

    def kernel(self, is_upper: bool, *args: Array | float) -> Any:
        return scipy_kernel(self.names[is_upper])(*args)

    def log_density(self, *args: Any) -> Any:
        raise NotImplementedError

    def precise_log_density(self, *args: Any) -> Any:
        """Return the same with all its digits. SciPy's densities lose some for large shapes, and its tails do not."""
        return self.log_density(*args)

    def part(self, i: int | None, *args: Any) -> TailMass:
        """Return the mass to one side of x, with its slope in shape i if that is given."""
        raise NotImplementedError


class GammaTails(Family):
    names, shapes = ("gammainc", "gammaincc"), 1

    def log_density(self, *args: Tensor) -> Tensor:
        a, x = args
        return xlogy(a - 1, x) - x - gammaln(a)

    def precise_log_density(self, *args: Tensor) -> Any:
        return gamma_log_density(*args)

    def part(self, i: int | None, *args: Tensor) -> TailMass:
        a, x = args
        side = _sign(x > a + 1, x)
        mass, log_x = gamma_integral(0)(a, x, side), apply_without_rewrite(log, x)
        slope = None if i is None else log_x - digamma(a) + gamma_integral(1)(a, x, side) / mass
        return TailMass(gamma_log_density(a, x) + log_x + log(mass), slope, -side, chain_mul(mass, x))


class BetaTails(Family):
    names, shapes = ("betainc", "betaincc"), 2

    def log_density(self, *args: Tensor) -> Tensor:
        a, b, x = args
        return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)

    def precise_log_density(self, *args: Tensor) -> Any:
        a, b, x = args
        return _beta_log_density(a, b, x, 1 - x)

    def part(self, i: int | None, *args: Tensor) -> TailMass:
        a, b, x = args
        part = _beta_part(i, a, b, apply_without_rewrite(log, x) - apply_without_rewrite(log1p, -x))
        return part._replace(width=chain_mul(part.width, chain_mul(x, 1 - x)))


class StudentTails(Family):
    names, shapes = ("stdtr", "stdtrc"), 1

    def kernel(self, is_upper: bool, *args: Array | float) -> Any:
        return scipy_kernel("stdtr")(args[0], -args[1] if is_upper else args[1])

    def log_density(self, *args: Tensor) -> Tensor:
        df, t = args
        return -chain_mul((df + 1) / 2, apply_without_rewrite(log1p, square(t) / df)) - (
            betaln(df / 2, 0.5) + log(df) / 2
        )

    def precise_log_density(self, *args: Tensor) -> Any:
        """Return the log density. Beyond HUGE, where t² may overflow, that falls like |t| to the power −(df + 1)."""
        df, t = args
        beyond = where(abs(t) > HUGE, abs(t) / HUGE, 1.0)
        return self.log_density(df, t / beyond) - chain_mul(df + 1, apply_without_rewrite(log, beyond))

    def part(self, i: int | None, *args: Tensor) -> TailMass:
        """Return half of a beta's tail at df/(df + t²). At t = 0 that has no slope, so t moves off it by a hair."""
        df, t = args
        t = t + where(t == 0, t.dtype.type(np.finfo(t.dtype).eps ** 2), t.dtype.type(0))
        log_mass, slope, sign, mass = _beta_part(i, df / 2, 0.5, log(df) - 2 * log(abs(t)))
        slope = None if i is None else slope / 2 + sign / chain_mul(mass, df)
        return TailMass(log_mass - math.log(2), slope, chain_mul(sign, _sign(t < 0, t)), chain_mul(mass, abs(t)) / 2)


GAMMA, BETA, STUDENT = GammaTails(), BetaTails(), StudentTails()


def _sign(is_positive: Tensor, like: Tensor) -> Tensor:
    return where(is_positive, like.dtype.type(1), like.dtype.type(-1))


def _gamma_log_density(a: Any, x: Any) -> Any:
    """Return the log of xᵃ⁻¹e⁻ˣ/Γ(a). Near the mode of a large shape its terms cancel, so Stirling's series serves."""
    usual, gap = GAMMA.log_density(a, x), (x - a) / a
    is_near_mode = (a > LARGE) & (abs(gap) < 0.5)
    if not may_hold(is_near_mode):
        return usual
    log_ratio = apply_without_rewrite(log1p, gap)
    by_stirling = chain_mul(a - 1, log_ratio) - (x - a) - log(math.tau * a) / 2 - 1 / (12 * a)
    return where(is_near_mode, by_stirling, usual)


gamma_log_density = Composite("gamma_log_density", _gamma_log_density, internal=True)


def _beta_log_density(a: Any, b: Any, x: Tensor, y: Tensor) -> Any:
    """Return the log of xᵃ⁻¹yᵇ⁻¹/B(a, b), where y is 1 − x, as two gamma densities over a third."""
    n = a + b
    return gamma_log_density(a, n * x) + gamma_log_density(b, n * y) - gamma_log_density(n, n) + log(n)


def _beta_part(i: int | None, a: Tensor, b: Tensor | float, z: Tensor) -> TailMass:
    """Return the mass to one side of the log-odds z. Beyond the mode, that is the lower tail of the mirror image."""
    is_lower = z < log((a + 1) / (b + 1))
    p, q, s = where(is_lower, a, b), where(is_lower, b, a), where(is_lower, z, -z)
    mass, log_x, log_y = beta_integral(0, 0)(p, q, s), -softplus(-s), -softplus(s)
    log_term = chain_mul(p, log_x) + chain_mul(q, log_y) - betaln(a, b)
    sigmoid_is_normal = abs(z) < -np.log(np.finfo(z.dtype).tiny)
    cancels = (a + b > LARGE) & sigmoid_is_normal
    if may_hold(cancels):
        log_term = where(cancels, _beta_log_density(a, b, sigmoid(z), sigmoid(-z)) + log_x + log_y, log_term)
    log_mass = log_term + log(mass)
    if i is None:
        return TailMass(log_mass, None, _sign(is_lower, mass), mass)
    in_p, in_q = log_x + beta_integral(1, 0)(p, q, s) / mass, log_y + beta_integral(0, 1)(p, q, s) / mass
    slope = where(is_lower == (i == 0), in_p, in_q) + (digamma_rise(b, a) if i else digamma_rise(a, b))
    return TailMass(log_mass, slope, _sign(is_lower, mass), mass)


@functools.cache
def tail_op(family: Family, is_upper: bool, is_log: bool) -> Elementwise:
    """Return the op, whose inputs are the shapes and then x.

    The facts give the stable forms its log and its complement.
    """
    kernel = functools.partial(_log_tail, family) if is_log else family.kernel
    slopes = (functools.partial(_slope, family, is_upper, is_log, i) for i in range(family.shapes + 1))
    others = {"log": (family, is_upper, True), "complement": (family, not is_upper, False)}
    facts: Any = {} if is_log else {fact: functools.partial(tail_op, *key) for fact, key in others.items()}
    facts["tails"] = {
        i: functools.partial(_slope_as_exp, family, is_upper, is_log, i) for i in range(family.shapes + 1)
    }
    return Elementwise(
        ("log_" if is_log else "") + family.names[is_upper], functools.partial(kernel, is_upper), *slopes, **facts
    )


def _log_tail(family: Family, is_upper: bool, *args: Array | float) -> Any:
    given = [np.asarray(x, float).ravel() for x in np.broadcast_arrays(*args)]
    mass = family.kernel(is_upper, *given)
    logs = np.log(mass)
    if (is_large := mass > 0.5).any():
        logs[is_large] = np.log1p(-family.kernel(not is_upper, *(x[is_large] for x in given)))
    if (is_far := mass < SMALLEST).any():
        far = family.part(None, *(x[is_far] for x in given)).log
        logs[is_far] = np.where(np.isnan(far), logs[is_far], far)  # at an end of the support
    return logs.reshape(np.broadcast(*args).shape).astype(np.result_type(*args, 0.5))


def _slope(family: Family, is_upper: bool, is_log: bool, i: int, out: Tensor, *args: Tensor) -> Any:
    k, u = _slope_as_exp(family, is_upper, is_log, i, out, *args)
    return chain_mul(exp(u), k)


def _slope_as_exp(family: Family, is_upper: bool, is_log: bool, i: int, out: Tensor, *args: Tensor) -> tuple[Any, Any]:
    """Return k and u, such that the slope in input i is k·eᵘ."""
    args, direction = tuple(map(as_float64, args)), -1 if is_upper else 1
    if i == family.shapes and is_log:
        log_hazard = family.precise_log_density(*args) - out
        return direction, log_hazard + _hazard_error(family)(log_hazard, out, *args)
    if i == family.shapes:
        return direction, family.precise_log_density(*args)
    log_mass, log_slope, sign, _ = family.part(i, *args)
    is_inside = (log_mass > -math.inf) | (out != out)
    k = where(is_inside, chain_mul(sign, log_slope), _no_slope_at_end(family, *args))
    is_rest = (sign > 0) == is_upper  # this tail is what the quadrature's mass leaves of 1
    k = where(is_rest & (log_mass > -LEAST_REST), math.nan, k)
    return chain_mul(k, direction), where(is_inside, log_mass - out if is_log else log_mass, 0.0)


def _no_slope_at_end(family: Family, *args: Tensor) -> Any:
    """Return 0, as no mass moves at an end of the support. If the density is not 0 there, some does right beside it."""
    return kink_at(args[-1], family.log_density(*args) > -math.inf) - 1


@functools.cache
def _hazard_error(family: Family) -> Elementwise:
    """Return the op for what is lost far out, where the logs of the density and of the tail are large and cancel."""
    kernel = functools.partial(_lost_from_hazard, family)
    return Elementwise(f"{family.names[0]}_rounding", kernel, *[None] * (family.shapes + 3), internal=True)


def _lost_from_hazard(family: Family, *args: Array | float) -> Array:
    log_hazard, log_tail, *given = (np.asarray(x, float).ravel() for x in np.broadcast_arrays(*args))
    lost = np.zeros(log_tail.shape)
    if (is_far := (log_tail < FAR) & np.isfinite(log_hazard)).any():
        lost[is_far] = -np.log(family.part(None, *(x[is_far] for x in given)).width) - log_hazard[is_far]
    return lost.reshape(np.broadcast(*args).shape).astype(np.result_type(*args, 0.5))


def _implement_tail(family: Family, is_upper: bool) -> None:
    implements(f"special.{family.names[is_upper]}")(lambda *args: tail_op(family, is_upper, False)(*args))


for _family, _is_upper in (GAMMA, False), (GAMMA, True), (BETA, False), (BETA, True), (STUDENT, False):
    _implement_tail(_family, _is_upper)


@functools.cache
def tail_ops() -> dict[str, Op]:
    """Return every op of this file, by name."""
    families, truths = (GAMMA, BETA, STUDENT), (False, True)
    tails = itertools.starmap(tail_op, itertools.product(families, truths, truths))
    return {op.name: op for op in (*tails, *map(_hazard_error, families))}
