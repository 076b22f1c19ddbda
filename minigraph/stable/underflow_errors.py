"""Estimate what a gradient has lost to underflow in spite of the loss scale. No range is enough for every product.

A step that underflows loses at most the smallest float, and later steps multiply that error as they do the gradient.
So one more sweep carries errors back, and every step adds its own.

In c·x² at 0, the error of the gradient is multiplied by x, and vanishes. That of the second derivative does not. So a
gradient that is a graph ends in the op `with_error`, which keeps the graph of its error. An outer `grad` that meets
that op starts again with a loss scale, and its own sweep of errors goes on into that graph.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Array, Elementwise, Op
from ..ops import Node
from ..ops.base.scope import SCOPE
from ..ops.base.tracing import as_traced
from ..ops.math.elementwise import with_error
from .faults import Gradients
from .masks import Masked, live_in_both, zero_unused
from .wide import times

Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]

PICK_OR_ADD = {ops.add, ops.sub, ops.neg, ops.alias, ops.where, ops.masked}
LONGEST_STORED = 2**22  # a longer axis may be the rows of a Dask array, which no constant could match
# What an entry of a higher derivative may lose beside a far larger one. Any less would refuse Hessians in SI units.
NEGLIGIBLE: dict[np.dtype, float] = {ops.FLOAT64: 1e-240, ops.FLOAT32: 1e-30}


class ErrorEstimate(NamedTuple):
    """The sweep of the errors that belong to a pass with this loss scale."""

    scale: Any
    unit: Any  # what stands for the error of one underflow. It is tiny, to leave room for the factors to come
    is_higher_order: bool  # the steps include those of a scaled gradient
    is_last_try: bool

    @classmethod
    def of(cls, scale: Any, steps: Sequence[Node], is_last_try: bool) -> "ErrorEstimate":
        """Return the estimate for these steps. One that an outer `grad` will differentiate leaves it half the room."""
        is_higher_order, scope = any(node.op is with_error for node in steps), SCOPE.get()
        is_inner = scope is not None and scope.order > 0 and not is_higher_order
        room = 2 ** np.floor(np.log2(scale) / 2) if is_inner else scale
        return cls(scale, 1 / room, is_higher_order, is_last_try)

    def step(self, step_back: Step) -> Step:
        """Return the step that carries errors. Their sizes differ by step, and at random by entry, so none cancel."""
        sizes = (self.unit.dtype.type(1 + np.sin(k) ** 2) * self.unit for k in itertools.count())

        def step(node: Node, error: Any) -> Iterable[tuple[Node, Any]]:
            op = ops.op_of(node)
            if op is with_error:
                gradient, inner_error = node.inputs
                return [(gradient, error), (inner_error, Masked(times(error.array, self.scale), error.live))]
            if type(error) is not Masked or node.equivalent is not None or _has_no_factor(op):
                return step_back(node, error)
            live = error.live
            if not self.is_higher_order:  # past an overflow, NumPy's function has no slope to lose
                live = live_in_both(live, ops.isfinite(_values(node)))
            total = error.array + _lost_at(node, next(sizes), ops.is_traced(error.array))
            return step_back(node, Masked(zero_unused(total, live), live))

        return step

    def nan_where_lost(self, gradients: Gradients, errors: Gradients) -> Gradients:
        """Return the gradients, with NaN where the error is more than a rounding, and not too small for a float."""
        dtype, limits = self.scale.dtype, np.finfo(self.scale.dtype)
        largest = _largest_at_variables(gradients) if self.is_last_try and self.is_higher_order else None

        def nan_if_lost(g: Masked, carried: Masked) -> Masked:
            error = times(carried.array, 1 / (self.unit * self.scale))  # in units of the smallest float
            size, lost = abs(ops.known_value(g.array)), abs(ops.known_value(error))
            against = size
            if largest is not None:
                against = ops.where(lost < NEGLIGIBLE[dtype] / limits.smallest_subnormal, largest, size)
            is_small = (lost < 1 / limits.eps) | (times(lost, limits.smallest_normal) < against)
            array, is_lost = g.array, ~is_small & ops.isfinite(size)
            if ops.may_hold(is_lost):
                array = times(array, ops.where(is_lost, dtype.type(np.nan), dtype.type(1)))
            return Masked(with_error(array, error) if getattr(error, "requires_grad", False) else array, g.live)

        return {node: nan_if_lost(g, errors[node]) if type(g) is Masked else g for node, g in gradients.items()}


def _has_no_factor(op: Op) -> bool:
    """Return whether the op's rules only pick, move or add up entries."""
    return op in PICK_OR_ADD or (op.facts.linear and ops.is_built_in(op))


def _largest_at_variables(gradients: Gradients) -> Any:
    arrays = [ops.known_value(g.array) for x, g in gradients.items() if x.op in (None, ops.alias) and x.size]
    return functools.reduce(ops.maximum, (ops.max(ops.where(ops.isfinite(x), abs(x), 0.0)) for x in arrays), 0.0)


def _lost_at(node: Node, size: Any, is_traced: bool) -> Any:
    """Return what the gradient at the node may lose. A rule that divides first loses that much of the quotient."""
    lost = as_traced(size) if is_traced else size
    if max(node.shape, default=0) > LONGEST_STORED:
        lost = times(lost, noise_like(_values(node)))
    else:
        for axis, length in enumerate(node.shape):
            lost = times(lost, _noise(length).reshape((length,) + (1,) * (node.ndim - 1 - axis)))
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


@functools.lru_cache(maxsize=16)
def _noise(*shape: int) -> Array:
    noise = np.random.default_rng(shape).uniform(1, 2, shape).astype(np.float32)
    noise.flags.writeable = False
    return noise


noise_like = Elementwise("noise_like", lambda x: _noise(*x.shape).astype(x.dtype), None, internal=True)
