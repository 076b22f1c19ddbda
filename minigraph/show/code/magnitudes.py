"""Products of factors that can be huge or tiny. As printed, sinh(x)²/cosh(x)² would be ∞/∞ at x = 400."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import partial, reduce

import numpy as np

from ... import ops
from ...core import Op, as_computed, walk
from ...ops import Node
from ...ops.math import trigonometry
from ...ops.special import normals
from ...stable.overflow_risk import EXPONENTIALS, MOST_FACTORS, MOST_IN_A_TERM, POWERS
from ..formula.algebra import Coefficient, Powers, base_and_exponent, broadcast, factors, from_factors, product
from ..formula.tree import (
    MOST_MODERATE,
    NAMED_NUMBERS,
    TESTS,
    Call,
    Count,
    Formula,
    Number,
    Symbol,
    call,
    is_call,
    number,
)
from .printing import safe_product

MOST_WHOLE_POWER = 1000  # that the printed `safe_product` can take of a mantissa


class Magnitude(IntEnum):
    """How far from 1 a number can get, for inputs of ordinary size."""

    MODERATE = 0
    TINY = 1
    HUGE = 2  # or tiny


FADING = {ops.sigmoid, ops.sigmoid_slope, ops.tanh_slope, ops.softmax_op, ops.softplus, normals.ndtr, normals.erfc}
GROWING = {*EXPONENTIALS, ops.expm1, trigonometry.sinh, ops.prod_op, ops.det_op} - FADING
TAMING = {ops.log, ops.logsumexp_op, ops.log_softmax_op, ops.logabsdet_op, ops.step, *TESTS}


class Magnitudes:
    """The magnitude of each step. `values` has the graph's own numbers, which may be far from ordinary."""

    def __init__(self, roots: Sequence[Node], values: Mapping[Node, np.ndarray], of_inputs: Magnitude) -> None:
        self.of_steps: dict[Node, Magnitude] = {}
        for node in walk(roots, lambda x: (*x.inputs, *as_computed(x))):
            self.of_steps[node] = (
                Magnitude.HUGE if _is_extreme(values.get(node, 1.0)) else self._of_node(node, of_inputs)
            )
        self.widest = max(self.of_steps.values())

    def _of_node(self, node: Node, of_inputs: Magnitude) -> Magnitude:
        if node.dtype.kind != "f" or not ops.is_traced(node):
            return Magnitude.MODERATE
        if node.op is None:
            return of_inputs
        if node.equivalent is not None:
            return self.of_steps[node.equivalent]
        last = node.inputs[-1]
        exponent = math.inf if ops.is_traced(last) else np.max(np.abs(last.raw_value), initial=0)
        return _of_step(node.op, [self.of_steps[x] for x in node.inputs], exponent)

    def magnitude(self, f: Formula) -> Magnitude:
        if isinstance(f, Symbol):
            is_gradient = f.node not in self.of_steps and ops.is_traced(f.node)
            return min(self.widest, Magnitude.TINY) if is_gradient else self.of_steps.get(f.node, Magnitude.MODERATE)
        if isinstance(f, Call):
            base, n = base_and_exponent(f)
            exponent = math.inf if base is f else abs(float(n))
            return _of_step(f.op, list(map(self.magnitude, f.args)), exponent)
        return Magnitude.HUGE if isinstance(f, Number) and _is_extreme(float(f.value)) else Magnitude.MODERATE

    def in_range(self, f: Formula) -> Formula:
        """Return the formula, spelled so that no part of a product leaves the range where the whole does not."""
        if not isinstance(f, Call):
            return f
        if is_call(f, ops.mul, ops.div):
            scale, powers = _small_powers(f)
            if at_risk := self._at_risk(scale, powers):
                return self._with_safe_product(f, at_risk)
            divisors = [x for x, n in powers.items() if self._varies(x) for _ in range(-n)]
            may_overflow = len(divisors) > 1 or Magnitude.HUGE in map(self.magnitude, divisors)
            if may_overflow and len(divisors) <= MOST_FACTORS:  # a/b/b. A higher power has no other factor beside it
                dividend = from_factors(scale, {self.in_range(x): n for x, n in powers.items() if x not in divisors})
                return broadcast(reduce(partial(call, ops.div), map(self.in_range, divisors), dividend), f.shape)
        return replace(f, args=tuple(map(self.in_range, f.args)))

    def before_a_sum(self, g: Formula) -> Formula:
        """Return g, as one piece if need be. Otherwise Σ(eˣ/s)² becomes Σ(eˣ)²/s², in which the sum overflows."""
        far = {x: n for x, n in _small_powers(g)[1].items() if self.is_far(x)}
        arrays = {x: n for x, n in far.items() if x.shape}
        return self._with_safe_product(g, far) if _degree(arrays) > 1 and arrays != far and self._can_grow(far) else g

    def _with_safe_product(self, f: Formula, chosen: Powers) -> Formula:
        scale, powers = _small_powers(f)
        rest = {self.in_range(x): n for x, n in powers.items() if x not in chosen}
        bases = tuple(map(self.in_range, chosen))
        shape = np.broadcast_shapes(*(x.shape for x in bases))
        safe = Call(safe_product, bases, shape, {"powers": tuple(chosen.values())})
        return broadcast(product(from_factors(scale, rest), safe), f.shape)

    def needs_safe_product(self, f: Formula) -> bool:
        return any(self._at_risk(*_small_powers(x)) for x in f.parts() if is_call(x, ops.mul, ops.div))

    def is_huge(self, node: Node) -> bool:
        return self.of_steps.get(node) is Magnitude.HUGE

    def may_underflow(self, node: Node, terms: Sequence[Formula]) -> bool:
        """Return whether a term of a huge step's gradient is likely to underflow, as 1/cosh² does."""
        return self.is_huge(node) and any(self._far_factors(term) > 1 for term in terms)

    def _far_factors(self, f: Formula) -> int:
        """Return how many factors that are far from 1 one term of the formula can have."""
        if not self.is_far(f):
            return 0
        if is_call(f, ops.mul, ops.div, ops.square, *POWERS) and (powers := _small_powers(f)[1]) != {f: 1}:
            return sum(self._far_factors(x) if n == 1 else abs(n) * self.is_far(x) for x, n in powers.items())
        if not isinstance(f, Call):
            return 1
        if f.op is safe_product:
            return sum(map(abs, f.options["powers"]))
        if f.op.facts.linear or f.op in (ops.add, ops.sub, ops.neg, ops.where):
            return max(self._far_factors(x) for x in f.args)
        return sum(self._far_factors(x) for x in f.args) if f.op is ops.matmul else 1

    def _at_risk(self, scale: Coefficient, powers: Powers) -> Powers:
        """Return the factors of which some could leave the range together, while the others bring it back."""
        numbers = _extreme_numbers(powers)
        operands = _degree(powers) + (bool(numbers) and abs(scale) != 1)  # Python's 1e20 * 1e300 overflows in silence
        if len(powers) < 2 or operands < 3:  # which is one operation
            return {}
        varying = {x: n for x, n in powers.items() if self._varies(x)}
        has_high_powers = sum(n >= MOST_FACTORS for n in varying.values()) > 1
        if numbers or has_high_powers or _degree(_below(varying)) > MOST_FACTORS:  # 1e-200·x·y, a⁶·b⁶, a/b⁶
            return numbers | varying
        far = {x: n for x, n in powers.items() if self.is_far(x) or n > MOST_IN_A_TERM}
        below = _below(far)
        moves_one_way = len(below) == 1 and _degree(far) - _degree(below) <= 1  # eˣ/eʸ/eʸ
        return far if len(far) > 1 and _degree(far) > 2 and self._can_grow(far) and not moves_one_way else {}

    def _can_grow(self, powers: Powers) -> bool:
        """Return whether any factor can be large, as none is in σ(a)·σ(b)·σ(c)."""
        return any(n < 0 or self.magnitude(x) is not Magnitude.TINY for x, n in powers.items())

    def is_far(self, f: Formula) -> bool:
        return self.magnitude(f) > Magnitude.MODERATE

    def _varies(self, x: Formula) -> bool:
        return self.is_far(x) or not all(isinstance(part, Number | Count | Call) for part in x.parts())


