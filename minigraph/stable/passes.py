"""One backward pass, of any kind in `Pass`. `retries` chooses the kind.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. So a pass
that must not underflow starts from a large power of two, the *loss scale*, and its results are divided by that. The
chain rule is linear in the gradient, so no digit changes.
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
from ..ops.math.slope_tails import TAIL_FACTORS
from .faults import Gradients
from .masks import Masked, Unmasked
from .underflow_errors import ErrorEstimate, Step
from .users_rules import check_users_rule, has_users_rule, through_users_rule
from .wide import Wide, times, without_scale


class Pass(Enum):
    """The kinds of backward pass. The last two give NaN where an underflow may have mattered even so."""

    UNMASKED = auto()  # the textbook's. Its result is NaN if it needed masks
    MASKED = auto()  # in which an unused entry adds nothing, even if it is NaN
    SCALED = auto()  # with masks. Its result is not finite if the scale made it overflow
    WIDE = auto()  # with masks, and no overflow from the scale


# The first two leave room for gradients up to 3e67 and 7e22, which covers SI units. A wide pass keeps large ones apart,
# so its scales go as far as they can: what underflows even so, no one float can multiply up to a normal number.
LOSS_SCALES: dict[tuple[Pass, np.dtype], Any] = {
    (Pass.SCALED, ops.FLOAT64): np.float64(2.0**800),
    (Pass.SCALED, ops.FLOAT32): np.float32(2.0**52),
    (Pass.WIDE, ops.FLOAT64): np.float64(2.0**971),
    (Pass.WIDE, ops.FLOAT32): np.float32(2.0**104),
}


class SweepMode(NamedTuple):
    """What a sweep carries back: gradients that hold the `scale`, if any, or an `estimate` of their errors."""

    scale: Any = None
    tail_factors: int = 0  # into which a tiny slope is split. Each spans the range of a float
    estimate: ErrorEstimate | None = None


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

    if kind is Pass.UNMASKED:
        return carry(Unmasked(seed) if ops.is_traced(root) else seed, SweepMode(), step_back)
    if kind is Pass.MASKED:
        return carry(Masked(seed, live), SweepMode(), step_back)
    scale = LOSS_SCALES[kind, np.result_type(root.dtype, 1.0)]  # a root may be a truth
    on_nodes = step_back is not step_on_values
    estimate = ErrorEstimate.of(scale, steps, is_last_try=kind is Pass.WIDE)
    if is_identity_row and kind is Pass.SCALED:  # one sweep gives the errors of all the rows together
        unit = as_traced(estimate.unit) if ops.is_traced(root) else ops.as_node(estimate.unit)
        error = Masked(ops.broadcast_to(unit, root.shape))
    else:
        error = Masked(times(seed, estimate.unit), live)
    # The errors go first, so that a user's rule which keeps its gradient is left with the real one.
    errors = carry(error, SweepMode(scale, estimate=estimate), step_on_nodes if on_nodes else step_on_values)
    if kind is Pass.WIDE:
        carried = carry(Wide.of(scale, Masked(seed, live)), SweepMode(scale, tail_factors=4), step_back)
    else:
        carried = carry(Masked(times(seed, scale), live), SweepMode(scale, tail_factors=2), step_back)
    gradients = {node: without_scale(g, scale) for node, g in carried.items()}
    return estimate.nan_where_lost(gradients, errors)


def carry_back(
    seeds: Mapping[Node, Any], steps: Sequence[Node], mode: SweepMode, step_back: Step, keep: bool
) -> Gradients:
    """Run `backprop` on gradients that hold the scale already, and leave it in them."""
    if mode.estimate:
        step = mode.estimate.step(step_back)
    elif mode.scale is None:
        step = functools.partial(_watched_step, step_back)
    else:
        step = functools.partial(_step_with_scale, step_back, mode.scale)
    sweep = backprop if any(isinstance(g, Cotangent) for g in seeds.values()) else fast_backprop
    running, tails = RUNNING.set(mode), TAIL_FACTORS.set(mode.tail_factors)
    try:
        return sweep(seeds, steps, step, keep)
    finally:
        RUNNING.reset(running)
        TAIL_FACTORS.reset(tails)


def _step_with_scale(step_back: Step, scale: Any, node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
    if has_users_rule(node):
        return through_users_rule(functools.partial(step_back, node), g, scale)
    return step_back(node, g)


def _watched_step(step_back: Step, node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
    """Take the step, and look for an underflow that nothing would report. A traced one is left to its executor."""
    arrivals = step_back(node, g)
    op = ops.op_of(node)
    if node.equivalent is not None or not (hides_underflow(op) or has_users_rule(node)):
        return arrivals
    if ops.is_traced(node) or ops.is_traced(ops.dense(g)):
        return arrivals
    for source, gradient in arrivals:
        if op is ops.matmul:
            other = node.inputs[source is node.inputs[0]]
            check_product(_numbers(gradient), _numbers(g), other.raw_value)
        else:
            check_extremes(*map(_numbers, (gradient, g, node, *node.inputs)))
        if has_users_rule(node):
            check_users_rule(_numbers(gradient), _numbers(g))
    return arrivals


def _numbers(x: Any) -> Any:
    return ops.known_value(ops.dense(x))
