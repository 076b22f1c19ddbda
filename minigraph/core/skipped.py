"""Gradients for the nodes that twins go around. Variables never need them, but `a.grad` and the picture do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import backprop, forms, masks
from .kinds import Composite
from .node import Node, walk

if TYPE_CHECKING:
    from .backprop import Slopes


@np.errstate(all="ignore")
def with_skipped_nodes(root: Node, carried: Slopes, order: list[Node]) -> dict[Node, Any]:
    """Complete the slopes that the twins carried, in one more pass.

    A node whose log or complement was used gets its slope from theirs. Where that gives 0/0, and for the nodes inside
    a pattern such as 1/(1 + exp(−z)), the plain chain rule on the graph as written serves.
    """
    twinned = [node for node in order if node.twin is not None]
    if not twinned:
        return carried.at
    in_patterns = {inner for node in twinned for inner in node.skipped}
    written = set(walk([root], _as_written))
    totals, plain = backprop.Slopes(), backprop.Slopes()
    for node in reversed(order):
        if node in carried.at:
            totals.add(node, carried.at[node], carried.live.get(node))
        for rule, form in (node.forms or {}).items():
            if form in totals.at:
                slope, live = totals.at[form], totals.live.get(form)
                totals.add(node, masks.cleaned(slope / node.value, live) if rule is forms.log_rule else -slope, live)
        if node in plain.at and (node in in_patterns or np.isnan(totals.at.get(node, 0.0)).any()):
            found = np.nan if node in in_patterns else totals.at[node]
            totals.at.pop(node, None), totals.live.pop(node, None)
            totals.add(node, np.where(np.isnan(found), plain.at[node], found), plain.live.get(node))
        if node in written and node in totals.at and node.op is not None:
            _hand_on(node, totals, plain, in_patterns)
    return totals.at


def _hand_on(node: Node, totals: Slopes, plain: Slopes, in_patterns: set[Node]) -> None:
    if isinstance(node.op, Composite):
        assert node.twin is not None
        plain.add(node.twin, totals.at[node], totals.live.get(node))
        return
    for i in backprop.differentiable_inputs(node):
        source = node.inputs[i]
        if source in in_patterns or source.forms:
            plain.add(source, *totals.pulled_back(node, i))


def _as_written(node: Node) -> tuple[Node, ...]:
    return (node.twin,) if node.twin is not None and isinstance(node.op, Composite) else node.inputs
