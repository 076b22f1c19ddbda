"""Products of factors that can be huge or tiny. As printed, sinh(x)²/cosh(x)² would be ∞/∞ at x = 400."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from ... import ops
from ...core import Op, as_computed, walk
from ...ops import Node
from ...ops.math import trigonometry
from ...ops.special import normals
from ...stable.overflow_risk import EXPONENTIALS, MOST_IN_A_TERM, POWERS
from ..formula.algebra import base_and_exponent, broadcast, factors, from_factors, product
from ..formula.tree import MOST_MODERATE, Call, Formula, Number, Symbol, call, is_call, number
from .printing import safe_product

MOST_WHOLE_POWER = 1000  # that the printed `safe_product` can take of a mantissa


class Reach(IntEnum):
    """How far from 1 a number can get, for inputs of ordinary size."""

    MODERATE = 0
    TINY = 1
    HUGE = 2  # or tiny


FADING = {ops.sigmoid, ops.sigmoid_slope, ops.softmax_op, ops.softplus, normals.ndtr, normals.erfc}
GROWING = {*EXPONENTIALS, ops.expm1, trigonometry.sinh, ops.prod_op, ops.det_op} - FADING
TAMING = {ops.log, ops.logsumexp_op, ops.log_softmax_op, ops.logabsdet_op, ops.step}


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
        far = self._far_powers(f) if is_call(f, ops.mul, ops.div) else {}
        scale, powers = factors(f)
        if self._needs_safe_product(far):
            moderate = {self.in_range(x): n for x, n in powers.items() if not self.reach(x)}
            shape = np.broadcast_shapes(*(x.shape for x in far))
            safe = Call(safe_product, tuple(map(self.in_range, far)), shape, {"powers": tuple(far.values())})
            return broadcast(product(from_factors(scale, moderate), safe), f.shape)
        if f.op is ops.div and is_call(f.args[1], ops.mul):  # a/(2·eˣ) is a/2/eˣ, since 2·eˣ may overflow
            for x in (x for x in far if powers.get(x) == -1 and self.reach(x) is Reach.HUGE):
                return call(ops.div, self.in_range(product(f, x)), self.in_range(x))
        return replace(f, args=tuple(map(self.in_range, f.args)))

    def before_a_sum(self, g: Formula) -> Formula:
        """Return g in one piece, if the single numbers that would move out of a sum keep its terms in range."""
        powers = self._far_powers(g)
        in_arrays = sum(abs(n) for x, n in powers.items() if x.shape)
        return self.in_range(g) if in_arrays > 1 and not all(x.shape for x in powers) else g

    def _needs_safe_product(self, far: Mapping[Formula, int]) -> bool:
        """Return whether so many factors are far from 1 that two could leave the range, and a third come back."""
        count = sum(map(abs, far.values()))
        can_be_huge = any(n < 0 or self.reach(x) is Reach.HUGE for x, n in far.items())
        return len(far) > 1 and count > 2 and can_be_huge

    def _far_powers(self, f: Formula) -> dict[Formula, int]:
        """Return the factors that are not moderate. x⁻¹·⁵ counts as x⁻¹ and x⁻⁰·⁵, since each of those fits."""
        found = Counter[Formula]()
        for factor, n in factors(f)[1].items():
            x, exponent = base_and_exponent(factor)
            if self.reach(x) and 1 < abs(exponent) <= MOST_WHOLE_POWER:
                found[x] += int(exponent) * n
                if rest := exponent - int(exponent):
                    found[call(ops.power, x, number(rest))] += n
            elif self.reach(factor):
                found[factor] += n
        return found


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
