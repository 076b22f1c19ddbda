"""The gradients of the nodes that stable forms go around. Variables never need them, but `a.grad` and pictures do.

A node whose log or complement was used gets its gradient from theirs. Where that gives 0/0, and for the nodes inside a
pattern such as 1/(1 + exp(−z)), the chain rule on the graph as written serves. Like a rule, all of this runs on values
for `backward`, and on nodes for the live page.
"""

import operator
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..core import input_gradients, walk
from ..ops import Node, Tensor, notes_of
from .forms import known_forms
from .masks import Masked, map_cotangent, zero_unused


def bypassed_nodes(nodes: Iterable[Node]) -> tuple[set[Node], set[Node]]:
    """Return two sets: the nodes inside a pattern such as 1/(1 + exp(−z)), and all that stable forms go around."""
    with_notes = [node for node in nodes if node.notes]
    in_patterns = {inner for node in with_notes for inner in notes_of(node).bypassed}
    return in_patterns, in_patterns.union(filter(known_forms, with_notes))


@np.errstate(all="ignore")
def bypassed_gradients(
    root: Node, steps: Sequence[Node], carried: Mapping[Node, Any], on_nodes: bool = False
) -> dict[Node, Any]:
    """Return the gradient, or None, at each bypassed node, given those that backprop `carried` along the `steps`."""
    in_patterns, bypassed = bypassed_nodes(steps)
    if not bypassed:
        return {}
    as_written = set(walk([root]))
    by_chain_rule: dict[Node, Any] = {}
    completed: dict[Node, Any] = {}
    known = ChainMap(completed, dict(carried))
    for node in reversed(steps):
        g = carried.get(node)
        if node in in_patterns:
            g = completed[node] = by_chain_rule.get(node)
        elif node in bypassed:
            g = completed[node] = _through_forms(node, known, by_chain_rule.get(node), on_nodes)
        if g is not None and node in as_written and not bypassed.isdisjoint(node.inputs):
            for source, gradient in _gradients_as_written(node, g, on_nodes) + _entropy_gradient(node, g, on_nodes):
                by_chain_rule[source] = by_chain_rule[source] + gradient if source in by_chain_rule else gradient
    return completed


def _through_forms(node: Node, known: Mapping[Node, Any], by_chain_rule: Any, on_nodes: bool) -> Any:
    """Return the node's gradient, with what went through its log form and its complement."""
    g = known.get(node)
    has_underflowed: Any = False
    for kind, collector in known_forms(node).items():
        through = known.get(collector)
        if through is None:
            continue
        convert = partial(_divide_by_form, notes_of(node).log_form, on_nodes) if kind == "log_form" else np.negative
        gradient = map_cotangent(convert, through)
        if isinstance(gradient, Masked):
            gradient.array = zero_unused(gradient.array, gradient.live)
        g = gradient if g is None else g + gradient
        has_underflowed = has_underflowed | _is_subnormal(ops.dense(through))
    if g is None or by_chain_rule is None:
        return g
    return _mend(g, by_chain_rule, has_underflowed)


def _mend(g: Any, by_chain_rule: Any, has_underflowed: Tensor) -> Any:
    """Return g, with the chain rule's entries where it has underflowed or come to 0/0 on its way through a form."""
    array, other = ops.dense(g), ops.dense(by_chain_rule)
    is_doubtful = (has_underflowed | np.isnan(array) | (array == 0)) & ~np.isnan(other)
    if not ops.may_hold(is_doubtful):
        return g
    mended = np.where(is_doubtful, other, array)
    return Masked(mended, by_chain_rule.live) if isinstance(by_chain_rule, Masked) else mended


def _gradients_as_written(node: Node, g: Any, on_nodes: bool) -> list[tuple[Node, Any]]:
    """Return what each input gets of g by the node's own op, whatever stands in for it."""
    if not isinstance(node.op, ops.Composite):
        return input_gradients(node, g, on_nodes)
    active = [i for i, x in enumerate(node.inputs) if x.requires_grad]
    gradients = node.op.input_gradients(
        active, g, node.inputs if on_nodes else [x.raw_value for x in node.inputs], node.options
    )
    return [(node.inputs[i], gradient) for i, gradient in zip(active, gradients, strict=True) if gradient is not None]


def _entropy_gradient(node: Node, g: Any, on_nodes: bool) -> list[tuple[Node, Any]]:
    """Return the gradient of p from the log in p·log p. The usual rule gives 0/0 once p has underflowed."""
    entropy_log = None if node.equivalent is None else notes_of(node.equivalent).entropy_log
    if entropy_log is None:
        return []
    p, scale = entropy_log
    gradient = ops.unbroadcast(np.where(_operand(p, on_nodes) == 0, scale * ops.dense(g), 0), p.shape)
    return [(p, Masked(gradient) if isinstance(g, Masked) else gradient)]


def _divide_by_form(form: Any, on_nodes: bool, g: Tensor) -> Any:
    """Return g/(k·eᵘ), in two steps because e⁻ᵘ may overflow where the answer does not."""
    multiply = ops.chain_mul if on_nodes else operator.mul
    half = np.exp(-_operand(form.u, on_nodes) / 2)
    g = multiply(g, half)
    if form.k is not None:
        g = ops.apply_without_rewrite(ops.div, g, _operand(form.k, on_nodes))
    return multiply(g, half)


def _operand(node: Node, on_nodes: bool) -> Any:
    return node if on_nodes else node.value


def _is_subnormal(g: Tensor) -> Any:
    return (g != 0) & (abs(g) < np.finfo(np.result_type(g.dtype, 0.5)).tiny)
