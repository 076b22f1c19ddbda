"""What `backward` does around the core's sweep: masks if a NaN shows, one warning, and every node's own gradient."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, hooks, initial_gradient, step_on_values, steps_to
from ..ops import Node
from ..ops.base.scope import revisiting
from . import faults
from .bypass import bypassed_gradients
from .faults import Gradients
from .passes import Pass, sweep_back
from .retries import retry_gradients, sweep_and_watch


def gradients(root: Node) -> Gradients:
    """Return the gradient at every node between a variable and `root`, as `backward` would set it, with no warning."""
    return _guarded_backprop({root: initial_gradient(root)}, steps_to(root), warns=False)


@revisiting()
def _guarded_backprop(seeds: Mapping[Node, Array], steps: Sequence[Node], warns: bool = True) -> Gradients:
    """Return the gradient at each of the steps, as users get it."""
    [(root, seed)] = seeds.items()
    sweep = functools.partial(sweep_back, root, seed, None, steps, step_on_values, None)
    carried, has_underflowed = sweep_and_watch(sweep, Pass.UNMASKED)
    bypassed = bypassed_gradients(root, steps, carried)
    has_nan = any(np.isnan(ops.dense(g)).any() for g in bypassed.values() if g is not None)
    if has_underflowed or has_nan or not faults.all_finite([root.raw_value, *carried.values()]):
        carried = retry_gradients(sweep, has_underflowed)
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
