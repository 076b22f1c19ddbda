"""Loss scaling: a gradient that is too small for a float on the way back still arrives.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. So the
sweep starts from a large power of two in place of 1, and its results are divided by that. Every rule is linear in the
gradient, so no digit changes. If a gradient overflows, the sweep runs again from a lower level.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from .. import ops
from ..core import Cotangent, Op, Path, backprop, step_on_values
from ..ops import FLOAT32, FLOAT64, Node, Tensor
from ..ops.base.kinds import InnerOp
from ..ops.dispatch.fast_path import fast_backprop
from .masks import Masked, Unmasked

Result = TypeVar("Result")
Gradients = dict[Node, Any]
Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]

HIGHEST_LEVEL = 12  # 2⁹⁶⁰, which leaves room for gradients up to 1e19. In float32 it is 2⁹⁶, with room up to 4e9
BITS_PER_LEVEL: dict[np.dtype, int] = {FLOAT64: 80, FLOAT32: 8}
LOSS_SCALE: ContextVar[Any] = ContextVar("loss scale", default=None)  # of the sweep that is running


def loss_scale(level: int, dtype: np.dtype) -> Any:
    return dtype.type(2.0 ** (level * BITS_PER_LEVEL.get(dtype, 0)))


def at_highest_level(sweep: Callable[[int], tuple[Result, int]]) -> tuple[Result, int]:
    """Return `sweep(level)` for the highest level at which scaling makes nothing overflow.

    A sweep gives its result, and its number of *faults*: entries that are NaN or infinite.
    """
    level = HIGHEST_LEVEL
    result, faults = sweep(level)
    faults_without_scaling = sweep(0)[1] if faults else 0
    while faults > faults_without_scaling and level:
        level -= 1
        result, faults = sweep(level)
    return result, faults


def count_faults(gradients: Iterable[Any]) -> int:
    """Return how many entries of the gradients are NaN or infinite."""
    faults = 0
    for g in gradients:
        if isinstance(g, float):
            faults += not math.isfinite(g)
        else:
            array = np.asarray(ops.known_value(ops.dense(g)))
            faults += array.size - int(np.count_nonzero(np.isfinite(array)))
    return faults


@np.errstate(all="ignore")
def scaled_backprop(
    root: Node,
    seed: Any,
    steps: Sequence[Node],
    scale: Any,
    step_back: Step = step_on_values,
    wanted: Iterable[Node] | None = None,
) -> Gradients:
    """Return the gradients at the `wanted` nodes, or at all, by a sweep at this scale. None is for no scaling."""
    gradients = backprop_at_scale({root: _times(seed, scale)}, steps, scale, step_back, keep=wanted is None)
    inverse = None if scale is None else 1 / scale
    return {node: _times(gradients[node], inverse) for node in wanted or gradients if node in gradients}


def backprop_at_scale(
    seeds: Mapping[Node, Any], steps: Sequence[Node], scale: Any, step_back: Step, keep: bool
) -> Gradients:
    """Run the sweep on gradients that are scaled already, and leave them so."""
    sweep = backprop if any(isinstance(g, Cotangent) for g in seeds.values()) else fast_backprop
    token = LOSS_SCALE.set(scale)
    try:
        return sweep(seeds, steps, functools.partial(_step_at_scale, step_back, scale), keep)
    finally:
        LOSS_SCALE.reset(token)


def _step_at_scale(step_back: Step, scale: Any, node: Node, g: Any) -> Iterable[tuple[Node, Any]]:
    """Take one step back. A user's rule gets the true gradient, since it may clip or print that."""
    if scale is None or node.equivalent is not None or not _shows_gradient_to_user(ops.op_of(node)):
        return step_back(node, g)
    return [(source, _times(gradient, scale)) for source, gradient in step_back(node, _times(g, 1 / scale))]


def _shows_gradient_to_user(op: Op) -> bool:
    if isinstance(op, ops.Elementwise | ops.Reduction):  # their rules only give a local derivative
        return False
    op = op.owner if isinstance(op, InnerOp) else op
    return not (op.facts.internal or ops.is_built_in(op))


def _times(g: Any, factor: Any) -> Any:
    if factor is None:
        return g
    if isinstance(g, Masked | Unmasked):
        return type(g)(_times(g.array, factor), g.live)
    g = ops.dense(g)
    return ops.chain_mul(g, factor) if isinstance(g, Node) or isinstance(factor, Node) else g * factor


@np.errstate(all="ignore")
def may_underflow(root: Node, steps: Sequence[Node]) -> bool:
    """Return whether a gradient could underflow and still matter, judged by the values.

    A step's gradient is about a later value over the step's own, or over its square. So some value must be huge.
    """
    bits = np.finfo(root.dtype).maxexp
    values = [x.raw_value for x in {x for node in steps for x in (node, *node.inputs)} if x.dtype.kind == "f"]
    if all(np.vdot(x, x) < 2.0 ** (bits / 8) for x in values):
        return False
    exponents = [np.frexp(x)[1] for x in values]
    largest, smallest = max(x.max(initial=0) for x in exponents), min(x.min(initial=0) for x in exponents)
    return bool(smallest - 2 * largest < -0.8 * bits)


class TracedSweeps:
    """How the sweeps of a trace run. Their scale is an argument of the program, which also counts their faults."""

    def __init__(self, cotangent: Callable[[Any, Any], Any]) -> None:
        self.cotangent = cotangent
        self.scales = {dtype: ops.placeholder((), dtype) for dtype in BITS_PER_LEVEL}
        self.gradients: list[Node] = []


TRACED_SWEEPS: ContextVar[TracedSweeps | None] = ContextVar("traced sweeps", default=None)


def traced_cotangent(seed: Any, live: Tensor | None) -> Any:
    """Return what a traced sweep starts from. The compiler tries first without masks."""
    sweeps = TRACED_SWEEPS.get()
    return (sweeps.cotangent if sweeps else Masked)(seed, live)


def with_loss_scale(sweep: Callable[[Any], Gradients], dtype: np.dtype) -> tuple[Gradients, int]:
    """Return `sweep(scale)` at the highest scale that fits, and its number of faults."""

    def at_level(level: int) -> tuple[Gradients, int]:
        gradients = sweep(loss_scale(level, dtype))
        return gradients, count_faults(gradients.values())

    return at_highest_level(at_level)


def on_nodes_with_loss_scale(sweep: Callable[[Any], Gradients], root: Node, path: Path, is_traced: bool) -> Gradients:
    """Return `sweep(scale)` for gradients that are nodes. People may look at those, so most get no scale."""
    if not is_traced:
        return with_loss_scale(sweep, root.dtype)[0] if may_underflow(root, path.steps) else sweep(None)
    sweeps, running = TRACED_SWEEPS.get(), LOSS_SCALE.get()
    if sweeps is None or running is not None:  # a rule that takes a gradient shares the scale of its sweep
        return sweep(running)
    gradients = sweep(sweeps.scales.get(root.dtype))
    sweeps.gradients += filter(ops.is_traced, map(ops.dense, gradients.values()))
    return gradients
