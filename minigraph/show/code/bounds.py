"""Bounds on a printed formula, as products of factors whose sizes the code can look up when it runs."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import add, or_
from typing import NamedTuple

from ... import ops
from ...ops.math import trigonometry
from ...stable.overflow_risk import MOST_FACTORS, POWERS
from ..formula.algebra import base_and_exponent, without_broadcast
from ..formula.tree import ONE, Call, Count, Formula, Number, Ones, Symbol, call, is_call
from ..outline.cuts import MAX_REPEATED
from .forward import Forward
from .magnitudes import FADING, GROWING
from .printing import as_float, is_truth, python, safe_product

Factors = Counter[Formula]  # each stands for its largest entry, or for 1 if that is more

UNKNOWN = Symbol("unknown", ops.placeholder((), ops.FLOAT64))  # a factor that the code cannot look up

PRODUCTS = {ops.mul, ops.chain_mul, *ops.BY_DATA, ops.matmul, ops.outer_op}
SUMS = {ops.add, ops.sub, ops.neg, ops.abs, ops.where, ops.masked, ops.maximum, ops.minimum, ops.relu, ops.mean_op}
SUMS |= {ops.identity, ops.alias, ops.detach, as_float, *ops.CASTS.values()}
BOUNDED = {*FADING, ops.tanh, ops.tanh_slope, ops.sin, ops.cos, ops.sign, ops.step} - {ops.softplus}
DECAYING = {*GROWING, *POWERS} - {trigonometry.sinh, trigonometry.cosh, ops.expm1}


class Bound(NamedTuple):
    size: Factors  # whose product the formula does not exceed, but for the lengths of its sums
    gain: Factors | None = None  # what multiplies an underflow within it. None says that there can be none


class Bounds:
    """The bounds in a backward pass, or in one round of it. `lines` has those of the gradients that have names."""

    def __init__(self, forward: Forward) -> None:
        self.is_in_loop = forward.depth > 0
        self.in_forward = {python(f) for f in forward.formulas.values() if isinstance(f, Call)}
        self.lines: dict[str, Bound] = {}
        self.may_hide_overflow = False  # as 1/x or tanh would, of a product that has been regrouped

    def is_line(self, f: Formula) -> bool:
        return isinstance(f, Symbol) and f.name in self.lines

    def of(self, f: Formula) -> Bound:
        if isinstance(f, Symbol) and f.name in self.lines:
            size, gain = self.lines[f.name]
            return Bound(Counter([f]) if self.is_in_loop or UNKNOWN in size else size, gain)
        if is_call(f, ops.CASTS[ops.FLOAT32]) or (isinstance(f, Symbol) and f.node.dtype == ops.FLOAT32):
            return Bound(Counter([UNKNOWN]), Counter([UNKNOWN]))  # the limits are those of float64
        if _is_near_one(f) or is_truth(f) or (isinstance(f, Symbol) and f.node.op in BOUNDED):
            return Bound(Counter())
        if not isinstance(f, Call):
            return Bound(Counter([f]))
        size, gain = self._of_call(f)
        return Bound(size, None if gain is None or self._is_numpys_own(f) else gain)

    def _is_numpys_own(self, f: Formula) -> bool:
        """Return whether the function computes the same, so that an underflow in it is part of what it means."""
        return python(f) in self.in_forward

    def _of_call(self, f: Call) -> Bound:
        base, n = base_and_exponent(f)
        if f.op in SUMS or f.op.facts.linear:
            return self._of_sum(f)
        if f.op in PRODUCTS or (isinstance(f.op, ops.Composite) and self._holds_gradient(f)):
            return self._of_product(f.args)
        if f.op is ops.square or (base is not f and n in range(2, MOST_FACTORS + 1)):
            factors = [self.of(f.args[0])] * (2 if f.op is ops.square else int(n))
            size, gain = _bound_of_product(factors, can_underflow=False)
            return Bound(size, gain or Counter())  # a power is one step
        if f.op is ops.solve_op:
            return self._of_product([Call(ops.inv_op, f.args[:1], f.args[0].shape), f.args[1]])
        if f.op is ops.div:
            return self._of_quotient(f)
        return self._of_safe_product(f) if f.op is safe_product else self._of_function(f)

    def _of_sum(self, f: Call) -> Bound:
        size, gain = bound_of_sum(list(map(self.of, f.args[1:] if f.op is ops.where else f.args)))
        if f.op in (ops.add, ops.sub) and not gain and any(isinstance(x, Number) for x in f.args):
            gain = None  # beside a number, what is lost is below the last digit
        is_short = f.size <= MAX_REPEATED and not self._holds_gradient(f)  # such as x - mu
        return Bound(self._itself(f) if len(size) > 1 and is_short else size, gain)

    def _of_product(self, factors: Sequence[Formula]) -> Bound:
        can_underflow = sum(not _is_near_one(x) and not is_truth(x) for x in factors) > 1
        return _bound_of_product(list(map(self.of, factors)), can_underflow)

    def _of_quotient(self, f: Call) -> Bound:
        """Return the bound for a/b. In a/b/b the steps all go one way, so they count as one."""
        (dividend, divisor), count = f.args, 1
        while is_call(dividend, ops.div) and dividend.args[1] == divisor:
            dividend, count = dividend.args[0], count + 1
        reciprocal = _bound_of_product([self._of_reciprocal(divisor)] * count, can_underflow=False)
        is_scaling = _is_near_one(divisor) or (_is_near_one(dividend) and count == 1)
        return _bound_of_product([self.of(dividend), reciprocal], can_underflow=not is_scaling)

    def _of_reciprocal(self, f: Formula) -> Bound:
        if _is_near_one(f):
            return Bound(Counter())
        self.may_hide_overflow |= self._has_own_product(f)
        size, gain = self._itself(call(ops.div, ONE, f)), self.of(f).gain
        return Bound(size, None if gain is None else gain + size + size)

    def _of_safe_product(self, f: Call) -> Bound:
        """Return the bound for a product of which only the result can underflow."""
        factors = []
        for x, n in zip(f.args, f.options["powers"], strict=True):
            factors += [self.of(x) if n > 0 else self._of_reciprocal(x)] * abs(n)
        size, gain = _bound_of_product(factors, can_underflow=False)
        return Bound(size if self._holds_gradient(f) else self._itself(f), gain or Counter())

    def _of_function(self, f: Call) -> Bound:
        """Return the bound for a function. Its slope is about its size, or the square of that for a matrix."""
        self.may_hide_overflow |= not self._holds_gradient(f) and any(map(self._has_own_product, f.args))
        size = Counter[Formula]() if f.op in BOUNDED else self._itself(f)
        gain = _bound_of_product(list(map(self.of, f.args)), can_underflow=False).gain
        is_elementwise = isinstance(f.op, ops.Elementwise)
        if gain is None:
            can_underflow = f.op in DECAYING or not (is_elementwise or f.op in BOUNDED)
            return Bound(size, size if UNKNOWN in size else Counter() if can_underflow else None)
        if f.op.facts.domain or f.op in (*POWERS, trigonometry.cbrt):  # which are steep at 0
            gain = gain + self._itself(call(ops.div, ONE, f.args[0]))
        return Bound(size, gain + size if is_elementwise else gain + size + size)

    def _has_own_product(self, f: Formula) -> bool:
        """Return whether the formula multiplies in a way that the function does not."""
        if not isinstance(f, Call) or _is_near_one(f) or self._is_numpys_own(f):
            return False
        multiplies = f.op in (*PRODUCTS, ops.div) and not any(map(_is_near_one, f.args))
        return multiplies or f.op in (*POWERS, ops.square, safe_product) or any(map(self._has_own_product, f.args))

    def _itself(self, f: Formula) -> Factors:
        return Counter([UNKNOWN if self._holds_gradient(f) else without_broadcast(f)])

    def _holds_gradient(self, f: Formula) -> bool:
        return any(map(self.is_line, f.parts()))


def _is_near_one(f: Formula) -> bool:
    """Return whether it is a count, or a constant that is too near 1 to matter."""
    f = without_broadcast(f)
    if isinstance(f, Number):
        return not f.value or 1e-6 < abs(float(f.value)) < 1e6
    if isinstance(f, Call):
        return f.op not in DECAYING and all(map(_is_near_one, f.args))
    return isinstance(f, Count | Ones)


def bound_of_sum(terms: Sequence[Bound]) -> Bound:
    gains = [x.gain for x in terms if x.gain is not None]
    return Bound(reduce(or_, (x.size for x in terms), Counter()), reduce(or_, gains) if gains else None)


def _bound_of_product(factors: Sequence[Bound], can_underflow: bool) -> Bound:
    """Return the bound for a product. An underflow in one factor is multiplied by all the others."""
    size = reduce(add, (x.size for x in factors), Counter[Formula]())
    gains = [x.gain + (size - x.size) for x in factors if x.gain is not None]
    if can_underflow:
        gains.append(size if len(factors) > 2 else Counter())
    return Bound(size, reduce(or_, gains) if gains else None)
