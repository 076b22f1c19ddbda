"""Loss scaling: a gradient that is too small for a float on the way back still arrives.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. So the
sweep starts from a large power of two in place of 1, and its results are divided by that. The chain rule is linear in
the gradient, so no digit changes. If a large gradient overflows because of it, a slower, *wide* pass takes over.
"""

import contextlib
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from .. import ops
from ..core import as_computed, next_serial, walk
from ..ops import Node
from .faults import Gradients, all_finite
from .scaled_sweep import RUNNING_SCALE, Pass

Sweep = Callable[[Pass], Gradients]


def without_masks(sweep: Sweep, steps: Sequence[Node]) -> Gradients | None:
    """Return the gradients in numbers, or None unless a fast pass finds them finite."""
    gradients = sweep(Pass.UNMASKED)
    # On single numbers a wide pass is 40 times slower, and SI units would always need one.
    if not (is_finite := all_finite(gradients.values())) and all(map(_reports_underflow, steps)):
        with contextlib.suppress(FloatingPointError):
            gradients = sweep(Pass.PLAIN)
            is_finite = all_finite(gradients.values())
    return gradients if is_finite else None


def _reports_underflow(node: Node) -> bool:
    """Return whether NumPy tells of an underflow in the step back from the node. From BLAS's threads it does not."""
    return (
        node.op is None or node.equivalent is not None or isinstance(node.op, ops.Elementwise) or node.op.facts.linear
    )


def with_masks(sweep: Sweep) -> Gradients:
    """Return the gradients of a masked pass, or of a wide one if they are not finite."""
    gradients = sweep(Pass.MASKED)
    return gradients if all_finite(gradients.values()) else sweep(Pass.WIDE)


def with_scale_if_needed(sweep: Sweep) -> Gradients:
    """Return gradients that are nodes. People may draw those, so they get no scale unless they may have underflowed."""
    start = next_serial()
    gradients = sweep(Pass.UNSCALED)
    results = [x for x in map(ops.dense, gradients.values()) if isinstance(x, Node)]
    steps = walk(results, lambda node: as_computed(node) if node.serial > start else ())
    return gradients if _have_products_in_range(steps) else with_masks(sweep)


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


def as_compiled(sweep: Sweep) -> Gradients:
    """Return traced gradients, by the kind of pass that the compiler is trying."""
    if RUNNING_SCALE.get() is not None:  # a rule takes a gradient, and could hide that it overflowed
        return sweep(Pass.WIDE)
    if (sweeps := TRACED_SWEEPS.get()) is None:
        return sweep(Pass.UNSCALED)
    gradients = sweep(sweeps.kind)
    if sweeps.kind is not Pass.WIDE:
        for g in filter(ops.is_traced, map(ops.dense, gradients.values())):
            ops.annotate(g).is_gradient = True
            sweeps.gradients.append(g)
    return gradients
