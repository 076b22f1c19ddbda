"""Which backward passes to run. The textbook's comes first, and a slower one only if that was not enough.

Masks only keep a NaN in an unused entry from spreading, so they are left out unless one shows. Likewise, errors are
estimated only if something underflows, and a wide pass runs only if they may matter.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from .. import ops
from ..core import next_serial
from ..ops import Node
from ..ops.base.kinds import steps_since
from ..ops.base.underflow import underflow_count
from .faults import Gradients, all_finite
from .passes import RUNNING, Pass

Sweep = Callable[[Pass], Gradients]


def sweep_and_watch(sweep: Sweep, kind: Pass) -> tuple[Gradients, bool]:
    """Return the gradients of this kind of pass, and whether it underflowed."""
    before = underflow_count()
    gradients = sweep(kind)
    return gradients, underflow_count() != before


def retry_gradients(sweep: Sweep, has_underflowed: bool) -> Gradients:
    """Return the gradients of the first pass with masks that loses nothing, or else of a wide one."""
    if not has_underflowed:
        gradients, has_underflowed = sweep_and_watch(sweep, Pass.MASKED)
        if not has_underflowed:
            return gradients
    gradients = sweep(Pass.MASKED_CHECKED)
    return gradients if all_finite(gradients.values()) else sweep(Pass.WIDE)


def node_gradients(sweep: Sweep) -> Gradients:
    """Return gradients that are nodes.

    If a value is huge, their slopes could overflow. So they come from a wide pass then, whose scale shrinks those.
    """
    start = next_serial()
    gradients, has_underflowed = sweep_and_watch(sweep, Pass.MASKED)
    results = [x for x in map(ops.dense, gradients.values()) if isinstance(x, Node)]
    if _has_huge_value(steps_since(start, results)):
        return sweep(Pass.WIDE)
    return retry_gradients(sweep, has_underflowed) if has_underflowed else gradients


@np.errstate(all="ignore", over="raise")
def _has_huge_value(nodes: list[Node]) -> bool:
    """Return whether the square of a value overflows."""
    try:
        for node in nodes:
            if node.dtype.kind == "f":
                np.square(node.raw_value)
    except FloatingPointError:
        return True
    return False


@dataclass
class TracedSweeps:
    """The kind of pass that a trace makes, and the gradients that tell its program whether that was enough."""

    kind: Pass
    gradients: list[Node] = field(default_factory=list)


TRACED_SWEEPS: ContextVar[TracedSweeps | None] = ContextVar("traced sweeps", default=None)


def traced_gradients(sweep: Sweep) -> Gradients:
    """Return traced gradients, by the kind of pass that the compiler is trying."""
    if RUNNING.get() is not None:  # a backward rule has called `grad`, and could hide that its result is not finite
        return sweep(Pass.WIDE)
    if (sweeps := TRACED_SWEEPS.get()) is None:
        return sweep(Pass.MASKED)
    gradients = sweep(sweeps.kind)
    if sweeps.kind is not Pass.WIDE:
        for g in filter(ops.is_traced, map(ops.dense, gradients.values())):
            ops.annotate(g).is_gradient = True
            sweeps.gradients.append(g)
    return gradients
