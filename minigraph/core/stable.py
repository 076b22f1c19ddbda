"""Stable forms: general rules about log, exp and sigmoid that keep a textbook formula right in the tails.

The user's graph stays as written. Where a rule applies, the node gets a *twin*: an equal expression that supplies its
value and carries its gradient. A rule returns the twin, followed by any nodes that it goes around. Rules read
structure and constants, never a variable's value, so a compiled trace holds for every input.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arrays, composites
from . import elementwise as ew
from .forms import complement, complemented, equals, log1mexp, log_form, negated
from .node import ACTIVE, DELICATE, TRACED, UNSURE, Node
from .op import Op

Found = tuple[Node, ...] | None

for _op in (ew.exp, ew.one_minus_exp, ew.log, ew.log1p, ew.sigmoid, ew.abs, arrays.euclidean):
    _op.delicate = True


def stable_form_of(*ops: Op) -> Callable[[Callable[..., Found]], Callable[..., Found]]:
    def register(rule: Callable[..., Found]) -> Callable[..., Found]:
        for op in ops:
            op.stable_form = rule
        return rule

    return register


@stable_form_of(ew.log)
def _log(x: Node) -> Found:
    if not x.traits & DELICATE:
        return None
    if (log := log_form(x)) is not None:
        return (ew.where(ew.isnan(log), ew.log.plain(x), log) if log.traits & UNSURE else log,)
    p, *spelling = complemented(x) or (x,)
    if spelling and (exponential := _exponent(p)):
        return log1mexp(exponential[0]), *spelling, *exponential[1:]
    return None


@stable_form_of(ew.log1p)
def _log1p(x: Node) -> Found:
    if not x.traits & DELICATE:
        return None
    if exponential := _exponent(x):
        return ew.softplus(exponential[0]), *exponential[1:]
    if (log_x := log_form(x)) is not None:
        return (ew.where(log_x > 0, ew.softplus(log_x), ew.log1p.plain(x)),)
    if (p := negated(x)) is not None and complement(p) is not None:
        return ew.log(1 - p), x
    return None


@stable_form_of(ew.sub)
def _sub(a: Node, b: Node) -> Found:
    if b.traits & DELICATE and equals(a, 1):
        return _found(complement(b), a, b)
    if a.traits & DELICATE and equals(b, 1) and (rest := complement(a)) is not None:
        return _found(ew.neg.plain(rest), a, b)
    return None


@stable_form_of(ew.add)
def _add(a: Node, b: Node) -> Found:
    for one, minus_p in ((a, b), (b, a)):
        p = negated(minus_p) if minus_p.traits & DELICATE else None
        if p is not None and equals(one, 1) and (twin := _found(complement(p), a, b)):
            return *twin, minus_p
    return None


@stable_form_of(ew.neg)
def _neg(x: Node) -> Found:
    if x.op is ew.sub and x.twin is not None and equals(x.inputs[1], 1):  # −(p − 1)
        return (twin := _found(complement(x.inputs[0]), x)) and (*twin, x)
    return None


@stable_form_of(ew.mul)
def _mul(a: Node, b: Node) -> Found:
    if a is b:
        return _square(a)
    for weight, term in ((a, b), (b, a)):
        # A term times a constant zero is unused: 0·log 0 is 0. A zero that exp rounded to is no such constant.
        is_data = not weight.traits & (ACTIVE | DELICATE) and term.traits & (ACTIVE | DELICATE)
        if is_data and (weight.traits & TRACED or not np.all(weight.data)):
            return (ew.keep(ew.times(a, b), weight != 0),)
    return None


@stable_form_of(ew.square)
def _square(x: Node) -> Found:
    """Squaring smooths away the kink of abs and of norm."""
    if x.op is ew.abs:
        return ew.square.plain(x.inputs[0]), x
    if x.op is arrays.euclidean:
        return arrays.sum(ew.square.plain(x.inputs[0]), **x.params), x
    return None


@stable_form_of(ew.power)
def _power(a: Node, b: Node) -> Found:
    if not a.shape and equals(a, math.e):
        return (ew.exp(b),)
    if not a.traits & DELICATE or b.shape:
        return None
    if equals(b, -1):
        return _typed_sigmoid(None, a)
    return _square(a) if equals(b, 2) else None


@stable_form_of(ew.div)
def _div(a: Node, b: Node) -> Found:
    if not b.traits & DELICATE:
        return None
    if b.op is arrays.sum:
        return _typed_softmax(a, b)
    if found := _typed_sigmoid(None if equals(a, 1) else a, b):
        return (twin := _found(found[0], a, b)) and (*twin, *found[1:])
    return (found := _typed_sigmoid(None, b)) and (a * found[0], *found[1:])  # a/(1 + exp(u)) is a·σ(−u)


def _typed_sigmoid(top: Node | None, bottom: Node) -> Found:
    """eᵘ/(eᵘ + eᵛ) is σ(u − v), where either exponential may be a plain 1. A `top` of None is 1."""
    if bottom.op is not ew.add:
        return None
    upper = None if top is None else _exponent(top)
    for mine, other in (bottom.inputs, bottom.inputs[::-1]):
        lower, twice = _exponent(other), _exponent(mine)
        if top is None and lower and equals(mine, 1):
            return (twin := _found(ew.sigmoid(-lower[0]), bottom)) and (*twin, bottom, *lower[1:])
        if upper and twice and (lower or equals(other, 1)) and (merged := _same(upper[0], twice[0])) is not None:
            logit = upper[0] - lower[0] if lower else upper[0]
            return ew.sigmoid(logit), bottom, *upper[1:], *twice[1:], *(lower or ())[1:], *merged
    return None


def _typed_softmax(top: Node, bottom: Node) -> Found:
    upper, lower = _exponent(top), _exponent(bottom.inputs[0])
    axis = bottom.params["axis"]
    lines_up = bottom.params["keepdims"] or axis == tuple(range(len(axis)))
    if upper and lower and lines_up and top.size and (merged := _same(upper[0], lower[0])) is not None:
        return composites.softmax(upper[0], axis), bottom, *upper[1:], *lower[1:], *merged
    return None


def _exponent(x: Node) -> Found:
    """u, followed by the nodes that spell exp(u), if `x` is that."""
    if x.op is ew.exp or (x.op is ew.power and not x.inputs[0].shape and equals(x.inputs[0], math.e)):
        return x.inputs[-1], x
    return None


def _same(a: Node, b: Node) -> list[Node] | None:
    """If `a` and `b` are one expression typed twice, the nodes that they do not share."""
    pairs, seen = [(a, b)], set()
    for u, v in pairs:
        if u is v or (id(u), id(v)) in seen:
            continue
        seen.add((id(u), id(v)))
        if u.op is None or v.op is None or u.op is ew.alias:
            if not (u.op is v.op is None and u.is_constant and v.is_constant and np.array_equal(u.data, v.data)):
                return None
        elif u.op is not v.op or u.params != v.params or len(u.inputs) != len(v.inputs):
            return None
        pairs.extend(zip(u.inputs, v.inputs, strict=True))
    return [node for pair in pairs if pair[0] is not pair[1] for node in pair]


def _found(twin: Any, *operands: Node) -> Found:
    """The twin, in the shape that the operands would have given."""
    if twin is None:
        return None
    if any(x.shape not in ((), twin.shape) for x in operands):
        twin = arrays.broadcast_to(twin, np.broadcast_shapes(*(x.shape for x in operands)))
    return (twin,)
