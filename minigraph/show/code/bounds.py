"""Bounds on a printed formula, as products of factors whose sizes the code can look up when it runs."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import add, or_
from typing import NamedTuple

import numpy as np

from ... import ops
from ...ops.linalg.determinants import cofactors_op
from ...ops.linalg.from_scipy import all_pole_op, expm_op
from ...ops.math import trigonometry
from ...ops.special.gammas import digamma_rise
from ...ops.special.normals import inverse_mills
from ...ops.special.tails import gamma_log_density
from ...stable.overflow_risk import MOST_FACTORS, POWERS
from ..formula.algebra import base_and_exponent, without_broadcast
from ..formula.tree import (
    ONE,
    Call,
    Count,
    Formula,
    Number,
    Ones,
    Symbol,
    Value,
    call,
    evaluate_formula,
    is_call,
    is_fixed,
)
from ..outline.cuts import MAX_REPEATED
from .forward import Forward
from .magnitudes import FADING, GROWING
from .printing import as_float, balance, is_truth, python, safe_product

Factors = Counter[Formula]  # each stands for its largest entry, or for 1 if that is more

# In a gain, this marks an underflow that NumPy may not report, as in LAPACK or in a thread of BLAS.
UNREPORTED = Symbol("unreported", ops.placeholder((), ops.FLOAT64))
MODERATE = 1e6  # a constant between this and its reciprocal matters only if there are many

PRODUCTS = {ops.mul, ops.chain_mul, *ops.BY_DATA, ops.matmul, ops.outer_op}
NO_LARGER_THAN_INPUTS = {
    *(ops.add, ops.sub, ops.neg, ops.abs, ops.where, ops.masked, ops.maximum, ops.minimum, ops.relu, ops.mean_op),
    *(ops.identity, ops.alias, ops.detach, as_float, balance, *ops.CASTS.values()),
}
# A step back through these multiplies by what no formula shows, so the gradient is nudged before it.
OPAQUE = {all_pole_op, expm_op, cofactors_op}
BOUNDED = {*FADING, ops.tanh, ops.sin, ops.cos, ops.sign, ops.step} - {ops.softplus}
DECAYING = {*GROWING, *POWERS, *FADING} - {trigonometry.sinh, trigonometry.cosh, ops.expm1}
# These slopes fade to 0 in the forward pass, before any guard, or as the reciprocal of what overflows.
FADES_UNSEEN = {ops.sigmoid, ops.sigmoid_slope, ops.softmax_op, ops.tanh_slope, inverse_mills}


class Bound(NamedTuple):
    """A formula is at most the product of `size`, but for the lengths of its sums.

    `gain` is what multiplies an underflow in it. That is empty if nothing does so far, and None if there can be none.
    """

    size: Factors
    gain: Factors | None = None


class Bounds:
    """The bounds in a backward pass, or in one round of it. `lines` has those of the gradients that have names."""

    def __init__(self, forward: Forward) -> None:
        self.is_in_loop = forward.depth > 0
        self.in_forward = {python(f) for node in forward.steps if isinstance(f := forward.formulas.get(node), Call)}
        self.lines: dict[str, Bound] = {}
        self.changed_in_loops: set[str] = set()  # the lines whose size only they themselves can tell
        self.may_hide_overflow = False  # as 1/x or tanh would, of a product that has been regrouped

    def of(self, f: Formula) -> Bound:
        if isinstance(f, Symbol) and f.name in self.lines:
            size, gain = self.lines[f.name]
            return Bound(Counter([f]) if self.is_in_loop or f.name in self.changed_in_loops else size, gain)
        if (constant := _constant_size(f)) is not None:
            return Bound(Counter([Number(constant)] if 1 < constant < math.inf else []))
        if is_truth(f):
            return Bound(Counter())
        if isinstance(f, Symbol):
            return _bound_of_name(f)
        if isinstance(f, Value):
            return self.of(Number(float(np.max(np.abs(f.data), initial=0, where=np.isfinite(f.data)))))
        if not isinstance(f, Call):
            return Bound(Counter([f]))
        size, gain = self._of_call(f)
        if gain is not None and self._is_in_forward_pass(f):
            gain = None
        if f.op in FADES_UNSEEN:
            gain = Counter[Formula]([UNREPORTED]) | (gain or Counter())
        return Bound(size, gain)

    def holds_gradient(self, f: Formula) -> bool:
        return any(isinstance(x, Symbol) and x.name in self.lines for x in f.parts())

    def _is_in_forward_pass(self, f: Formula) -> bool:
        """Return whether the function computes the same, so that an underflow in it is part of what it means."""
        return python(f) in self.in_forward

    def _of_call(self, f: Call) -> Bound:
        base, n = base_and_exponent(f)
        if f.op in NO_LARGER_THAN_INPUTS or f.op.facts.linear:
            return self._of_sum(f)
        if f.op in PRODUCTS:
            return self._of_product(f.args, is_reported=f.op is not ops.matmul)
        if isinstance(f.op, ops.Composite) and self.holds_gradient(f):  # such as einsum, and linear in each input
            return self._of_product(f.args, is_reported=False)
        if f.op is ops.solve_op:
            return self._of_product([Call(ops.inv_op, f.args[:1], f.args[0].shape), f.args[1]], is_reported=False)
        if f.op is ops.square or (base is not f and n in range(2, MOST_FACTORS + 1)):
            size, gain = _bound_of_product([self.of(f.args[0])] * (2 if f.op is ops.square else int(n)))
            return Bound(size, gain or Counter())
        if f.op is ops.div:
            return self._of_quotient(f)
        return self._of_safe_product(f) if f.op is safe_product else self._of_function(f)

    def _of_sum(self, f: Call) -> Bound:
        size, gain = bound_of_sum(list(map(self.of, f.args[1:] if f.op is ops.where else f.args)))
        if f.op in (ops.add, ops.sub) and not to_look_up(gain) and any(isinstance(x, Number) for x in f.args):
            gain = None  # beside a number, what is lost is below the last digit
        is_short = f.size <= MAX_REPEATED and not self.holds_gradient(f)  # such as x - mu
        is_one_factor = len(to_look_up(size)) > 1 and (is_short or self._is_in_forward_pass(f))
        return Bound(Counter([f]) if is_one_factor else size, gain)

    def _of_product(self, factors: Sequence[Formula], is_reported: bool = True) -> Bound:
        size, gain = _bound_of_product(list(map(self.of, factors)))
        varying = [x for x in factors if _constant_size(x) is None and not is_truth(x)]
        least = min((_constant_size(x) or 1 for x in factors), default=1)
        # A gradient may be halved again and again, but any other number is only scaled.
        shrinks = least < (1 if any(map(self.holds_gradient, varying)) else 1 / MODERATE)
        if len(varying) < 2 and not shrinks:
            return Bound(size, gain)
        if len(varying) == 1 and not varying[0].shape and self.holds_gradient(varying[0]):
            is_reported = False  # as it may be one of Python's numbers
        own = (size if len(factors) > 2 else Counter()) + Counter([] if is_reported else [UNREPORTED])
        return Bound(size, (gain or Counter()) | own)

    def _of_quotient(self, f: Call) -> Bound:
        """Return the bound for a/b. In a/b/b the steps all go one way, so they count as one."""
        (dividend, divisor), count = f.args, 1
        if constant := _constant_size(divisor):
            return self._of_product([dividend, Number(1 / constant if is_fixed(divisor) else 0.5)])  # a count shrinks
        while is_call(dividend, ops.div) and dividend.args[1] == divisor:
            dividend, count = dividend.args[0], count + 1
        size, gain = _bound_of_product([self.of(dividend), *[self._of_reciprocal(divisor)] * count])
        is_reciprocal = count == 1 and (_constant_size(dividend) or 0) > 1 / MODERATE
        return Bound(size, gain if is_reciprocal else gain or Counter())

    def _of_reciprocal(self, f: Formula) -> Bound:
        if is_fixed(f):
            return self.of(call(ops.div, ONE, f))
        self.may_hide_overflow |= self._has_own_product(f)
        size, gain = Counter[Formula]([call(ops.div, ONE, without_broadcast(f))]), self.of(f).gain
        return Bound(size, None if gain is None else gain + size + size)

    def _of_safe_product(self, f: Call) -> Bound:
        """Return the bound for a product of which only the result can underflow."""
        factors = []
        for x, n in zip(f.args, f.options["powers"], strict=True):
            factors += [self.of(x) if n > 0 else self._of_reciprocal(x)] * abs(n)
        size, gain = _bound_of_product(factors)
        return Bound(size if self.holds_gradient(f) else Counter([f]), gain or Counter())

    def _of_function(self, f: Call) -> Bound:
        """Return the bound for a function. Its slope is about its size, or the square of that for a matrix."""
        self.may_hide_overflow |= not self.holds_gradient(f) and any(map(self._has_own_product, f.args))
        size = Counter[Formula]([] if f.op in BOUNDED else [f])
        gain = _bound_of_product(list(map(self.of, f.args))).gain
        if not isinstance(f.op, ops.Elementwise) and f.op not in (*BOUNDED, digamma_rise, gamma_log_density):
            return Bound(size, Counter[Formula]([UNREPORTED]) + (Counter() if gain is None else gain + size + size))
        if gain is None:
            return Bound(size, Counter() if f.op in DECAYING else None)
        if f.op.facts.domain or f.op in (*POWERS, trigonometry.cbrt):  # which are steep at 0
            gain = gain + Counter([call(ops.div, ONE, f.args[0])])
        return Bound(size, gain + size)

    def _has_own_product(self, f: Formula) -> bool:
        """Return whether the formula multiplies in a way that the function does not."""
        if not isinstance(f, Call) or _constant_size(f) is not None or self._is_in_forward_pass(f):
            return False
        multiplies = f.op in (*PRODUCTS, ops.div) and not any(map(_is_moderate_constant, f.args))
        return multiplies or f.op in (*POWERS, ops.square, safe_product) or any(map(self._has_own_product, f.args))


def to_look_up(factors: Factors | None) -> list[Formula]:
    """Return the factors, with the constants as one, which is left out if it is moderate."""
    every = [x for x in (factors or Counter()).elements() if x is not UNREPORTED]
    constant = min(math.prod(float(x.value) for x in every if isinstance(x, Number)), sys.float_info.max)
    return [x for x in every if not isinstance(x, Number)] + ([Number(constant)] if constant > MODERATE else [])


def _constant_size(f: Formula) -> float | None:
    """Return the size of a formula that is made of numbers. A count, as in a mean, is the length of a sum, and so 1."""
    f = without_broadcast(f)
    if any(is_call(x, safe_product) for x in f.parts()):  # which may underflow
        return None
    if is_fixed(f):
        return abs(float(evaluate_formula(f).value))
    return 1.0 if all(isinstance(x, Number | Count | Ones | Call) for x in f.parts()) else None


def _bound_of_name(f: Symbol) -> Bound:
    """Return the bound for an argument or a step of the forward pass. A sigmoid or softmax may be typed out."""
    function = ops.notes_of(f.node).spells_out
    op = f.node.op if function is None else function.op
    return Bound(Counter([] if op in BOUNDED else [f]), Counter([UNREPORTED]) if op in FADES_UNSEEN else None)


def _is_moderate_constant(f: Formula) -> bool:
    return 1 / MODERATE < (_constant_size(f) or 0) < MODERATE


def bound_of_sum(terms: Sequence[Bound]) -> Bound:
    gains = [x.gain for x in terms if x.gain is not None]
    return Bound(reduce(or_, (x.size for x in terms), Counter()), reduce(or_, gains) if gains else None)


def _bound_of_product(factors: Sequence[Bound]) -> Bound:
    """Return the bound for a product, but for its own underflow. One in a factor is multiplied by all the others."""
    size = reduce(add, (x.size for x in factors), Counter[Formula]())
    gains = [x.gain + (size - x.size) for x in factors if x.gain is not None]
    return Bound(size, reduce(or_, gains) if gains else None)
