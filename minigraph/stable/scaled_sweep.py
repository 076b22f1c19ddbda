"""One backward pass, of any kind in `Pass`. `loss_scaling` says why there is a scale, and chooses the kind."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, Op, backprop
from ..ops import Node, Tensor
from ..ops.base.kinds import InnerOp
from ..ops.dispatch.fast_path import fast_backprop
from .faults import Gradients
from .masks import Masked, Unmasked, map_cotangent
from .wide import Wide, times

Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]
Rule = Callable[[Any], Iterable[tuple[Node, Any]]]

LOWERED_BY: dict[np.dtype, float] = {ops.FLOAT64: 2.0**171, ops.FLOAT32: 2.0**52}  # for gradients up to 3e67, or 7e22
RUNNING_SCALE: ContextVar[Any] = ContextVar("running scale", default=None)  # of the sweep that is under way


class Pass(Enum):
    """The kinds of backward pass."""

    UNMASKED = auto()  # the fastest. Its result is not finite if it needed masks, or if the scale made it overflow
    MASKED = auto()
    LOWER_SCALE = auto()  # with masks. Its result is NaN if a gradient came near an underflow
    WIDE = auto()  # with masks, and no overflow from the scale
    UNSCALED_MASKED = auto()
    UNSCALED_UNMASKED = auto()  # which raises a FloatingPointError at an underflow


@functools.cache
def loss_scale(dtype: np.dtype) -> Any:
    """Return 2⁹⁷¹, or 2¹⁰⁴ for float32. What underflows even so, no float can multiply up to a normal number."""
    limits = np.finfo(dtype)
    return dtype.type(2.0 ** (limits.maxexp - limits.nmant - 1))


def sweep_back(
    root: Node,
    seed: Any,
    live: Tensor | None,
    steps: Sequence[Node],
    step_back: Step,
    wanted: Iterable[Node] | None,
    kind: Pass,
) -> Gradients:
    """Return the gradients at the `wanted` nodes, or at all. `live` marks the entries of the seed that count."""
    scale = _scale_for(kind, root.dtype)
    errors = np.errstate(all="ignore", under="raise" if kind is Pass.UNSCALED_UNMASKED else "ignore")
    if kind is Pass.UNSCALED_UNMASKED:
        step_back = errors(step_back)  # since `backprop` ignores them all
    with errors:
        g = _with_scale(seed, live, scale, kind, ops.is_traced(root))
        carried = carry_back({root: g}, steps, scale, step_back, keep=wanted is None)
        return {node: _without_scale(carried[node], scale) for node in wanted or carried if node in carried}


def _scale_for(kind: Pass, dtype: np.dtype) -> Any:
    if kind in (Pass.UNSCALED_MASKED, Pass.UNSCALED_UNMASKED):
        return None
    dtype = np.result_type(dtype, 1.0)  # a root may be a truth
    return loss_scale(dtype) / LOWERED_BY[dtype] if kind is Pass.LOWER_SCALE else loss_scale(dtype)


def _with_scale(seed: Any, live: Tensor | None, scale: Any, kind: Pass, is_traced: bool) -> Any:
    if kind is Pass.WIDE:
        return Wide.of(scale, Masked(seed, live))
    g = seed if scale is None else times(seed, scale)
    if kind not in (Pass.UNMASKED, Pass.UNSCALED_UNMASKED):
        return Masked(g, live)
    return Unmasked(g) if is_traced else g


def _without_scale(g: Any, scale: Any) -> Any:
    if type(g) is Wide:
        return Masked(g.dense(), g.live)
    return g if scale is None else map_cotangent(lambda array: times(array, 1 / scale), g)


def carry_back(seeds: Mapping[Node, Any], steps: Sequence[Node], scale: Any, step_back: Step, keep: bool) -> Gradients:
    """Run `backprop` on gradients that hold the scale already, and leave it in them."""

    is_lowered = scale is not None and scale < loss_scale(scale.dtype)

    def step(node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
        if is_lowered and isinstance(g, Masked) and not ops.notes_of(node).has_scale:
            g = Masked(times(g.array, _nan_near_underflow(node, g.array, scale.dtype)), g.live)
        if scale is None or node.equivalent is not None or not _shows_gradient_to_user(ops.op_of(node)):
            return step_back(node, g)
        rule = functools.partial(step_back, node)
        return _wide_through_users_rule(rule, g) if type(g) is Wide else _through_users_rule(rule, g, scale)

    sweep = backprop if any(isinstance(g, Cotangent) for g in seeds.values()) else fast_backprop
    token = RUNNING_SCALE.set(scale)
    try:
        return sweep(seeds, steps, step, keep)
    finally:
        RUNNING_SCALE.reset(token)


def _nan_near_underflow(node: Node, g: Any, dtype: np.dtype) -> Any:
    """Return NaN where the step back could take a gradient straight to 0, and 1 elsewhere.

    One factor cannot do that to 2⁵² or more. Nor can two that are values of steps, if a float holds their squares.
    """
    limits = np.finfo(dtype)
    g, value, least = abs(ops.known_value(g)), abs(ops.known_value(node)), np.sqrt(limits.smallest_normal)
    is_extreme = ((value > 0) & (value < least)) | ((value > 1 / least) & (value < np.inf))
    return ops.where(is_extreme | ((g > 0) & (g < 1 / limits.eps)), dtype.type(np.nan), dtype.type(1))


def _shows_gradient_to_user(op: Op) -> bool:
    if isinstance(op, ops.Elementwise | ops.Reduction):  # their rules only give a local derivative
        return False
    op = op.owner if isinstance(op, InnerOp) else op
    return not (op.facts.internal or ops.is_built_in(op))


def _through_users_rule(rule: Rule, g: Any, scale: Any) -> list[tuple[Node, Any]]:
    """Take one step back by a rule that may clip or check its gradient, and so must get the true one.

    If a float cannot hold that, the rule gets zeros and its results are made NaN, which calls for a wide pass.
    """
    array = ops.dense(g)
    fits = np.all(_lost_without_scale(ops.known_value(array), scale) == 0)
    factor = ops.where(fits, scale, scale.dtype.type(np.nan))
    # This is 0 or NaN, and so is its slope. Otherwise the zeros would make a second derivative 0.
    link = times(array.sum(), factor - scale) if getattr(array, "requires_grad", False) else None

    def scale_result(x: Any) -> Any:
        return times(x, factor) if link is None else times(x, factor) + link

    found = rule(_only_if(fits, _without_scale(g, scale)))
    return [(source, map_cotangent(scale_result, gradient)) for source, gradient in found]


def _wide_through_users_rule(rule: Rule, g: Wide) -> list[tuple[Node, Any]]:
    """Call the rule on the true gradient, and then on what that loses to underflow, which is too small to clip."""
    gradients = [(source, Wide.of(g.scale, gradient)) for source, gradient in rule(_without_scale(g, g.scale))]
    lost = _lost_without_scale(g.small, g.scale)
    has_lost = np.any(ops.known_value(lost) != 0)
    if ops.is_traced(has_lost) or has_lost:
        for source, gradient in rule(Masked(lost, g.live)):
            small = _only_if(has_lost, gradient.array)
            gradients.append((source, Wide(g.scale, np.zeros(small.shape, small.dtype), small, gradient.live)))
    return gradients


def _lost_without_scale(scaled: Any, scale: Any) -> Any:
    return scaled - times(times(scaled, 1 / scale), scale)


def _only_if(condition: Any, g: Any) -> Any:
    if not ops.is_traced(condition) and condition:
        return g
    return map_cotangent(lambda array: ops.where(condition, array, 0.0), g)
