"""The backward pass as users get it: with masks if a NaN shows, one warning, and every node's own gradient."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..core.backprop import backprop, shares, walk
from ..core.node import Node
from ..ops import scalars
from ..ops.inplace import noted, revisiting
from ..ops.spellings import spells
from . import faults, forms
from .masks import Masked, cleaned
from .scaled import Scaled

Cotangents = dict[Node, Any]


def backprop_on_nodes(root: Node, seed: Any, steps: Sequence[Node]) -> Cotangents:
    with revisiting():
        return backprop(root, seed, steps, on_nodes=True, keep=False)  # type: ignore[no-any-return]


@spells("backward")
def backward(root: Node, upstream: Any = None) -> None:
    if upstream is None and scalars.backward(root):
        return
    for node, g in gradients(root, upstream, warns=True).items():
        node._grad = g


def gradients(root: Node, upstream: Any = None, warns: bool = False) -> Cotangents:
    """The gradient at every node between a variable and `root`. It does not set `.grad`."""
    seed = as_seed(upstream, ops.as_node(root), "backward")
    order = walk([root], lambda node: node.inputs if node.equivalent is None else (*node.inputs, node.equivalent))
    order = [node for node in order if node.requires_grad]
    variables = [node for node in order if node.op is None]
    # Masks only keep a NaN in an unused entry from spreading. So they are left out, unless one shows.
    for cotangent in (seed, Masked(seed)):
        carried = scalars.backprop(root, cotangent, order)
        completed = _of_bypassed_nodes(root, carried, order)
        is_finite = faults.all_finite(root, variables, carried)
        if is_finite and not any(np.isnan(ops.dense(g)).any() for g in completed.values() if g is not None):
            break
    if warns and not is_finite:
        faults.warn_unless_finite(root, variables, carried)
    carried |= completed
    return {x: g if type(g := carried.get(x)) is type(x._value) is np.float64 else as_gradient(g, x) for x in order}


def as_seed(upstream: Any, root: Node, caller: str) -> Any:
    if upstream is None:
        require_single_number(root, caller)
        return np.ones_like(root.value)[()]
    seed = np.asarray(ops.numeric(upstream.value if isinstance(upstream, Node) else upstream), root.value.dtype)
    if seed.shape != root.shape:
        raise ValueError(f"The gradient from upstream has shape {seed.shape}, and the node has shape {root.shape}.")
    return seed[()]


def require_single_number(node: Node, caller: str) -> None:
    if node.size != 1:
        raise ValueError(
            f"{caller} needs a single number, but {node.name or 'the result'} has shape {node.shape}. "
            "Reduce it with sum or mean, or use jacobian."
        )


def as_gradient(g: Any, node: Node) -> Any:
    """The gradient as users get it: in the node's dtype, theirs to change, and zero if none arrived."""
    return np.zeros(node.shape, node.dtype)[()] if g is None else np.array(ops.dense(g), node.dtype)[()]


@np.errstate(all="ignore")
def _of_bypassed_nodes(root: Node, carried: Cotangents, order: list[Node]) -> Cotangents:
    """The gradients of the nodes that stable forms go around. Variables never need them, but `a.grad` does.

    A node whose log or complement was used gets its gradient from theirs. Where that gives 0/0, and for the nodes
    inside a pattern such as 1/(1 + exp(−z)), the chain rule on the graph as written serves.
    """
    in_patterns, bypassed = forms.bypassed_nodes(order)
    if not bypassed:
        return {}
    as_written, by_chain_rule, totals = set(walk([root])), Cotangents(), Cotangents()
    for node in reversed(order):
        g = carried.get(node)
        if node in in_patterns:
            g = totals[node] = by_chain_rule.get(node)
        elif node in bypassed:
            is_doubtful: Any = False
            for kind, collector in forms.known_forms(node).items():
                if (through := totals.get(collector, carried.get(collector))) is not None:
                    is_log = kind == forms.LOG_FORM
                    share = _mapped(through, partial(_per_unit, noted(node, kind)) if is_log else np.negative)
                    g = share if g is None else g + share
                    is_doubtful |= _is_subnormal(ops.dense(through))
            g = totals[node] = _mended(g, by_chain_rule.get(node), is_doubtful)
        if g is not None and node in as_written and not bypassed.isdisjoint(node.inputs):
            for source, share in written_shares(node, g) + _own_log_share(node, g):
                by_chain_rule[source] = by_chain_rule[source] + share if source in by_chain_rule else share
    return totals


def written_shares(node: Node, g: Any, on_nodes: bool = False) -> list[tuple[Node, Any]]:
    """What each input gets of g by the node's own op, whatever stands in for it."""
    if not isinstance(node.op, ops.Composite):
        return shares(node, g, on_nodes)
    active = [i for i, x in enumerate(node.inputs) if x.requires_grad]
    found = node.op.shares(active, g, node.inputs if on_nodes else [x._value for x in node.inputs], node.options)
    return [(node.inputs[i], share) for i, share in zip(active, found, strict=True) if share is not None]


def _own_log_share(node: Node, g: Any) -> list[tuple[Node, Any]]:
    """What p gets through the log in p·log p, where p has rounded to 0."""
    if node.equivalent is None or (found := noted(node.equivalent, "own log")) is None:
        return []
    p, scale = found
    share = ops.unbroadcast(np.where(p.value == 0, scale * ops.dense(g), 0), p.shape)
    return [(p, Masked(share) if isinstance(g, Masked) else share)]


def _per_unit(form: Scaled, g: Any) -> Any:
    """g/(k·eᵘ), in two steps because e⁻ᵘ may overflow where the answer does not."""
    half = np.exp(-form.u.value / 2)
    return g * half / (1 if form.k is None else form.k.value) * half


def _mapped(g: Any, f: Callable[[Any], Any]) -> Any:
    return Masked(cleaned(f(g.array), g.live), g.live) if isinstance(g, Masked) else f(ops.dense(g))


def _is_subnormal(g: Any) -> Any:
    return (g != 0) & (abs(g) < np.finfo(np.result_type(g, 0.5)).tiny)


def _mended(g: Any, fallback: Any, is_doubtful: Any) -> Any:
    """A gradient that has underflowed on its way through a log form is better found by the chain rule."""
    if g is None or fallback is None:
        return g
    array, other = ops.dense(g), ops.dense(fallback)
    if not np.any(is_doubtful := (is_doubtful | np.isnan(array) | (array == 0)) & ~np.isnan(other)):
        return g
    array = np.where(is_doubtful, other, array)[()]
    return Masked(array, fallback.live) if isinstance(fallback, Masked) else array
