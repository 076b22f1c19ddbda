"""logsumexp and softmax. Σ exp(x) is exp(peak)·(1 + rest): nothing overflows, and log1p keeps a tiny rest."""

import math
from typing import Any

import numpy as np

from ...core import Op, chain_mul, div, log, sum_op
from ..base.kinds import Axes, Composite, Reduction, apply_without_rewrite, entry_count, operand_and_axes, with_axes
from ..base.node import Node, Operand, Tensor
from ..base.operands import as_operand
from ..base.registry import public
from ..base.tracing import is_traced, known_value, may_hold, reduced_shape
from ..base.underflow import report_underflow
from ..math.elementwise import detach, masked
from ..math.scaling import scaled
from ..math.slope_tails import is_below_normal, is_tail, times_slope
from .reductions import apply_reduction

FEW_TERMS = 64  # which one call of NumPy adds sooner, a pair at a time


def _gaps(x: Tensor, axis: Axes) -> Tensor:
    """Return how far each entry lies below the largest.

    Any shift would give the same softmax, so this one needs no slope.
    """
    peak = x.max(axis, keepdims=True)
    return x - (detach(peak) if type(peak) is Node else peak)


def _excess(terms: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    """Return Σ terms − 1, with all its digits if the largest term is 1."""
    ones = (terms == 1).astype(terms.dtype)
    return (terms - ones).sum(axis, keepdims=keepdims) + (ones.sum(axis, keepdims=keepdims) - 1)


def _logsumexp(x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    if type(x) is np.ndarray and x.size <= FEW_TERMS and len(axis) == 1:
        return np.logaddexp.reduce(x, axis, keepdims=keepdims)  # type: ignore[call-overload, no-any-return]
    peak = detach(x.max(axis, keepdims=True))
    shift = np.where(np.abs(peak) == math.inf, 0, peak)
    total = shift + np.log1p(_excess(np.exp(x - shift), axis, True))
    return total.reshape(reduced_shape(x.shape, axis, keepdims))


def _weighted_logsumexp(x: Tensor, b: Tensor, axis: Axes, keepdims: bool) -> Any:
    """Return log Σ b·exp(x). A term with no weight sets no peak, and is left out if it would overflow."""
    peak = detach(np.max(np.where(b == 0, -math.inf, x), axis, keepdims=True, initial=-math.inf))
    shift = np.where(np.abs(peak) == math.inf, 0, peak)
    is_left_out = (b == 0) & ~(x - shift < math.log(np.finfo(shift.dtype).max))
    terms = scaled(b, np.where(is_left_out, -math.inf, x - shift))
    return (shift + apply_without_rewrite(log, terms.sum(axis, keepdims=True))).reshape(
        reduced_shape(x.shape, axis, keepdims)
    )


def _softmax(x: Tensor, axis: Axes) -> Any:
    terms = np.exp(_gaps(x, axis))
    total = terms.sum(axis, keepdims=True)
    return apply_without_rewrite(div, terms, total) if type(x) is Node else terms / total


def _log_softmax(x: Tensor, axis: Axes) -> Tensor:
    gaps = _gaps(x, axis)
    return gaps - np.log1p(_excess(np.exp(gaps), axis, True))


def _balance_gradient(gradient: Any, p: Any, axis: Axes) -> Any:
    """Return the gradient, made to add up to zero. Where a p is near 1 its own entry cancels, so the others give it."""
    is_large = known_value(p) > 0.75
    if not may_hold(is_large):
        return gradient
    others = masked(gradient, ~is_large)
    return others - masked(others.sum(axis, keepdims=True), is_large)


def _softmax_rule(g: Tensor, out: Tensor, x: Tensor, axis: Axes) -> Any:
    is_in_doubt = not is_traced(out) and may_hold(is_below_normal(out))
    if is_in_doubt and may_hold(is_tail(out, _gaps(known_value(x), axis))):  # and not just masked out
        report_underflow()  # which took place in the forward pass
    centred = g - chain_mul(g, out).sum(axis, keepdims=True)
    return _balance_gradient(times_slope(centred, out, lambda: (1, log_softmax_op(x, axis=axis))), out, axis)


def _log_softmax_rule(g: Tensor, out: Tensor, x: Tensor, axis: Axes) -> Any:
    p = softmax_op(x, axis=axis) if type(x) is Node else np.exp(out)
    return _balance_gradient(g - times_slope(g.sum(axis, keepdims=True), p, lambda: (1, out)), p, axis)


def _logsumexp_slope(out: Tensor, x: Tensor, axis: Axes) -> Any:
    """Return softmax(x). Terms that are all log 0, as for a state that cannot be reached, count as tied."""
    is_empty = known_value(out) == -math.inf
    return softmax_op(np.where(is_empty, 0, x) if may_hold(is_empty) else x, axis=axis)


def _logsumexp_shown(g: Node, out: Node, x: Node, axis: Axes, keepdims: bool) -> Any:
    return chain_mul(with_axes(g, x, axis), softmax_op(x, axis=axis))


def _softmax_shown(g: Node, out: Node, x: Node, axis: Axes) -> Node:
    return out * (g - (g * out).sum(axis, keepdims=True))


softmax_op: Op = Op("softmax", _softmax, _softmax_rule, along=True, expansion=True, shown=_softmax_shown)
log_softmax_op = Op("log_softmax", _log_softmax, _log_softmax_rule, along=True, expansion=True)
logsumexp_op = Reduction(
    "logsumexp",
    _logsumexp,
    _logsumexp_slope,
    tails={0: lambda out, x, axis: (1, x - out)},
    expansion=True,
    shown=_logsumexp_shown,
)
weighted_logsumexp_op = Composite("weighted_logsumexp", _weighted_logsumexp, symbol="logsumexp")
excess_op = Op("excess", _excess, *sum_op.rules, reduces=True, expansion=True, internal=True)


@public
def logsumexp(x: Operand, axis: Any = None, keepdims: bool = False, *, b: Operand | None = None) -> Any:
    """Return log Σ exp(x), or with weights log Σ b·exp(x)."""
    if b is not None:
        x, b = np.broadcast_arrays(as_operand(x), as_operand(b))
        return weighted_logsumexp_op(x, b, axis=operand_and_axes(x, axis)[1], keepdims=bool(keepdims))
    x, axes = operand_and_axes(x, axis)
    return (
        apply_reduction(logsumexp_op, x, axes, keepdims)
        if entry_count(x, axes)
        else x.sum(axes, keepdims=keepdims) - math.inf
    )


@public
def softmax(x: Operand, axis: Any = -1) -> Any:
    """Return probabilities that sum to one along `axis`: by default, each row."""
    x, axes = operand_and_axes(x, axis)
    return softmax_op(x, axis=axes) if entry_count(x, axes) else x * 1.0
