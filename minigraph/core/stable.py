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
from .forms import MOVES, complement, complemented, equals, log1mexp, log_form, negated, spelled_out
from .kinds import reduced_shape
from .node import ACTIVE, DELICATE, TRACED, UNSURE, Node
from .op import Op, samples

Found = tuple[Node, ...] | None
LONGEST_REPEAT = 2000  # steps in an expression typed twice. The bound keeps the time linear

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
        if term.op is ew.sub and term.twin is not None and not weight.shape and equals(weight, -1):
            return _neg(term)
        if term.traits & (ACTIVE | DELICATE) and _may_hold_zero(weight):  # a term times a constant zero is unused
            return (ew.keep(ew.times(a, b), weight != 0),)
    return None


@stable_form_of(arrays.matmul)
def _matmul(a: Node, b: Node) -> Found:
    """0·log 0 is 0 in a dot product too."""
    for weight, term in ((a, b), (b, a)):
        is_log = (term.inputs[0] if term.op is ew.neg else term).op in (ew.log, ew.log1p)
        if is_log and _may_hold_zero(weight) and 1 in (a.ndim, b.ndim):
            arrays.matmul.shape([a.shape, b.shape])  # objects if they do not fit
            return (spelled_out(a, b),)
    return None


def _may_hold_zero(weight: Node) -> bool:
    """Whether this is data with a zero. A zero that exp rounded to is no such constant."""
    return not weight.traits & (ACTIVE | DELICATE) and bool(weight.traits & TRACED or not np.all(weight.data))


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
    if found := _typed_softmax(a, b):
        return found
    if found := _typed_sigmoid(None if equals(a, 1) else a, b):
        return (twin := _found(found[0], a, b)) and (*twin, *found[1:])
    for scale, top in (a.inputs, a.inputs[::-1]) if a.op is ew.mul else ():
        if found := _typed_sigmoid(top, b):
            return scale * found[0], a, *found[1:]
    if found := _typed_sigmoid(None, b):
        return a * found[0], *found[1:]  # a/(1 + exp(u)) is a·σ(−u)
    return _other_share(a, b)


def _typed_sigmoid(top: Node | None, bottom: Node) -> Found:
    """eᵘ/(eᵘ + eᵛ) is σ(u − v), where either exponential may be a plain 1. A `top` of None is 1."""
    if bottom.op is not ew.add:
        return None
    upper = None if top is None else _exponent(top)
    is_second = upper and (second := _exponent(bottom.inputs[1])) and second[0] is upper[0]
    for mine, other in [bottom.inputs[::-1]] if is_second else [bottom.inputs, bottom.inputs[::-1]]:
        lower, twice = _exponent(other), _exponent(mine)
        if top is None and lower and equals(mine, 1):
            return (twin := _found(ew.sigmoid(-lower[0]), bottom)) and (*twin, bottom, *lower[1:])
        if upper and twice and (lower or equals(other, 1)) and (merged := _same(upper[0], twice[0])) is not None:
            logit = upper[0] - lower[0] if lower else upper[0]
            return ew.sigmoid(logit), bottom, *upper[1:], *twice[1:], *(lower or ())[1:], *merged
    return None


def _typed_softmax(top: Node, bottom: Node) -> Found:
    summed = _along_whole_axes(bottom, arrays.sum)
    upper, lower = _exponent(top), summed and _exponent(summed[0].inputs[0])
    if not (summed and upper and lower and top.size) or (merged := _same(upper[0], lower[0])) is None:
        return None
    z, axis, shift = upper[0], summed[0].params["axis"], list[Node]()
    peak = _along_whole_axes(z.inputs[1], arrays.max) if z.op is ew.sub else None
    if peak and peak[0].inputs[0] is z.inputs[0] and set(peak[0].params["axis"]) >= set(axis):
        z, shift = z.inputs[0], [z, *peak]  # subtracting the maximum changes nothing, and would add a kink
    return composites.softmax(z, axis), *summed, *upper[1:], *lower[1:], *merged, *shift


def _along_whole_axes(x: Node, op: Op) -> Found:
    """The reduction, followed by the nodes that reshape it, if `x` is one that lines up with what it reduced."""
    adds_axes = x.op is arrays.index_op and all(part in (None, slice(None)) for part in x.params["key"])
    reduced = x.inputs[0] if x.op is arrays.reshape_op or adds_axes else x
    if reduced.op is not op:
        return None
    kept = reduced_shape(reduced.inputs[0].shape, reduced.params["axis"], keepdims=True)
    return (reduced, x) if (1,) * (len(kept) - x.ndim) + x.shape == kept else None


def _other_share(top: Node, bottom: Node) -> Found:
    """An exponential over a sum of them, however else it is spelled, goes through logs where either is out of range."""
    is_exponential = _exponent(top.inputs[0] if top.op in MOVES else top)
    if not is_exponential or (log := log_form(bottom)) is None or log.traits & UNSURE:
        return None
    upper, limit = log_form(top), 0.95 * math.log(np.finfo(log.dtype).max)
    assert upper is not None
    return (ew.where((abs(upper) < limit) & (abs(log) < limit), ew.div.plain(top, bottom), ew.exp(upper - log)),)


def _exponent(x: Node) -> Found:
    """u, followed by the nodes that spell exp(u), if `x` is that."""
    if x.op is ew.exp or (x.op is ew.power and not x.inputs[0].shape and equals(x.inputs[0], math.e)):
        return x.inputs[-1], x
    return None


def _same(a: Node, b: Node) -> list[Node] | None:
    """If `a` and `b` are one expression typed twice, the nodes that they do not share."""
    pairs, seen = [(a, b)], set[tuple[int, int]]()
    for u, v in pairs:
        if u is v or (id(u), id(v)) in seen:
            continue
        if len(seen) > LONGEST_REPEAT or (type(u.data) is type(v.data) is float and u.data != v.data):
            return None
        seen.add((id(u), id(v)))
        if u.op is None or v.op is None or u.op is ew.alias:
            if not (u.op is v.op is None and u.is_constant and v.is_constant and np.array_equal(u.data, v.data)):
                return None
        elif u.op is not v.op or u.params != v.params or len(u.inputs) != len(v.inputs):
            return None
        pairs.extend(zip(u.inputs, v.inputs, strict=True))
    return [node for pair in pairs if pair[0] is not pair[1] for node in pair]


def _found(twin: Any, *operands: Node) -> Found:
    """The twin, in the shape and dtype that the operands would have given."""
    if twin is None:
        return None
    if any(x.shape not in ((), twin.shape) for x in operands):
        twin = arrays.broadcast_to(twin, np.broadcast_shapes(*(x.shape for x in operands)))
    if operands and twin.dtype == np.float32:
        twin = twin if np.result_type(*samples(operands)) == np.float32 else ew.cast(twin, np.float64)
    return (twin,)
