"""The graph as a function of its inputs that gives every number of the page, for the compiler to trace."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core.backprop import backprop, walk
from ..core.node import Node, constant
from ..ops.inplace import revisiting
from ..stable import forms
from ..stable.gradients import written_shares
from ..stable.masks import Masked, cleaned
from ..transforms.call import new_variable
from .formula import evaluated
from .outline import Box
from .readings import Reading


def replayed(root: Node, inputs: list[Box], readings: list[Reading], arrays: Sequence[Node]) -> list[Node]:
    """A node for each reading, with `arrays` in place of the inputs. Stable forms apply afresh."""
    with revisiting():
        replay = _Replay(root, inputs, arrays)
        return [ops.as_node(replay.reading(reading)) for reading in readings]


class _Replay:
    def __init__(self, root: Node, inputs: list[Box], arrays: Sequence[Node]) -> None:
        self.copies: dict[Node, Node] = {}
        for box, array in zip(inputs, arrays, strict=True):
            pieces = box.group.entries(array) if box.group else {box.node: array}
            self.copies |= {node: new_variable(x) if node.requires_grad else x for node, x in pieces.items()}
        result = self.value(root)
        self.in_graph = set(self.copies)
        self.gradients = _gradients(result) if root.size == 1 and root.requires_grad else {}

    def reading(self, reading: Reading) -> Any:
        subject = reading.subject
        if not isinstance(subject, Node):
            return self.value(evaluated(subject))
        if reading.kind == "value":
            return self.value(subject)
        if reading.kind == "plain":
            return subject.op.record(self.value(subject).inputs, subject.options, rewrite=False)
        return self.gradient(subject) if reading.kind == "gradient" else _norm(self.gradient(subject))

    def value(self, root: Node) -> Node:
        for node in walk([root], lambda node: () if node in self.copies else node.inputs):
            if node not in self.copies:
                inputs = tuple(self.copies[source] for source in node.inputs)
                self.copies[node] = node.op.record(inputs, node.options) if inputs else node
        return self.copies[root]

    def gradient(self, node: Node) -> Node:
        if node not in self.in_graph:  # it stacks a group, so it stacks their gradients too
            return node.op.record(tuple(map(self.gradient, node.inputs)), node.options)  # type: ignore[no-any-return]
        gradient = self.gradients.get(self.copies[node])
        return constant(np.zeros(node.shape)) if gradient is None else ops.as_node(gradient.array)


def _gradients(root: Node) -> dict[Node, Any]:
    """What `stable.gradients` gives in numbers, as nodes: also for those that a stable form goes around."""
    order = walk([root], lambda node: node.inputs if node.equivalent is None else (*node.inputs, node.equivalent))
    order = [node for node in order if node.requires_grad]
    found: dict[Node, Any] = backprop(root, Masked(constant(np.ones(root.shape, root.dtype))), order, on_nodes=True)
    in_patterns, bypassed = forms.bypassed_nodes(order)
    as_written, by_chain_rule = set(walk([root])), dict[Node, Any]()
    for node in reversed(order):
        if node in bypassed:
            direct = by_chain_rule.get(node)
            found[node] = direct if node in in_patterns else _through_forms(node, found, direct)
        if found.get(node) is not None and node in as_written and not bypassed.isdisjoint(node.inputs):
            for source, share in written_shares(node, found[node], on_nodes=True):
                by_chain_rule[source] = by_chain_rule[source] + share if source in by_chain_rule else share
    return found


def _through_forms(node: Node, found: dict[Node, Any], by_chain_rule: Any) -> Any:
    total = found.get(node)
    for rule, form in forms.known_forms(node).items():
        if (g := found.get(form)) is not None:
            share = Masked(cleaned(ops.plain(ops.div, g.array, node) if rule is forms.LOG_FORM else -g.array, g.live))
            total = share if total is None else total + share
    if total is None or by_chain_rule is None:
        return total
    return Masked(ops.where(ops.isnan(total.array), by_chain_rule.array, total.array), by_chain_rule.live)


def _norm(array: Node) -> Any:
    largest = ops.max(abs(array))
    is_ordinary = (largest > 0) & (largest < np.inf)
    return ops.where(is_ordinary, largest * ops.sqrt(ops.sum(ops.square(array / largest))), largest)
