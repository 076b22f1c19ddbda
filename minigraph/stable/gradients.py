"""What `backward` does around the core's sweep: masks if a NaN shows, one warning, and every node's own gradient."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, hooks, initial_gradient, step_on_nodes, step_on_values, steps_to
from ..ops import Node
from ..ops.base.scope import revisiting
from . import faults
from .bypass import bypassed_gradients
from .faults import Gradients
from .loss_scaling import with_loss_scale
from .masks import Masked
from .scaled_sweep import scaled_backprop


def gradients(root: Node) -> Gradients:
    """Return the gradient at every node between a variable and `root`, as `backward` would set it, with no warning."""
    return _guarded_backprop({root: initial_gradient(root)}, steps_to(root), warns=False)


@revisiting()
def _guarded_backprop(seeds: Mapping[Node, Array], steps: Sequence[Node], warns: bool = True) -> Gradients:
    """Return the gradient at each of the steps, as users get it."""
    [(root, seed)] = seeds.items()
    carried, fault_count = backprop_on_values(root, seed, steps)
    bypassed = bypassed_gradients(root, steps, carried)
    # Masks only keep a NaN in an unused entry from spreading. So they are left out, unless one shows.
    has_nan = any(np.isnan(ops.dense(g)).any() for g in bypassed.values() if g is not None)
    if has_nan or fault_count or faults.is_faulty(root.raw_value):
        carried = backprop_on_values(root, Masked(seed), steps)[0]
        bypassed = bypassed_gradients(root, steps, carried)
        if warns:
            faults.warn_unless_finite(root, [node for node in steps if node.op is None], carried)
    carried |= bypassed
    return {node: as_gradient(carried.get(node), node) for node in steps}


hooks.around_backprop = _guarded_backprop


def as_gradient(g: Any, node: Node) -> Any:
    """Return the gradient as users get it: an array of its own in the node's dtype, and zero if none arrived."""
    if type(g) is np.float64 and type(node.raw_value) is np.float64:
        return g
    return np.zeros(node.shape, node.dtype)[()] if g is None else np.array(ops.dense(g), node.dtype)[()]


def backprop_on_values(
    root: Node, seed: Any, steps: Sequence[Node], wanted: Sequence[Node] | None = None
) -> tuple[Gradients, int]:
    """Return the gradients at the `wanted` nodes, or at all, and their count of faults."""
    return with_loss_scale(lambda scale: scaled_backprop(root, seed, steps, scale, step_on_values, wanted), root.dtype)


def backprop_on_nodes(root: Node, seed: Any, steps: Sequence[Node], wanted: Sequence[Node], scale: Any) -> Gradients:
    """Return the gradients at the `wanted` nodes, as nodes."""
    with revisiting():
        return scaled_backprop(root, seed, steps, scale, step_on_nodes, wanted)
