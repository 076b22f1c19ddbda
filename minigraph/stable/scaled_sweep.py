"""One backward pass at a given loss scale. `loss_scaling` says why, and chooses the scale."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, Op, backprop, step_on_values
from ..ops import Node
from ..ops.base.kinds import InnerOp
from ..ops.dispatch.fast_path import fast_backprop
from .faults import Gradients
from .masks import Unmasked, map_cotangent

Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]

RUNNING_SCALE: ContextVar[Any] = ContextVar("running scale", default=None)  # of the sweep that is under way


@np.errstate(all="ignore")
def scaled_backprop(
    root: Node,
    seed: Any,
    steps: Sequence[Node],
    scale: Any,
    step_back: Step = step_on_values,
    wanted: Iterable[Node] | None = None,
) -> Gradients:
    """Return the gradients at the `wanted` nodes, or at all. A scale of None is for no scaling."""
    scaled = carry_back({root: _times(seed, scale)}, steps, scale, step_back, keep=wanted is None)
    inverse = None if scale is None else 1 / scale
    return {node: _times(scaled[node], inverse) for node in wanted or scaled if node in scaled}


def carry_back(seeds: Mapping[Node, Any], steps: Sequence[Node], scale: Any, step_back: Step, keep: bool) -> Gradients:
    """Run `backprop` on gradients that hold the scale already, and leave it in them."""

    def step(node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
        if scale is None or node.equivalent is not None or not _shows_gradient_to_user(ops.op_of(node)):
            return step_back(node, g)
        return _through_users_rule(functools.partial(step_back, node), g, scale)

    sweep = backprop if any(isinstance(g, Cotangent) for g in seeds.values()) else fast_backprop
    token = RUNNING_SCALE.set(scale)
    try:
        return sweep(seeds, steps, step, keep)
    finally:
        RUNNING_SCALE.reset(token)


def _shows_gradient_to_user(op: Op) -> bool:
    if isinstance(op, ops.Elementwise | ops.Reduction):  # their rules only give a local derivative
        return False
    op = op.owner if isinstance(op, InnerOp) else op
    return not (op.facts.internal or ops.is_built_in(op))


def _through_users_rule(rule: Callable[[Any], Any], g: Any, scale: Any) -> list[tuple[Node, Any]]:
    """Take one step back by a rule that may clip or check its gradient, and so must get the true one.

    The rule could hide an overflow of the scale, so that goes around it as a NaN. What is too small for a float
    without the scale goes through the rule by itself, and is too small to be clipped.
    """
    fits = _fits(g, scale)
    g = _only_if(fits, g)
    true_gradient = _times(g, 1 / scale)
    array, regained = ops.dense(g), ops.dense(_times(true_gradient, scale))
    is_lost = ops.isfinite(array) & (array != regained)
    has_lost: Any = np.any(ops.known_value(is_lost))
    if isinstance(g, Unmasked):  # the compiler's first try spares itself the second call
        fits, has_lost = fits & ~has_lost, False
    factor = ops.where(fits, scale, scale.dtype.type(np.nan))
    gradients = [(source, _times(gradient, factor)) for source, gradient in rule(true_gradient)]
    if ops.is_traced(has_lost) or has_lost:
        lost = map_cotangent(lambda _: ops.where(is_lost, array - regained, 0.0), g)
        gradients += [(source, _only_if(has_lost, gradient)) for source, gradient in rule(lost)]
    return gradients


def nan_unless_it_fits(g: Any, scale: Any) -> Any:
    """Return the gradient, or NaN if the scale may have made it overflow. Much would make an infinity finite again."""
    return _times(g, ops.where(_fits(g, scale), scale.dtype.type(1), scale.dtype.type(np.nan)))


def _fits(g: Any, scale: Any) -> Any:
    return (scale == 1) | np.all(ops.isfinite(ops.known_value(ops.dense(g))))


def _only_if(condition: Any, g: Any) -> Any:
    if not ops.is_traced(condition) and condition:
        return g
    return map_cotangent(lambda array: ops.where(condition, array, 0.0), g)


def _times(g: Any, factor: Any) -> Any:
    if factor is None:
        return g
    return map_cotangent(lambda x: ops.chain_mul(x, factor) if Node in (type(x), type(factor)) else x * factor, g)
