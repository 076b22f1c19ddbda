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


class Reach(IntEnum):
    """How far from 1 a number can get, for inputs of ordinary size."""

    MODERATE = 0
    TINY = 1
    HUGE = 2  # or tiny


FADING = {ops.sigmoid, ops.sigmoid_slope, ops.softmax_op, ops.softplus, normals.ndtr, normals.erfc}
GROWING = {*EXPONENTIALS, ops.expm1, trigonometry.sinh, ops.prod_op, ops.det_op} - FADING
TAMING = {ops.log, ops.logsumexp_op, ops.log_softmax_op, ops.logabsdet_op, ops.step, *TESTS}


class Magnitudes:
    """The reach of each step. `values` has the graph's own numbers, which may be far from ordinary."""

    def __init__(self, roots: Sequence[Node], values: Mapping[Node, np.ndarray], of_inputs: Reach) -> None:
        self.reaches: dict[Node, Reach] = {}
        for node in walk(roots, lambda x: (*x.inputs, *as_computed(x))):
            self.reaches[node] = Reach.HUGE if _is_extreme(values.get(node, 1.0)) else self._of_node(node, of_inputs)
        self.widest = max(self.reaches.values())

    def _of_node(self, node: Node, of_inputs: Reach) -> Reach:
        if node.dtype.kind != "f" or not ops.is_traced(node):
            return Reach.MODERATE
        if node.op is None:
            return of_inputs
        if node.equivalent is not None:
            return self.reaches[node.equivalent]
        last = node.inputs[-1]
        exponent = math.inf if ops.is_traced(last) else np.max(np.abs(last.raw_value), initial=0)
        return _of_step(node.op, [self.reaches[x] for x in node.inputs], exponent)

    def reach(self, f: Formula) -> Reach:
        if isinstance(f, Symbol):
            is_gradient = f.node not in self.reaches and ops.is_traced(f.node)
            return min(self.widest, Reach.TINY) if is_gradient else self.reaches.get(f.node, Reach.MODERATE)
        if isinstance(f, Call):
            base, n = base_and_exponent(f)
            exponent = math.inf if base is f else abs(float(n))
            return _of_step(f.op, list(map(self.reach, f.args)), exponent)
        return Reach.HUGE if isinstance(f, Number) and _is_extreme(float(f.value)) else Reach.MODERATE

    def in_range(self, f: Formula) -> Formula:
        """Return the formula, spelled so that no part of a product leaves the range where the whole does not."""
        if not isinstance(f, Call):
            return f
        if is_call(f, ops.mul, ops.div):
            scale, powers = _small_powers(f)
            if at_risk := self._at_risk(powers):
                rest = {self.in_range(x): n for x, n in powers.items() if x not in at_risk}
                bases, exponents = tuple(map(self.in_range, at_risk)), tuple(at_risk.values())
                safe = Call(safe_product, bases, np.broadcast_shapes(*(x.shape for x in bases)), {"powers": exponents})
                return broadcast(product(from_factors(scale, rest), safe), f.shape)
            divisors = [x for x, n in powers.items() if self._varies(x) for _ in range(-n)]
            if len(divisors) > 1 or any(self.reach(x) is Reach.HUGE for x in divisors):  # a/b/b, as b² may overflow
                rest = {self.in_range(x): n for x, n in powers.items() if x not in divisors}
                dividend = from_factors(scale, rest)
                return broadcast(reduce(partial(call, ops.div), map(self.in_range, divisors), dividend), f.shape)
        return replace(f, args=tuple(map(self.in_range, f.args)))

    def before_a_sum(self, g: Formula) -> Formula:
        """Return g in one piece, if the single numbers that would move out of a sum keep its terms in range."""
        at_risk = self._at_risk(_small_powers(g)[1])
        in_arrays = sum(abs(n) for x, n in at_risk.items() if x.shape)
        return self.in_range(g) if in_arrays > 1 and not all(x.shape for x in at_risk) else g

    def needs_safe_product(self, f: Formula) -> bool:
        return any(self._at_risk(_small_powers(x)[1]) for x in f.parts() if is_call(x, ops.mul, ops.div))

    def _at_risk(self, powers: Powers) -> Powers:
        """Return the factors of which some could leave the range together, while the others bring it back."""
        varying = {x: n for x, n in powers.items() if self._varies(x)}
        numbers = {x: n for x, n in powers.items() if isinstance(x, Number) and x.value not in NAMED_NUMBERS}
        is_high_below = sum(-n for n in varying.values() if n < 0) > MOST_FACTORS
        is_high_above = sum(n >= MOST_FACTORS for n in varying.values()) > 1
        if is_high_below or is_high_above or (numbers and sum(map(abs, powers.values())) > 2):
            return numbers | varying
        far = {x: n for x, n in powers.items() if self.reach(x) or n > MOST_IN_A_TERM}
        can_be_huge = any(n < 0 or self.reach(x) is not Reach.TINY for x, n in far.items())
        return far if can_be_huge and len(far) > 1 and sum(map(abs, far.values())) > 2 else {}

    def _varies(self, x: Formula) -> bool:
        return bool(self.reach(x)) or not all(isinstance(part, Number | Count | Call) for part in x.parts())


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


def _of_step(op: Op, inputs: Sequence[Reach], exponent: float) -> Reach:
    """Return the reach of a result. The `exponent` is the size of a power's, and infinite if that is unknown."""
    if op in GROWING or (op is ops.div and inputs[1]) or (op in POWERS and (inputs[0] or exponent > MOST_IN_A_TERM)):
        return Reach.HUGE
    if op in FADING:
        return max(Reach.TINY, *inputs) if op is ops.softplus else Reach.TINY
    return Reach.MODERATE if op in TAMING else max(inputs, default=Reach.MODERATE)


def _is_extreme(value: np.ndarray | float) -> bool:
    size = np.abs(np.asarray(value, float))
    return bool(np.any((size > MOST_MODERATE) & (size < np.inf)) or 0 < np.max(size, initial=0) < 1 / MOST_MODERATE)
