"""Loss scaling: a gradient that is too small for a float on the way back still arrives.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. So the
sweep starts from a large power of two in place of 1, and its results are divided by that. The chain rule is linear in
the gradient, so no digit changes. Gradients above 9e15, which are common in physics, overflow because of it. The
functions here choose the passes to try then.
"""

import contextlib
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from .. import ops
from ..core import next_serial
from ..ops import Node
from ..ops.base.kinds import steps_since
from .faults import Gradients, all_finite
from .scaled_sweep import RUNNING_SCALE, Pass

Sweep = Callable[[Pass], Gradients]


def unmasked_gradients(sweep: Sweep, steps: Sequence[Node]) -> Gradients | None:
    """Return the gradients in numbers, or None unless a fast pass finds them finite."""
    gradients = sweep(Pass.UNMASKED)
    if all_finite(gradients.values()):
        return gradients
    if all(map(_reports_underflow, steps)):  # then a pass without the scale can tell that it needed none
        with contextlib.suppress(FloatingPointError):
            gradients = sweep(Pass.UNSCALED_UNMASKED)
            return gradients if all_finite(gradients.values()) else None
    return None


def _reports_underflow(node: Node) -> bool:
    """Return whether NumPy tells of an underflow in the step back from the node. From BLAS's threads it does not."""
    if node.op is None or node.equivalent is not None:
        return True
    return isinstance(node.op, ops.Elementwise) or node.op.facts.linear


def masked_gradients(sweep: Sweep) -> Gradients:
    """Return the gradients of the first pass that finds them finite, or else of a wide one, which is slower."""
    for kind in (Pass.MASKED, Pass.LOWER_SCALE):
        gradients = sweep(kind)
        if all_finite(gradients.values()):
            return gradients
    return sweep(Pass.WIDE)


def node_gradients(sweep: Sweep) -> Gradients:
    """Return gradients that are nodes. People may draw those, so they get no scale unless they may have underflowed."""
    start = next_serial()
    gradients = sweep(Pass.UNSCALED_MASKED)
    if _have_products_in_range(steps_since(start, _nodes_of(gradients))):
        return gradients
    return _with_scale_noted(lambda: masked_gradients(sweep))


def _with_scale_noted(run: Callable[[], Gradients]) -> Gradients:
    """Return the gradients, and note that the steps towards them are large because they hold the scale."""
    start = next_serial()
    gradients = run()
    for node in steps_since(start, _nodes_of(gradients)):
        if node.serial > start:
            ops.annotate(node).has_scale = True
    return gradients


def _nodes_of(gradients: Gradients) -> list[Node]:
    return [x for x in map(ops.dense, gradients.values()) if isinstance(x, Node)]


@np.errstate(over="raise", under="raise")
def _have_products_in_range(nodes: list[Node]) -> bool:
    """Return whether a float can hold the product of any two of the values. It can if it holds their squares."""
    try:
        for node in nodes:
            if node.dtype.kind == "f":
                np.square(node.raw_value)
    except FloatingPointError:
        return False
    return True


@dataclass
class TracedSweeps:
    """The kind of pass that a trace makes, and the gradients that tell its program whether that was enough."""

    kind: Pass
    gradients: list[Node] = field(default_factory=list)


TRACED_SWEEPS: ContextVar[TracedSweeps | None] = ContextVar("traced sweeps", default=None)


def traced_gradients(sweep: Sweep) -> Gradients:
    """Return traced gradients, by the kind of pass that the compiler is trying."""
    if RUNNING_SCALE.get() is not None:  # a rule takes a gradient, and could hide that it overflowed
        return sweep(Pass.WIDE)
    if (sweeps := TRACED_SWEEPS.get()) is None:
        return sweep(Pass.UNSCALED_MASKED)
    kind = sweeps.kind
    gradients = _with_scale_noted(lambda: sweep(kind)) if kind is Pass.LOWER_SCALE else sweep(kind)
    if kind is not Pass.WIDE:
        for g in filter(ops.is_traced, map(ops.dense, gradients.values())):
            ops.annotate(g).is_gradient = True
            sweeps.gradients.append(g)
    return gradients
