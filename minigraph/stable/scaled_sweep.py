"""One backward pass, of any kind in `Pass`. `loss_scaling` says why there is a scale, and chooses the kind."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, backprop
from ..ops import Node, Tensor
from ..ops.dispatch.fast_path import fast_backprop
from .faults import Gradients
from .masks import Masked, Unmasked
from .users_rules import has_users_rule, through_users_rule
from .wide import Wide, times, without_scale

Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]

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
        return {node: without_scale(carried[node], scale) for node in wanted or carried if node in carried}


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


def carry_back(seeds: Mapping[Node, Any], steps: Sequence[Node], scale: Any, step_back: Step, keep: bool) -> Gradients:
    """Run `backprop` on gradients that hold the scale already, and leave it in them."""

    is_lowered = scale is not None and scale < loss_scale(scale.dtype)

    def step(node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
        if is_lowered and isinstance(g, Masked) and not ops.notes_of(node).has_scale:
            g = Masked(times(g.array, _nan_near_underflow(node, g.array, scale.dtype)), g.live)
        if scale is not None and has_users_rule(node):
            return through_users_rule(functools.partial(step_back, node), g, scale)
        return step_back(node, g)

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