def _degree(powers: Powers) -> int:
    return sum(map(abs, powers.values()))


def _extreme_numbers(powers: Powers) -> Powers:
    """Return the numbers that are too far from 1 to have joined the product's coefficient."""
    return {x: n for x, n in powers.items() if isinstance(x, Number) and x.value not in NAMED_NUMBERS}


def _below(powers: Powers) -> Powers:
    return {x: n for x, n in powers.items() if n < 0}


def _small_powers(f: Formula) -> tuple[Coefficient, Powers]:
    """Return the factors, with x⁻¹·⁵ as the first powers of 1/x and 1/√x, each of which fits if x does."""
    scale, powers = factors(f)
    found = Counter[Formula]()
    for factor, n in powers.items():
        x, exponent = base_and_exponent(factor)
        size, sign = abs(float(exponent)), n if exponent > 0 else -n
        if not 1 < size <= MOST_WHOLE_POWER:
            found[factor] += n
            continue
        found[x] += sign * int(size)
        if size % 1:
            found[call(ops.power, x, number(size % 1))] += sign
    return scale, found


def _of_step(op: Op, inputs: Sequence[Magnitude], exponent: float) -> Magnitude:
    """Return the magnitude of a result. The `exponent` is the size of a power's, and infinite if that is unknown."""
    divides_by_far = op is ops.div and inputs[1] > Magnitude.MODERATE
    is_far_power = op in POWERS and (inputs[0] > Magnitude.MODERATE or exponent > MOST_IN_A_TERM)
    if op in GROWING or divides_by_far or is_far_power:
        return Magnitude.HUGE
    if op in FADING:
        return max(Magnitude.TINY, *inputs) if op is ops.softplus else Magnitude.TINY
    return Magnitude.MODERATE if op in TAMING else max(inputs, default=Magnitude.MODERATE)


def _is_extreme(value: np.ndarray | float) -> bool:
    size = np.abs(np.asarray(value, float))
    return bool(np.any((size > MOST_MODERATE) & (size < np.inf)) or 0 < np.max(size, initial=0) < 1 / MOST_MODERATE)
