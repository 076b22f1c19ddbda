"""One backward pass, of any kind in `Pass`. `retries` chooses the kind.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. A checked
pass finds that this loss matters, and a wide one avoids it.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Cotangent, backprop, quiet_errors, step_on_nodes, step_on_values
from ..ops import Node, Tensor
from ..ops.base.tracing import as_traced
from ..ops.base.underflow import check_extremes, check_product, hides_underflow
from ..ops.dispatch.fast_path import fast_backprop
from ..ops.math.slope_tails import TAIL_RULE, TailRule, keep_tail, lose_tail
from .faults import Gradients
from .masks import Masked, Unmasked
from .underflow_errors import ErrorEstimate, Step
from .users_rules import check_users_rule, has_users_rule, wide_step_through_rule
from .wide import Wide, loss_scale, times


class Pass(Enum):
    """The kinds of backward pass."""

    UNMASKED = auto()  # the textbook's. Its result is NaN if it needed masks
    MASKED = auto()  # in which an unused entry adds nothing, even if it is NaN
    UNMASKED_CHECKED = auto()  # a checked pass gives NaN where an underflow may have mattered
    MASKED_CHECKED = auto()
    WIDE = auto()  # masked and checked, with twice the range of a float


class SweepMode(NamedTuple):
    """What a sweep carries back: gradients that hold the loss `scale`, if any, or an `estimate` of their errors."""

    scale: Any = None
    estimate: ErrorEstimate | None = None

    @property
    def is_wide(self) -> bool:
        return self.scale not in (None, 1)


RUNNING: ContextVar[SweepMode | None] = ContextVar("running sweep", default=None)


@quiet_errors()
def sweep_back(
    root: Node,
    seed: Any,
    live: Tensor | None,
    steps: Sequence[Node],
    step_back: Step,
    wanted: Iterable[Node] | None,
    kind: Pass,
    is_identity_row: bool = False,
) -> Gradients:
    """Return the gradients at the `wanted` nodes, or at all. `live` marks the entries of the seed that count.

    `is_identity_row` says that the seed stands for each row of an identity matrix in turn.
    """

    def carry(g: Any, mode: SweepMode, step: Step) -> Gradients:
        carried = carry_back({root: g}, steps, mode, step, keep=wanted is None)
        return {node: carried[node] for node in wanted or carried if node in carried}

    if kind is Pass.UNMASKED and not ops.is_traced(root):
        return carry(seed, SweepMode(), step_back)
    cotangent = Unmasked if kind in (Pass.UNMASKED, Pass.UNMASKED_CHECKED) else Masked
    if kind in (Pass.UNMASKED, Pass.MASKED):
        return carry(cotangent(seed, live), SweepMode(), step_back)

    dtype = _widest_dtype(root, steps)  # for all gradients, so that every underflow loses the same
    seed = seed.astype(dtype, copy=False)
    scale = loss_scale(dtype) if kind is Pass.WIDE else dtype.type(1)
    estimate = ErrorEstimate.of(scale, steps)
    if is_identity_row and kind is not Pass.WIDE:  # one sweep gives the errors of all the rows together
        unit = as_traced(estimate.unit) if ops.is_traced(root) else ops.as_node(estimate.unit)
        error = cotangent(ops.broadcast_to(unit, root.shape))
    else:
        error = cotangent(times(seed, estimate.unit), live)
    # The errors go first, so that a user's rule which keeps its gradient is left with the real one.
    errors = carry(error, SweepMode(scale, estimate), step_back if step_back is step_on_values else step_on_nodes)
    if kind is not Pass.WIDE:
        return estimate.nan_where_lost(carry(cotangent(seed, live), SweepMode(scale), step_back), errors)
    carried = carry(Wide.of(scale, Masked(seed, live)), SweepMode(scale), step_back)
    gradients = {node: x.narrowed() if type(x) is Wide else x for node, x in carried.items()}
    return estimate.nan_where_lost(gradients, errors)


def _widest_dtype(root: Node, steps: Sequence[Node]) -> np.dtype:
    dtypes = {x.dtype for node in steps for x in node.inputs if x.requires_grad} | {root.dtype}
    return np.result_type(1.0, *(dtype for dtype in dtypes if dtype.kind == "f"))


def carry_back(
    seeds: Mapping[Node, Any], steps: Sequence[Node], mode: SweepMode, step_back: Step, keep: bool
) -> Gradients:
    """Run `backprop` with the step that the mode calls for."""
    tail_rule: TailRule | None
    if mode.estimate:
        step, tail_rule = mode.estimate.step(step_back), None if mode.is_wide else lose_tail
    elif mode.is_wide:
        step, tail_rule = functools.partial(_wide_step, step_back), keep_tail
    else:
        step, tail_rule = functools.partial(_watched_step, step_back), None
    sweep = backprop if any(isinstance(g, Cotangent) for g in seeds.values()) else fast_backprop
    running, tails = RUNNING.set(mode), TAIL_RULE.set(tail_rule)
    try:
        return sweep(seeds, steps, step, keep)
    finally:
        RUNNING.reset(running)
        TAIL_RULE.reset(tails)


def _wide_step(step_back: Step, node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
    if has_users_rule(node):
        return wide_step_through_rule(functools.partial(step_back, node), g)
    return step_back(node, g)


def _watched_step(step_back: Step, node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
    """Take the step, and look for an underflow that nothing would report. A traced one is left to its executor."""
    arrivals = step_back(node, g)
    op = ops.op_of(node)
    if node.equivalent is not None or isinstance(op, ops.Elementwise):  # a shortcut for most steps
        return arrivals
    is_users = has_users_rule(node)
    if not (is_users or hides_underflow(op)) or ops.is_traced(node) or ops.is_traced(ops.dense(g)):
        return arrivals
    for source, gradient in arrivals:
        if op is ops.matmul:
            other = node.inputs[source is node.inputs[0]]
            check_product(_numbers(gradient), _numbers(g), other.raw_value)
        else:
            check_extremes(*map(_numbers, (gradient, g, node, *node.inputs)))
        if is_users:
            check_users_rule(_numbers(gradient), _numbers(g))
    return arrivals


def _numbers(x: Any) -> Any:
    return ops.known_value(ops.dense(x))
