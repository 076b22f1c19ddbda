"""Arithmetic on numbers that are carried as k·eᵘ. The exponent u holds the size, so nothing leaves the range.

The sign of k need not be known: log(k·eᵘ) = u + log k is NaN exactly where the number is negative. Where the number
is zero so is k, which then carries the slopes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Function
from ..ops import Node, apply_without_rewrite, detach, where
from ..ops.math.scaling import cancelled, correction, excess_log, lost_in_sum, scaled, shifted_exp, sign_power
from .patterns import spread

LOG_2 = math.log(2)


class Scaled(NamedTuple):
    """The number k·eᵘ. `lost` bounds the rounding in u, and None stands for a k of 1 or a u of 0."""

    k: Any  # None for 1: the number is positive by construction
    u: Any  # None for 0
    lost: Any = None  # how much has cancelled in u, which has an error of that many roundings. None for nothing
    is_sign: bool = False  # k is only a sign
    has_zeros: bool = False  # constant ones, as u = −∞. That suits a difference of probabilities, and little else


def as_scaled(x: Node, has_zeros: bool = False) -> Scaled:
    """Return x, which has no form, as k·eᵘ. A positive constant goes into u, and so do zeros if they are asked for."""
    if ops.is_constant(x) and np.all(x.raw_value >= 0 if has_zeros else x.raw_value > 0):
        return Scaled(None, apply_without_rewrite(ops.log, x), has_zeros=has_zeros and not np.all(x.raw_value))
    return Scaled(x, None)


def with_zeros_in_k(x: Scaled) -> Scaled:
    if not x.has_zeros:
        return x
    is_zero = x.u == -math.inf
    return Scaled(where(is_zero, 0.0, _or(x.k, 1.0)), where(is_zero, 0.0, x.u), x.lost, x.is_sign)


def _plus(a: Node | None, b: Any) -> Any:
    return b if a is None else a if b is None else ops.add.record((a, b), {}, rewrite=False)


def _or(x: Node | None, number: float) -> Node:
    return ops.as_node(number) if x is None else x


def _size_cancelled(a: Node | None, b: Any, total: Any) -> Node | None:
    return None if a is None or b is None else cancelled.record((a, b, total), {})


def product(a: Scaled, b: Scaled) -> Scaled:
    a, b = _safe_to_multiply(a, b)
    k = b.k if a.k is None else a.k if b.k is None else a.k * b.k
    return _of_two_factors(k, _plus(a.u, b.u), a, b)


def quotient(a: Scaled, b: Scaled) -> Scaled:
    a, b = _safe_to_multiply(a, b)
    k = a.k if b.k is None else apply_without_rewrite(ops.div, _or(a.k, 1.0), b.k)
    if b.u is None:
        u = a.u
    elif a.u is None:
        u = apply_without_rewrite(ops.neg, b.u)
    else:
        u = apply_without_rewrite(ops.sub, a.u, b.u)
    return _of_two_factors(k, u, a, b)


def _of_two_factors(k: Node | None, u: Node | None, a: Scaled, b: Scaled) -> Scaled:
    lost = _plus(_plus(a.lost, b.lost), _size_cancelled(a.u, b.u, u))
    return Scaled(k, u, lost, _has_no_size(a) and _has_no_size(b))


def _has_no_size(x: Scaled) -> bool:
    return x.k is None or x.is_sign


def _safe_to_multiply(a: Scaled, b: Scaled) -> tuple[Scaled, Scaled]:
    """Return the same two numbers, with ks whose product or quotient cannot leave the range."""
    if _has_no_size(a) or _has_no_size(b):
        return a, b
    return _with_moderate_k(a), _with_moderate_k(b)


def _with_moderate_k(x: Scaled) -> Scaled:
    shift = excess_log(x.k)
    if ops.is_constant(x.k) and not np.any(shift.raw_value):
        return x
    return Scaled(scaled(x.k, apply_without_rewrite(ops.neg, shift)), _plus(x.u, shift), _plus(x.lost, abs(shift)))


def _with_size_in_u(x: Scaled) -> Scaled:
    """Return x with log|k| added to u. It is for the caller to leave only the sign in k."""
    if x.k is None:
        return x
    size = apply_without_rewrite(ops.log, abs(where(x.k == 0, 1.0, x.k)))
    u = _plus(x.u, size)
    return Scaled(x.k, u, _plus(x.lost, _size_cancelled(x.u, size, u)))


def power(x: Scaled, n: Node) -> Scaled:
    k, u, lost, *_ = _with_size_in_u(x)
    lost = None if lost is None else ops.chain_mul(lost, abs(detach(n)))
    return Scaled(None if k is None else sign_power(k, n), _log_of_power(u, n), lost, is_sign=True)


def _log_of_power(u: Node, n: Node) -> Node:
    """Return n·u. That is 0 where either is 0, since x⁰ and 1ⁿ are 1, whatever x and n are."""
    is_known = ops.is_constant(n)
    if not is_known or not np.all(n.raw_value):
        u = where((n == 0) & ~ops.isfinite(u), 0.0, u)
    if not is_known or not np.all(np.isfinite(n.raw_value)):
        n = where((u == 0) & ~ops.isfinite(n), 0.0, n)
    return ops.chain_mul(n, u)


def product_along(x: Scaled, shape: ops.Shape, **options: Any) -> Scaled:
    k, u, lost, *_ = _with_size_in_u(x)
    u = spread(u, shape)
    total = ops.sum(u, **options)
    lost = ops.sum(_plus(abs(detach(u)), lost), **options) - abs(detach(total))
    return Scaled(
        None if k is None else ops.prod(spread(sign_power(k, 1.0), shape), **options), total, lost, is_sign=True
    )


def negative(x: Scaled) -> Scaled:
    return x._replace(k=apply_without_rewrite(ops.neg, _or(x.k, 1.0)), is_sign=_has_no_size(x))


def total(a: Scaled, b: Scaled) -> Scaled:
    if a.k is None and b.k is None:
        is_exact = a.lost is None and b.lost is None
        lost = None if is_exact else where(a.u > b.u, _or(a.lost, 0.0), _or(b.lost, 0.0))
        return Scaled(None, ops.logaddexp(a.u, b.u), lost)
    shift = _finite(ops.maximum(_log_size(a), _log_size(b)))
    first, second = _shifted_value(a, shift), _shifted_value(b, shift)
    k = apply_without_rewrite(ops.add, first, second)
    # What that addition rounded away goes into u, or the log of 1 + 10⁻²⁰ would be 0.
    x, y, rounded = detach(first), detach(second), detach(k)
    error = where(abs(x) > abs(y), y - (rounded - x), x - (rounded - y))
    u = shift + where(abs(error) > 0, error / rounded, 0.0)
    return Scaled(k, u, (_lost_in(a, x) + _lost_in(b, y)) / abs(rounded))


def total_along(x: Scaled, shape: ops.Shape, axis: tuple[int, ...], keepdims: bool) -> Scaled:
    if x.k is None:
        u = spread(x.u, shape)
        options = {"axis": axis, "keepdims": keepdims}
        log = ops.logsumexp_op.record((u,), options)
        return Scaled(None, log, None if x.lost is None else lost_in_sum.record((x.lost, u, log), options))
    shift = _finite(ops.max(spread(_log_size(x), shape), axis, keepdims=True))
    terms = spread(_shifted_value(x, shift), shape)
    k = ops.sum(terms, axis, keepdims)
    return Scaled(k, shift.reshape(k.shape), ops.sum(_lost_in(x, detach(terms)), axis, keepdims) / abs(detach(k)))


def _log_size(x: Scaled) -> Any:
    """Return log|x|. Any shift gives the same sum, so this one needs no slope."""
    return _plus(
        None if x.u is None else detach(x.u), None if x.k is None else apply_without_rewrite(ops.log, abs(detach(x.k)))
    )


def _finite(x: Node) -> Node:
    return where(abs(x) < math.inf, x, 0.0)


def _shifted_value(x: Scaled, shift: Node) -> Any:
    gap = apply_without_rewrite(ops.neg, shift) if x.u is None else apply_without_rewrite(ops.sub, x.u, shift)
    return shifted_exp(gap) if x.k is None else scaled(x.k, gap)


def _lost_in(x: Scaled, term: Node) -> Node:
    """Return the error of a shifted term. Its shift was rounded if it takes up the size of a k."""
    from_shift = None if x.k is None else abs(_log_size(Scaled(x.k, None)))
    return _weigh_error(_or(_plus(x.lost, from_shift), 0.0), abs(term))


def _weigh_error(lost: Node, weight: Node) -> Node:
    """Return lost·weight. A term with no weight adds no error, even if its own is NaN."""
    return ops.masked(ops.chain_mul(lost, weight), weight != 0)


def difference(a: Scaled, b: Scaled, is_exact: bool = False) -> Scaled:
    """Return a − b.

    `is_exact` says that u was given, and has not been rounded from a number that plain arithmetic would use.
    """
    if a.k is not None or b.k is not None:
        return total(a, negative(b))
    is_positive = a.u >= b.u
    high, low = where(is_positive, a.u, b.u), where(is_positive, b.u, a.u)
    gap = where(low == -math.inf, -math.inf, apply_without_rewrite(ops.sub, low, high))
    k, u, *_ = one_minus_exp(gap)
    lost = _plus(a.lost, b.lost)
    if not is_exact:
        lost = _plus(lost, _weigh_error(abs(detach(high)), ops.exp(detach(gap))))
    lost = None if lost is None else lost / abs(detach(k))
    return Scaled(
        where(is_positive, k, apply_without_rewrite(ops.neg, k)), apply_without_rewrite(ops.add, high, u), lost
    )


def one_minus_exp(x: Node) -> Scaled:
    """Return 1 − eˣ. Near zero it is all in k. To the left it is all in u, and to the right it is −eˣ·(1 − e⁻ˣ)."""
    is_left, is_right = x < -LOG_2, x > LOG_2
    near = ops.one_minus_exp(where(is_right, -x, x))
    left = apply_without_rewrite(ops.log1p, -shifted_exp(where(is_left, x, -1.0)))
    return Scaled(where(is_left, 1.0, where(is_right, -near, near)), where(is_left, left, where(is_right, x, 0.0)))


def join_parts(parts: Sequence[Scaled], join: Function) -> Scaled:
    """Return the parts joined. `join` takes a list of arrays, one for each part, and picks from them or moves them."""

    def each(arrays: list[Node | None], blank: float) -> Any:
        return None if all(x is None for x in arrays) else join([_or(x, blank) for x in arrays])

    k, u, lost = [x.k for x in parts], [x.u for x in parts], [x.lost for x in parts]
    has_zeros = any(x.has_zeros for x in parts)
    return Scaled(each(k, 1.0), each(u, 0.0), each(lost, 0.0), all(map(_has_no_size, parts)), has_zeros)


def logarithm(x: Scaled, naive: Node) -> Any:
    size = None if x.k is None else apply_without_rewrite(ops.log, x.k)
    log = _plus(x.u, size)
    lost = _plus(x.lost, None if x.is_sign else _size_cancelled(x.u, size, log))
    return log if lost is None else apply_without_rewrite(ops.add, log, correction(log, naive, lost))


def with_lost_digits(x: Scaled, naive: Node) -> Scaled:
    """Return x with its lost digits back, before a subtraction magnifies them."""
    if x.lost is None:
        return x
    return x._replace(u=apply_without_rewrite(ops.add, x.u, correction(_log_size(x), abs(naive), x.lost)), lost=None)
