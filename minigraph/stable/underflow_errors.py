"""Estimate what a backward pass has lost to underflow. Even a wide one may, as no range is enough for every product.

A step that underflows loses at most the smallest float, and later steps multiply that error as they do the gradient.
So one more sweep carries errors back, and every step adds its own.

In c·x² at 0, the error of the gradient is multiplied by x, and vanishes. That of the second derivative does not. So a
gradient that is a graph ends in the op `with_error`, which keeps the graph of its error. An outer `grad` that meets
that op starts again with a checked pass, and its own sweep of errors goes on into that graph.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Elementwise, Op, readonly_copy
from ..ops import Node
from ..ops.base.scope import SCOPE
from ..ops.math.elementwise import with_error
from .faults import Gradients
from .masks import Masked, Unmasked, live_in_both, map_cotangent, zero_unused
from .users_rules import error_step_through_rule, has_users_rule
from .wide import times

Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]

PICK_OR_ADD = {ops.add, ops.sub, ops.neg, ops.alias, ops.where, ops.masked}
NOISE = 1e-4  # small, as a long loop raises it to a high power
LONGEST_STORED = 2**22  # a longer axis may be the rows of a Dask array, which no constant could match
# What an entry of a higher derivative may lose beside a far larger one. Any less would refuse Hessians in SI units.
NEGLIGIBLE: dict[np.dtype, float] = {ops.FLOAT64: 1e-240, ops.FLOAT32: 1e-30}


class ErrorEstimate(NamedTuple):
    """The sweep of the errors that belong to a pass with this loss scale, which is 1 unless it is wide."""

    scale: Any
    unit: Any  # what stands for the error of one underflow. A tiny one leaves room for the factors to come
    is_higher_order: bool  # the steps include those of a gradient that underflowed

    @classmethod
    def of(cls, scale: Any, steps: Sequence[Node]) -> "ErrorEstimate":
        """Return the estimate for these steps.

        Errors start `room` times smaller than 1, to leave room for large factors. An outer `grad` needs half of that.
        """
        is_higher_order, scope = any(node.op is with_error for node in steps), SCOPE.get()
        is_inner = scope is not None and scope.order > 0 and not is_higher_order
        room = 2 ** np.floor(np.log2(scale) / 2) if is_inner else scale
        return cls(scale, 1 / room, is_higher_order)

    @property
    def is_wide(self) -> bool:
        return bool(self.scale != 1)

    def step(self, step_back: Step) -> Step:
        """Return the step that carries errors. Their sizes differ by step and by entry, so that none cancel."""
        sizes = (self.unit.dtype.type(1 + np.sin(k) ** 2) * self.unit for k in itertools.count())

        def step(node: Node, error: Any) -> Iterable[tuple[Node, Any]]:
            op = ops.op_of(node)
            if op is with_error:
                gradient, inner_error = node.inputs
                return [(gradient, error), (inner_error, map_cotangent(lambda x: times(x, self.scale), error))]
            if type(error) not in (Masked, Unmasked) or node.equivalent is not None or _has_no_factor(op):
                return step_back(node, error)
            live = error.live
            if self.is_wide and not self.is_higher_order:  # past an overflow, NumPy's function has no slope to lose
                live = live_in_both(live, ops.isfinite(_values(node)))
            total = _with_noise(error.dense() + _lost_at(node, next(sizes)), node)
            error = type(error)(zero_unused(total, live), live)
            if has_users_rule(node):
                return error_step_through_rule(functools.partial(step_back, node), error)
            return step_back(node, error)

        return step

    def nan_where_lost(self, gradients: Gradients, errors: Gradients) -> Gradients:
        """Return the gradients, with NaN where the error is more than a rounding, and not too small for a float."""
        largest = self.scale * 0
        if self.is_wide and self.is_higher_order:
            largest = _largest_at_variables(gradients)

        def check(node: Node, g: Any) -> Any:
            error = times(errors[node].dense(), 1 / (self.unit * self.scale))  # in units of the smallest float
            factor = nan_if_lost(*map(ops.known_value, (g, error, self._least_error(node), largest)))
            g = times(g, factor) if ops.may_hold(factor != 1) else g
            return with_error(g, error) if getattr(error, "requires_grad", False) else g

        return {
            node: map_cotangent(functools.partial(check, node), g) if type(g) in (Masked, Unmasked) else g
            for node, g in gradients.items()
        }

    def _least_error(self, node: Node) -> Any:
        """Return the smallest normal number of the node's dtype, in units of the smallest float."""
        return np.finfo(np.result_type(node.dtype, 0.5)).smallest_normal / np.finfo(self.scale.dtype).smallest_subnormal


def _nan_if_lost(g: Any, error: Any, least: Any, largest: Any) -> Any:
    """Return NaN if the error counts, and else 1. A negligible one is held against the `largest` entry too."""
    limits, size, lost = np.finfo(least.dtype), abs(g), abs(error)
    is_negligible = lost < NEGLIGIBLE[least.dtype] / limits.smallest_subnormal
    against = np.where(is_negligible, np.maximum(size, largest), size)
    is_rounding = times(lost, limits.smallest_normal) < against  # as the smallest float is eps times that number
    is_harmless = (lost <= least) | is_rounding | ~np.isfinite(size)
    return np.where(is_harmless, limits.dtype.type(1), limits.dtype.type(np.nan))


nan_if_lost = Elementwise("nan_if_lost", _nan_if_lost, *[None] * 4, expansion=True, internal=True)


def _has_no_factor(op: Op) -> bool:
    """Return whether the op's rules only pick, move or add up entries."""
    return op in PICK_OR_ADD or (op.facts.linear and ops.is_built_in(op))


def _largest_at_variables(gradients: Gradients) -> Any:
    arrays = [ops.known_value(g.array) for x, g in gradients.items() if x.op in (None, ops.alias) and x.size]
    return functools.reduce(ops.maximum, (ops.max(ops.where(ops.isfinite(x), abs(x), 0.0)) for x in arrays), 0.0)


def _lost_at(node: Node, lost: Any) -> Any:
    """Return what the gradient at the node may lose. A rule that divides first loses that much of the quotient."""
    for x in _divisors(node):
        lost = times(lost, ops.where(ops.isfinite(x), 1 + abs(x), 1.0))
    return lost


def _divisors(node: Node) -> list[Any]:
    """Return what the node's rules may divide a gradient by, before they multiply it."""
    op = ops.op_of(node)
    if op in (ops.solve_op, ops.inv_op) and node.size:
        return [np.max(abs(_values(node.inputs[0])))]
    rules = [rule for i, rule in op.facts.fractions.items() if node.inputs[i].requires_grad]
    return [rule(*map(_values, (node, *node.inputs)))[1] for rule in rules]


def _values(node: Node) -> Any:
    return ops.detach(node) if ops.is_traced(node) else node.value


def _with_noise(error: Any, node: Node) -> Any:
    """Return the error, with each entry changed a little at random. All steps share the noise, to save memory."""
    if max(node.shape, default=0) > LONGEST_STORED:
        return times(error, noise_like(_values(node)))
    for axis, length in enumerate(node.shape):
        if length > 1:
            error = times(error, _noise((length,) + (1,) * (node.ndim - 1 - axis), error.dtype))
    return error


@functools.lru_cache(maxsize=16)
def _noise(shape: ops.Shape, dtype: np.dtype) -> Any:
    return readonly_copy(np.random.default_rng(shape).uniform(1 - NOISE, 1 + NOISE, shape).astype(dtype))


noise_like = Elementwise("noise_like", lambda x: _noise(x.shape, x.dtype), None, internal=True)
