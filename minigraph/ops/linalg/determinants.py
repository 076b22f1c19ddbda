"""Determinants. det is a polynomial, so it has every derivative at a singular matrix too."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Op, chain_mul, readonly_copy, unbroadcast
from ..base.node import Node, Tensor
from ..base.registry import implements
from ..base.signatures import Numbers
from ..base.tracing import is_traced, known_value, may_hold
from ..math.elementwise import where
from .matrices import as_matrices, largest_entry, per_matrix, same_shape, stack_shape, transposed_matrices

HIGHEST_ORDER = 8


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def _cofactors(a: Array, *directions: Any) -> Any:
    """Return the gradient of det, differentiated along each of the directions."""
    if not directions:
        det = np.linalg.det(a)
        if np.all(np.abs(det) >= np.finfo(det.dtype).tiny):
            found = per_matrix(det) * transposed_matrices(np.linalg.inv(a))
            if np.isfinite(found).all():
                return found
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(is_finite, a, 0).astype(float))
    inner = _cofactors_of_diagonal(s, [transposed_matrices(u) @ each @ transposed_matrices(vh) for each in directions])
    found = per_matrix(np.sign(np.linalg.det(u @ vh))) * (u @ inner @ vh)
    return np.where(is_finite, found, np.nan).astype(np.result_type(a, *directions))


def _cofactors_of_diagonal(s: Array, directions: list[Array]) -> Any:
    """Return `_cofactors` for a diagonal matrix, by Leibniz's formula."""
    n, rows = s.shape[-1], range(len(directions) + 1)
    others, total = _products_without(s, len(rows)), 0.0
    for columns in itertools.permutations(rows):
        sign = (-1) ** sum(i > j for i, j in itertools.combinations(columns, 2))
        factors: list[Any] = [others, [..., *rows]]
        for row, direction in enumerate(directions, 1):
            factors += [direction, [..., row, columns[row]]]
        if columns[0]:
            total = total + sign * np.einsum(*factors, [..., 0, columns[0]])
        else:
            total = total + sign * np.einsum(*factors, [..., 0])[..., None] * np.eye(n)
    return total


def _products_without(s: Any, count: int) -> Array:
    """Return, for each choice of `count` different entries, the product of the others.

    Zeros are counted, not divided by.
    """
    chosen = np.indices((s.shape[-1],) * count, sparse=True)

    def rest(x: Any) -> Any:
        return x.sum(-1).reshape(x.shape[:-1] + (1,) * count) - sum(x[..., k] for k in chosen)

    is_kept = rest((s == 0).astype(int)) == 0
    for i, j in itertools.combinations(chosen, 2):
        is_kept = is_kept & (i != j)
    return np.where(is_kept, np.exp(rest(np.log(np.where(s == 0, 1, s)))), 0)


def _cofactors_rule(i: int, g: Tensor, out: Tensor, a: Tensor, *directions: Tensor) -> Any:
    """Return the gradient at input i.

    Mixed derivatives are symmetric, so g is one more direction, or takes the place of one.
    """
    others = [each for k, each in enumerate(directions, 1) if k != i]
    return unbroadcast(cofactors_op(a, *others, g), (a, *directions)[i].shape)


def _det_rule(g: Tensor, out: Tensor, a: Tensor) -> Any:
    """Return g times the cofactors. If the cofactor of a huge entry could underflow, that is (g·det) times a⁻ᵀ."""
    g, det, limits = per_matrix(g), per_matrix(out), np.finfo(out.dtype)
    usual, size = chain_mul(g, cofactors_op(a)), abs(known_value(det))
    # A cofactor that counts in det is at least eps·det over its entry.
    may_underflow = (size >= limits.tiny) & (size < largest_entry(a) * (limits.tiny / limits.eps))
    if not may_hold(may_underflow):
        return usual
    inverse = inverse_or_nan(where(may_underflow, a, np.eye(a.shape[-1], dtype=a.dtype)))
    return where(may_underflow, chain_mul(chain_mul(g, det), transposed_matrices(inverse)), usual)


def _inverse_or_nan(a: Tensor) -> Tensor:
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        is_singular = per_matrix(np.linalg.slogdet(a).sign == 0)
        return np.where(
            is_singular, np.nan, np.linalg.inv(np.where(is_singular, np.eye(a.shape[-1], dtype=a.dtype), a))
        )


def inverse_rule(g: Tensor, out: Tensor, a: Tensor) -> Tensor:
    return -(transposed_matrices(out) @ g @ transposed_matrices(out))


cofactors_op: Op = Op(
    "cofactors",
    _cofactors,
    *(functools.partial(_cofactors_rule, i) for i in range(HIGHEST_ORDER)),
    shape=same_shape,
    variadic=True,
    stacked=True,
)
# For rules: a singular matrix has no finite slope, which is for the backward pass to report, and is no error.
inverse_or_nan = Op("inverse_or_nan", _inverse_or_nan, inverse_rule, symbol="inv", shape=same_shape, stacked=True)
_numbers: Any = {"shape": stack_shape, "stacked": True}
det_op = Op("det", np.linalg.det, _det_rule, **_numbers)
det_sign_op = Op("det_sign", lambda a: np.linalg.slogdet(a).sign, None, **_numbers)
logabsdet_op = Op(
    "logabsdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda g, out, a: chain_mul(per_matrix(g), transposed_matrices(inverse_or_nan(a))),
    **_numbers,
)


@implements(np.linalg.det)
def det(a: Numbers) -> Any:
    return det_op(as_matrices(a, "det", square=True))


@implements(np.linalg.slogdet, in_formulas=False)
def slogdet(a: Numbers) -> SlogdetResult:
    a = as_matrices(a, "slogdet", square=True)
    if type(a) is not Node or is_traced(a):
        return SlogdetResult(det_sign_op(a), logabsdet_op(a))
    with np.errstate(all="ignore"):
        sign, log = map(readonly_copy, np.linalg.slogdet(a.raw_value))  # one factorisation serves both
    return SlogdetResult(
        Node.from_op(det_sign_op, (a,), {}, sign, False), Node.from_op(logabsdet_op, (a,), {}, log, a.requires_grad)
    )
