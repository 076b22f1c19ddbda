"""Stable forms: general rules about log, exp and sigmoid that keep a textbook formula right in the tails.

The user's graph stays as written. Where a rule applies, the node gets an equivalent, which supplies its value and
takes its gradient. A rule returns that, followed by any nodes that it bypasses. Rules read structure and constants,
never a variable's value, so a compiled trace holds for every input.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..core.op import REWRITES, Op
from ..ops import plain, reduced_shape
from ..ops.inplace import REVISITING, note
from ..ops.tracing import sample_type
from .forms import (
    MOVES,
    comes_from,
    complement,
    complemented,
    equals,
    log1mexp,
    log_form,
    may_be_nan,
    negated,
    spelled_out,
)

Found = tuple[Node, ...] | None
LONGEST_REPEAT = 2000  # steps in an expression typed twice. The bound keeps the time linear
EXPONENTIALS_AND_LOGS = {ops.exp, ops.one_minus_exp, ops.sigmoid, ops.softmax_op, ops.log, ops.log1p, ops.logsumexp_op}


def stable_form_of(op: Op) -> Callable[[Callable[..., Found]], Callable[..., Found]]:
    def register(rule: Callable[..., Found]) -> Callable[..., Found]:
        def rewrite(node: Node) -> Node | None:
            token = REVISITING.set(True)
            try:
                found = rule(*node.inputs)
            finally:
                REVISITING.reset(token)
            if found is None:
                return None
            if len(found) > 1:
                note(node, "bypasses", found[1:])
            return found[0]

        REWRITES[op] = rewrite
        return rule

    return register


@stable_form_of(ops.log)
def _log(x: Node) -> Found:
    if x.op is ops.sum_op and (terms := x.inputs[0]).op is ops.exp:
        peak = _subtracted_peak(terms.inputs[0])
        if peak and peak[0].options["axis"] == x.options["axis"]:  # the user has already kept it from overflowing
            return plain(ops.log1p, ops.excess_op(terms, **x.options)), x
    if (log := log_form(x)) is not None:
        return (ops.where(ops.isnan(log), plain(ops.log, x), log) if may_be_nan(log) else log,)
    p, *spelling = complemented(x) or (x,)
    if spelling and (exponential := _exponent(p)):
        return log1mexp(exponential[0]), *spelling, *exponential[1:]
    return None


@stable_form_of(ops.log1p)
def _log1p(x: Node) -> Found:
    if exponential := _exponent(x):
        return ops.softplus(exponential[0]), *exponential[1:]
    if (log_x := log_form(x)) is not None:
        return (ops.where(log_x > 0, ops.softplus(log_x), plain(ops.log1p, x)),)
    if (p := negated(x)) is not None and complement(p) is not None:
        return ops.log(1 - p), x
    return None


@stable_form_of(ops.logaddexp)
def _logaddexp(a: Node, b: Node) -> Found:
    for zero, x in ((a, b), (b, a)):
        if not zero.shape and equals(zero, 0) and x.dtype.kind == "f":
            return _found(ops.softplus(x), a, b)
    return None


@stable_form_of(ops.sub)
def _sub(a: Node, b: Node) -> Found:
    if b.op is not None and equals(a, 1):
        return _found(complement(b), a, b)
    if a.op is not None and equals(b, 1) and (rest := complement(a)) is not None:
        return _found(plain(ops.neg, rest), a, b)
    return None


@stable_form_of(ops.add)
def _add(a: Node, b: Node) -> Found:
    if a.requires_grad and b.requires_grad:
        return None
    for one, minus_p in ((a, b), (b, a)):
        if equals(one, 1) and (p := negated(minus_p)) is not None and (form := _found(complement(p), a, b)):
            return *form, minus_p
    return None


@stable_form_of(ops.neg)
def _neg(x: Node) -> Found:
    if x.op is ops.sub and x.equivalent is not None and equals(x.inputs[1], 1):  # −(p − 1)
        return (form := _found(complement(x.inputs[0]), x)) and (*form, x)
    return None


@stable_form_of(ops.mul)
def _mul(a: Node, b: Node) -> Found:
    if a is b:
        return _square(a)
    if a.op is b.op is ops.sigmoid:  # σ(x)·σ(−x), whose derivative would cancel near 0
        for x, minus_x in ((a.inputs[0], b.inputs[0]), (b.inputs[0], a.inputs[0])):
            if minus_x.op is ops.neg and minus_x.inputs[0] is x:
                return ops.sigmoid_slope(x), a, b, minus_x
    for weight, term in ((a, b), (b, a)):
        if weight.requires_grad:
            continue
        if term.op is ops.sub and term.equivalent is not None and not weight.shape and equals(weight, -1):
            return _neg(term)
        if _may_hold_zero(weight) and (term.requires_grad or comes_from(term, _is_exp_or_log)):
            return (ops.weighted(term, weight),)
    return None


@stable_form_of(ops.matmul)
def _matmul(a: Node, b: Node) -> Found:
    """0·log 0 is 0 in a dot product too."""
    for weight, term in ((a, b), (b, a)):
        is_log = (term.inputs[0] if term.op is ops.neg else term).op in (ops.log, ops.log1p)
        if is_log and _may_hold_zero(weight) and 1 in (a.ndim, b.ndim):
            ops.declared_shape(ops.matmul, [a.shape, b.shape], {})  # objects if they do not fit
            return (spelled_out(a, b),)
    return None


def _may_hold_zero(weight: Node) -> bool:
    """Whether this is data with a zero. A zero that exp rounded to is no such constant."""
    if weight.requires_grad:
        return False
    value = weight._value
    has_zero = ops.is_traced(weight) or not (value.all() if isinstance(value, np.ndarray) else value)
    return has_zero and not comes_from(weight, _is_exp_or_log)


def _is_exp_or_log(node: Node) -> bool:
    return node.op in EXPONENTIALS_AND_LOGS or (node.equivalent is not None and node.equivalent.op is ops.exp)


@stable_form_of(ops.square)
def _square(x: Node) -> Found:
    """Squaring smooths away the kink of abs and of norm."""
    if x.op is ops.abs:
        return plain(ops.square, x.inputs[0]), x
    if x.op is ops.norm_op:
        return ops.sum(plain(ops.square, x.inputs[0]), **x.options), x
    return None


@stable_form_of(ops.power)
def _power(a: Node, b: Node) -> Found:
    if not a.shape and equals(a, math.e):
        return (ops.exp(b),)
    if not b.shape and equals(b, -1):
        return _typed_sigmoid(None, a)
    if not b.shape and equals(b, 2) and a.dtype.kind == "f":
        square, *bypassed = _square(a) or (plain(ops.square, a),)
        return (found := _found(square, a, b)) and (*found, *bypassed)
    is_plain = not (a.requires_grad or b.requires_grad) or (ops.is_constant(b) and np.all(b._value))
    return None if is_plain else (ops.any_power(a, b),)


@stable_form_of(ops.div)
def _div(a: Node, b: Node) -> Found:
    if b.op is None:
        return None
    if found := _typed_softmax(a, b):
        return found
    if found := _typed_sigmoid(None if equals(a, 1) else a, b):
        return (form := _found(found[0], a, b)) and (*form, *found[1:])
    for scale, top in (a.inputs, a.inputs[::-1]) if a.op is ops.mul else ():
        if found := _typed_sigmoid(top, b):
            return scale * found[0], a, *found[1:]
    if found := _typed_sigmoid(None, b):
        return a * found[0], *found[1:]  # a/(1 + exp(u)) is a·σ(−u)
    return _other_share(a, b)


def _typed_sigmoid(top: Node | None, bottom: Node) -> Found:
    """eᵘ/(eᵘ + eᵛ) is σ(u − v), where either exponential may be a plain 1. A `top` of None is 1."""
    if bottom.op is not ops.add:
        return None
    upper = None if top is None else _exponent(top)
    is_second = upper and (second := _exponent(bottom.inputs[1])) and second[0] is upper[0]
    for mine, other in [bottom.inputs[::-1]] if is_second else [bottom.inputs, bottom.inputs[::-1]]:
        lower, twice = _exponent(other), _exponent(mine)
        if top is None and lower and equals(mine, 1):
            return (form := _found(ops.sigmoid(-lower[0]), bottom)) and (*form, bottom, *lower[1:])
        if upper and twice and (lower or equals(other, 1)) and (merged := _same(upper[0], twice[0])) is not None:
            logit = upper[0] - lower[0] if lower else upper[0]
            return ops.sigmoid(logit), bottom, *upper[1:], *twice[1:], *(lower or ())[1:], *merged
    return None


def _typed_softmax(top: Node, bottom: Node) -> Found:
    summed = _along_whole_axes(bottom, ops.sum_op)
    upper, lower = _exponent(top), summed and _exponent(summed[0].inputs[0])
    if not (summed and upper and lower and top.size) or (merged := _same(upper[0], lower[0])) is None:
        return None
    z, axis, shift = upper[0], summed[0].options["axis"], list[Node]()
    if (peak := _subtracted_peak(z)) and set(peak[0].options["axis"]) >= set(axis):
        z, shift = z.inputs[0], [z, *peak]  # subtracting the maximum changes nothing, and would add a kink
    return ops.softmax(z, axis), *summed, *upper[1:], *lower[1:], *merged, *shift


def _subtracted_peak(z: Node) -> Found:
    """The maximum, followed by the nodes that reshape it, if `z` is an array less its own maximum."""
    peak = _along_whole_axes(z.inputs[1], ops.max_op) if z.op is ops.sub else None
    return peak if peak and peak[0].inputs[0] is z.inputs[0] else None


def _along_whole_axes(x: Node, op: Op) -> Found:
    """The reduction, followed by the nodes that reshape it, if `x` is one that lines up with what it reduced."""
    adds_axes = x.op is ops.index_op and all(part in (None, slice(None)) for part in x.options["key"])
    reduced = x.inputs[0] if x.op is ops.reshape_op or adds_axes else x
    if reduced.op is not op:
        return None
    kept = reduced_shape(reduced.inputs[0].shape, reduced.options["axis"], keepdims=True)
    return (reduced, x) if (1,) * (len(kept) - x.ndim) + x.shape == kept else None


def _other_share(top: Node, bottom: Node) -> Found:
    """An exponential over a sum of them, however else it is spelled, goes through logs where either is out of range."""
    is_exponential = _exponent(top.inputs[0] if top.op in MOVES else top)
    if not is_exponential or (log := log_form(bottom)) is None or may_be_nan(log):
        return None
    upper, limit = log_form(top), 0.95 * math.log(np.finfo(log.dtype).max)
    assert upper is not None
    return (ops.where((abs(upper) < limit) & (abs(log) < limit), plain(ops.div, top, bottom), ops.exp(upper - log)),)


def _exponent(x: Node) -> Found:
    """u, followed by the nodes that spell exp(u), if `x` is that."""
    if x.op is ops.exp or (x.op is ops.power and not x.inputs[0].shape and equals(x.inputs[0], math.e)):
        return x.inputs[-1], x
    return None


def _same(a: Node, b: Node) -> list[Node] | None:
    """If `a` and `b` are one expression typed twice, the nodes that they do not share."""
    pairs, seen = [(a, b)], set[tuple[int, int]]()
    for u, v in pairs:
        if u is v or (id(u), id(v)) in seen:
            continue
        if len(seen) > LONGEST_REPEAT or (
            isinstance(u._value, float) and isinstance(v._value, float) and u._value != v._value
        ):
            return None
        seen.add((id(u), id(v)))
        if u.op is None or v.op is None or u.op is ops.alias:
            if not (
                u.op is v.op is None
                and ops.is_constant(u)
                and ops.is_constant(v)
                and np.array_equal(u._value, v._value)
            ):
                return None
        elif u.op is not v.op or u.options != v.options or len(u.inputs) != len(v.inputs):
            return None
        pairs.extend(zip(u.inputs, v.inputs, strict=True))
    return [node for pair in pairs if pair[0] is not pair[1] for node in pair]


def _found(form: Any, *operands: Node) -> Found:
    """The equivalent, in the shape and dtype that the operands would have given."""
    if form is None:
        return None
    if any(x.shape not in ((), form.shape) for x in operands):
        form = ops.broadcast_to(form, np.broadcast_shapes(*(x.shape for x in operands)))
    if operands and form.dtype == np.float32:
        form = (
            form
            if np.result_type(*(sample_type(x._value)(1) for x in operands)) == np.float32
            else ops.cast(form, np.float64)
        )
    return (form,)
