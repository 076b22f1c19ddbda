"""Loss scaling: a gradient that is too small for a float on the way back still arrives.

At x = 400 the slope of 1/cosh(x) is −4e-174, and the chain rule passes through −1/cosh²(x), which is −1e-347. So the
sweep starts from a large power of two in place of 1, and its results are divided by that. The chain rule is linear in
the gradient, so no digit changes. If an entry overflows, it is taken from a sweep at a lower *level*.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .. import ops
from ..ops import FLOAT32, FLOAT64, Node, Tensor
from .faults import Gradients, count_faults
from .masks import Masked, map_cotangent
from .scaled_sweep import RUNNING_SCALE, nan_unless_it_fits

SweepAtScale = Callable[[Any], Gradients]

HIGHEST_LEVEL = 12  # 2⁹⁶⁰, which leaves room for gradients up to 1e19. In float32 it is 2⁹⁶, with room up to 4e9
BITS_PER_LEVEL: dict[np.dtype, int] = {FLOAT64: 80, FLOAT32: 8}


class _HasFaults(Protocol):
    @property
    def fault_count(self) -> float: ...


Attempt = TypeVar("Attempt", bound=_HasFaults)


def loss_scale(level: int, dtype: np.dtype) -> Any:
    return dtype.type(2.0 ** (level * BITS_PER_LEVEL.get(dtype, 0)))


def descend_levels(attempt: Callable[[int], Attempt]) -> Iterator[Attempt]:
    """Yield `attempt(level)` from the highest level down, until the scale adds nothing to its `fault_count`."""
    without_scaling = None
    for level in range(HIGHEST_LEVEL, 0, -1):
        found = attempt(level)
        yield found
        if not found.fault_count:
            return
        without_scaling = without_scaling or attempt(0)
        if found.fault_count <= without_scaling.fault_count:
            return
    yield without_scaling or attempt(0)


class Swept(NamedTuple):
    gradients: Gradients
    fault_count: int


def with_loss_scale(sweep: SweepAtScale, dtype: np.dtype) -> Swept:
    """Return `sweep(scale)`, each entry from the highest scale at which it fits."""

    def attempt(level: int) -> Swept:
        gradients = sweep(loss_scale(level, dtype))
        return Swept(gradients, count_faults(gradients.values()))

    def merge(higher: Swept, lower: Swept) -> Swept:
        gradients = {node: _where_finite(higher.gradients[node], g) for node, g in lower.gradients.items()}
        return Swept(gradients, lower.fault_count)

    return functools.reduce(merge, descend_levels(attempt))


def _where_finite(higher: Any, lower: Any) -> Any:
    """Return the gradient from the higher scale where that is finite, and the one from the lower scale elsewhere."""
    array = ops.dense(higher)
    value = ops.known_value(array)
    # Most often the two agree, and a gradient that is a graph then has no need of the other's steps.
    is_better = np.isfinite(value) & (value != ops.known_value(ops.dense(lower)))
    return map_cotangent(lambda g: ops.where(is_better, array, g), lower) if is_better.any() else lower


def with_loss_scale_if_needed(sweep: SweepAtScale, dtype: np.dtype, steps: Sequence[Node]) -> Gradients:
    """Return `sweep(scale)` for gradients that are nodes. People may draw those, so most get no scale."""
    return with_loss_scale(sweep, dtype)[0] if _may_underflow(steps, np.finfo(dtype).maxexp) else sweep(None)


@np.errstate(all="ignore")
def _may_underflow(steps: Sequence[Node], bits: int) -> bool:
    """Return whether the values are so far apart that a gradient could fall below 2⁻ᵇⁱᵗˢ, and still matter.

    It matters only if a huge value makes up for it. The gradient at the v of c/v is −c/v², and few are smaller.
    """
    values = [x.raw_value for x in {x for node in steps for x in (node, *node.inputs)} if x.dtype.kind == "f"]
    huge = 2.0 ** (bits / 16)  # 1e19 in float64
    if all(np.vdot(x, x) < huge**2 for x in values):
        return False
    exponents = [np.frexp(x)[1] for x in values]
    largest, smallest = max(x.max(initial=0) for x in exponents), min(x.min(initial=0) for x in exponents)
    margin = bits / 5  # for the factors that this leaves out
    return bool(smallest - 2 * largest < margin - bits)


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


def with_traced_loss_scale(sweep: SweepAtScale, dtype: np.dtype) -> Gradients:
    """Return `sweep(scale)` at the scale that the compiled program will be given."""
    if (scale := RUNNING_SCALE.get()) is not None:  # a rule takes a gradient, and the sweep around it counts the faults
        return {x: nan_unless_it_fits(g, scale) for x, g in sweep(scale).items()}
    if (sweeps := TRACED_SWEEPS.get()) is None:
        return sweep(None)
    gradients = sweep(sweeps.scales.get(dtype))
    sweeps.gradients += filter(ops.is_traced, map(ops.dense, gradients.values()))
    return gradients
